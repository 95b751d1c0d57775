"""A laboratory for perturbing excitatory-inhibitory recurrent networks."""

import lazy_loader

# Names load on first use, from the list in __init__.pyi, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.2.0"

# Stored networks and results are named by this. Raise it with any change to what a seed computes,
# beyond rounding, so that no run folder hides the change behind its old results.
NUMERICS = 1
