from . import analysis as analysis
from . import examples as examples
from . import experiments as experiments
from . import stress as stress
from . import tasks as tasks
from .analysis.evaluation import evaluate as evaluate
from .analysis.evaluation import evaluate_cohort as evaluate_cohort
from .engine.simulation import simulate as simulate
from .errors import InputError as InputError
from .interop.networks import import_network as import_network
from .network import Network as Network
from .network import load as load
from .training import train as train
from .training import train_cohort as train_cohort

__version__: str
NUMERICS: int
