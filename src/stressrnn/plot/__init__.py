"""The style of every figure, and the marks that figures are drawn with."""

from stressrnn.plot.marks import curve, dots
from stressrnn.plot.style import colours, grid

__all__ = ["colours", "curve", "dots", "grid"]
