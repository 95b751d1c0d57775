"""How objects look in a notebook. All text is escaped, so a user's names stay text."""

from collections.abc import Iterable, Mapping
from html import escape


def facts(title: str, rows: Mapping[str, object]) -> str:
    """A title above a table of names and values."""
    cells = "".join(
        f'<tr><th style="text-align: left">{escape(name)}</th>'
        f'<td style="text-align: left">{escape(str(value))}</td></tr>'
        for name, value in rows.items()
    )
    return _block(title, f"<table>{cells}</table>")


def bullets(title: str, items: Iterable[str]) -> str:
    listed = "".join(f"<li>{escape(item)}</li>" for item in items)
    return _block(title, f"<ul>{listed}</ul>")


def _block(title: str, content: str) -> str:
    """The classes keep a notebook from reading dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(title)}</b>{content}</div>'
