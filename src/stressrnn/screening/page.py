"""A screen's folder: the one-page report, its figure and its tables."""

from pathlib import Path
from typing import Any

import pandas as pd

from stressrnn import __version__
from stressrnn._util import files, pages
from stressrnn._util.errors import InputError
from stressrnn.plot import style
from stressrnn.screening import fit, measures, verdict

_MARK = ".stressrnn-screen"
_MOST_PAIRS, _MOST_MEASUREMENTS = 5, 4


def check_usable(folder: Path) -> None:
    """Only a screen's own files are ever replaced."""
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or (folder / _MARK).exists()):
        raise InputError(f"{folder} holds other files. Choose another folder with --out.")


def write(answer: Any, folder: Path) -> Path:
    check_usable(folder)
    tables = {
        "screen": answer.table,
        "screen_next": answer.next_measurements,
        "screen_curves": answer.curves,
        "predictions": answer.predictions,
        "changes": answer.changes,
        "means": answer.means,
    }
    written = {
        f"tables/{name}.csv": pages.to_csv(t) if len(t) else b"" for name, t in tables.items()
    }
    drawn = style.files_of(answer.figure()) if len(answer.changes) else {}
    written |= {f"figure.{ending}": drawn.get(ending, b"") for ending in ("png", "pdf", "svg")}
    written["report.html"] = _rendered(answer, written["figure.png"]).encode()

    (folder / "tables").mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    for name, content in written.items():
        if content:
            files.write_atomically(folder / name, content)
        else:  # so that none is left from an earlier screen
            (folder / name).unlink(missing_ok=True)
    return folder / "report.html"


def _rendered(answer: Any, png: bytes) -> str:
    table = answer.table
    kept, is_pair = table[table["consistent"]], table["kind"] == "pair"
    listed = pd.concat([kept[kept["kind"] != "pair"], table[is_pair].head(_MOST_PAIRS)])
    ruled_out = table[~table["consistent"] & table["kind"].isin(["single", "no change"])]
    proposed = answer.next_measurements
    if len(proposed):
        proposed = proposed.drop_duplicates("metric").head(_MOST_MEASUREMENTS)
    return pages.template("stressrnn.screening", "page.html").render(
        answer=answer,
        png=png,
        kept=listed.sort_values("probability", ascending=False).to_dict("records"),
        ruled_out=[] if answer.withheld else ruled_out["meaning"].tolist(),
        proposed=proposed.to_dict("records"),
        means=answer.means.to_dict("records"),
        in_words=measures.in_words,
        chance=verdict.chance,
        magnitude=verdict.magnitude,
        least=fit.LEAST_SHARE,
        version=__version__,
    )
