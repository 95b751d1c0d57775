"""Experiments, one file each: the cohorts it needs, what it measures of each network, its tests."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
