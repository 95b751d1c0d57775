from . import analysis as analysis
from . import examples as examples
from . import experiments as experiments
from . import plot as plot
from . import stress as stress
from . import tasks as tasks
from ._util.errors import InputError as InputError
from ._util.errors import RunError as RunError
from .analysis.evaluation import evaluate as evaluate
from .analysis.evaluation import evaluate_cohort as evaluate_cohort
from .engine.simulation import simulate as simulate
from .interop.contents import arrays_in as arrays_in
from .interop.networks import import_network as import_network
from .model.network import Network as Network
from .model.network import load as load
from .screening.answer import screen as screen
from .study.results import open_run as open_run
from .study.running import plan_study as plan_study
from .study.running import run_study as run_study
from .training.fitting import train as train
from .training.fitting import train_cohort as train_cohort

__version__: str
NUMERICS: int
