"""Experiments: the framework here, and then one file for each in the folders below."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
