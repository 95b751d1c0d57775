from .data import Data as Data
from .experiment import Experiment as Experiment
from .outcomes import Analysis as Analysis
from .per_network import PerNetwork as PerNetwork
