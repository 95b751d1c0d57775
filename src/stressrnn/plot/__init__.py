"""The style of every figure, the marks that figures are drawn with, and plots of one network."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
