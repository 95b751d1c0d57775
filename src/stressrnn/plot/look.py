"""What a study may choose of its figures: their size, font, colours and labels."""

from typing import Annotated

from pydantic import AfterValidator, Field

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Settings, Text


def _a_colour(text: str) -> str:
    from matplotlib.colors import is_color_like  # so that a study with no colours need not load it

    if not is_color_like(text):
        raise InputError(f'{text!r} is not a colour. Give one such as "#0072B2" or "black".')
    return text


class Look(Settings):
    """The `[figures]` table."""

    width_mm: float = Field(183, ge=120, le=1000)
    """Width of a figure that spans the page."""
    column_mm: float = Field(89, ge=70, le=1000)
    """Width of a figure that fits one column."""
    font: Text = "DejaVu Sans"
    """Any that is installed, such as Arial."""
    font_size: float = Field(7, ge=5, le=48)
    """In points. Figures grow taller with it."""
    colours: dict[Text, Annotated[str, AfterValidator(_a_colour)]] = {}
    """By group, such as { naive = "black", resilient = "#D55E00" }."""
    labels: dict[Text, Text] = {}
    """Your words for a metric, group, cell type or operator, such as { r_e = "Rate (a.u.)" }."""

    def check_font(self) -> None:
        """Made when a study is read. A report that is rebuilt without the font uses the usual."""
        if "font" in self.changed():
            from matplotlib import font_manager, get_cachedir

            known = sorted(font_manager.get_font_names())
            if self.font.lower() not in map(str.lower, known):
                raise InputError(
                    f"unknown font {self.font!r}. Matplotlib has {', '.join(known)[:600]}. For one "
                    f"that is newly installed, first delete its cache, {get_cachedir()}."
                )
