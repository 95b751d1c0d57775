"""HTML pages and CSV tables, in which a user's text stays text."""

import base64
from typing import Any

import jinja2
import pandas as pd


def template(package: str, name: str, **filters: Any) -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(each, ".") for each in (package, __package__)]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= filters | {"base64": lambda content: base64.b64encode(content).decode()}
    return pages.get_template(name)


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        risky = [v for v in table[column].unique() if isinstance(v, str) and _is_formula(v)]
        if risky:
            safe[column] = table[column].astype(object).replace({v: f"'{v}" for v in risky})
    safe.columns = [f"'{name}" if _is_formula(str(name)) else name for name in table.columns]
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.10g").encode()


def _is_formula(text: str) -> bool:
    return text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
