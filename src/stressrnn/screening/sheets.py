"""The cells of a table, from a text file, a workbook or a DataFrame, below its row of headings."""

import csv
import dataclasses
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import python_calamine

from stressrnn._util import files, limits
from stressrnn._util.errors import InputError, choose, not_a

_WITH_MERGED_CELLS = (".xlsx", ".xlsm", ".xls")  # as far as the reader can tell them
_WORKBOOKS = (*_WITH_MERGED_CELLS, ".xlsb", ".ods")
_DELIMITERS = ",;\t|"
_MOST_ROWS_ABOVE, _ROWS_AT_A_TIME = 50, 5000
_MOST_LABELS = 200  # in a column of labels that rows could be selected by

Row = Sequence[Any]
Knows = Callable[[str], bool]
"""Whether a heading means something."""


@dataclasses.dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    headings: list[str]
    columns: list[pd.Series]
    """Those with known headings or with few different values. The index is the row's number."""
    above: list[str]
    """The row above the headings."""
    has_decimal_commas: bool = False
    """Where semicolons divide the columns, a comma in a number is a decimal one."""


def read(data: Any, knows: Knows, sheet: str | None) -> Sheet:
    if isinstance(data, pd.DataFrame):
        _check_rows(len(data), "the table")
        named = [name for name in data.index.names if name is not None and name not in data]
        frame = data.reset_index(named) if named else data
        headings = [
            " ".join(map(str, h)) if isinstance(h, tuple) else str(h) for h in frame.columns
        ]
        columns = [
            pd.Series(frame.iloc[:, k].to_numpy(object), np.arange(len(frame)), object, heading)
            for k, heading in enumerate(headings)
            if knows(heading)
            or frame.iloc[:, k].head(_ROWS_AT_A_TIME).map(str).nunique() <= _MOST_LABELS
        ]
        return Sheet("the table", headings, columns, above=[])
    if not isinstance(data, str | Path):
        raise not_a("a file's name or a DataFrame", data)
    path = Path(data).expanduser()
    if path.is_file() and path.stat().st_size > limits.TABLE_BYTES:
        raise InputError(f"{path} is larger than the limit of {limits.TABLE_BYTES:,} bytes.")
    content = files.read_small(path, limits.TABLE_BYTES)
    if path.suffix.lower() in _WORKBOOKS:
        return _from_a_workbook(content, path.name, knows, sheet)
    return _from_text(content, path.name, knows)


def _from_text(content: bytes, name: str, knows: Knows) -> Sheet:
    _check_rows(max(content.count(b"\n"), content.count(b"\r")) - _MOST_ROWS_ABOVE, name)
    decoded = charset_normalizer.from_bytes(content).best()
    if decoded is None:
        raise InputError(
            f"{name} is not text. Give a CSV, TSV or Excel file, with its usual ending."
        )
    text = str(decoded)

    def rows(delimiter: str, of: str = text) -> Iterator[Row]:
        return csv.reader(io.StringIO(of, newline=""), delimiter=delimiter, skipinitialspace=True)

    try:
        start = text[: 2**16]
        delimiter = max(_DELIMITERS, key=lambda each: _headings(rows(each, start), knows)[0])
        sheet = _below_the_headings(name, rows(delimiter), knows)
    except csv.Error as error:
        raise InputError(
            f"{name} cannot be read as a table: {error}. Is a quote left open?"
        ) from None
    return dataclasses.replace(sheet, has_decimal_commas=delimiter == ";")


def _from_a_workbook(content: bytes, name: str, knows: Knows, wanted: str | None) -> Sheet:
    try:
        _check_unpacked(content, name)
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = book.sheet_names if wanted is None else [choose(wanted, book.sheet_names, "sheet")]
        merged = name.lower().endswith(_WITH_MERGED_CELLS)
        sheets = {each: book.get_sheet_by_name(each, load_merged_cells=merged) for each in titles}
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} cannot be opened as a workbook: {error}.") from None
    scores = {
        title: _headings(sheet.to_python(False, _MOST_ROWS_ABOVE), knows)[0]
        for title, sheet in sheets.items()
    }
    with_data = [title for title in titles if scores[title] > 1]
    if len(with_data) > 1:
        raise InputError(
            f"{name} has tables on several sheets: {', '.join(with_data)}. Name one with --sheet."
        )
    sheet = sheets[max(titles, key=scores.__getitem__)]
    _check_rows(sheet.height - _MOST_ROWS_ABOVE, name)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in (merged and sheet.merged_cell_ranges) or ():
        if left == right:  # a label that stands beside several rows
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return _below_the_headings(f"{name}, sheet {sheet.name}", iter(rows), knows)


def _check_unpacked(content: bytes, name: str) -> None:
    """The reader lays out a sheet's whole range, so a stray cell far away could fill the memory."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise InputError(f"{name} unpacks to more than {limits.WORKBOOK_BYTES:,} bytes.")
        for member in (each for each in archive.namelist() if "worksheets/" in each):
            with archive.open(member) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                width = sum((c - 64) * 26**k for k, c in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > limits.TABLE_CELLS:
                    raise InputError(
                        f"a sheet of {name} reaches the cell {corner[1].decode()}{int(corner[2])}, "
                        f"and the limit is {limits.TABLE_CELLS:,} cells. Delete what is unused."
                    )


def _headings(rows: Iterable[Row], knows: Knows) -> tuple[int, int]:
    """How many known headings the best of the first rows has, and which row that is."""
    counts = [
        sum(isinstance(cell, str) and knows(cell) for cell in row)
        for row in itertools.islice(rows, _MOST_ROWS_ABOVE)
    ]
    return max(counts, default=0), int(np.argmax(counts or [0]))


def _below_the_headings(name: str, rows: Iterator[Row], knows: Knows) -> Sheet:
    first = list(itertools.islice(rows, _MOST_ROWS_ABOVE))
    if not any(map(any, first)):
        raise InputError(f"{name} is empty.")
    known, top = _headings(first, knows)
    if not known:  # so that the message can show what is there
        top = int(np.argmax([sum(map(bool, row)) for row in first]))
    headings = [str(cell).strip() for cell in first[top]]
    kept: dict[int, list[Any]] = {k: [] for k in range(len(headings))}
    few: dict[int, dict[Any, Any]] = {k: {} for k in kept if not knows(headings[k])}
    below, n_rows = itertools.chain(first[top + 1 :], rows), 0
    while chunk := list(itertools.islice(below, _ROWS_AT_A_TIME)):
        for number, row in enumerate(chunk, top + 2 + n_rows):
            if any(row[len(headings) :]):
                raise InputError(
                    f"{name}, row {number} has more cells than there are headings. Is a comma in a "
                    "number or a name not quoted?"
                )
        for k in list(kept):
            cells = [row[k] if k < len(row) else "" for row in chunk]
            kept[k] += map(few[k].setdefault, cells, cells) if k in few else cells
            if len(few.get(k, ())) > _MOST_LABELS:
                del kept[k]
        n_rows += len(chunk)
    numbers = np.arange(n_rows) + top + 2
    columns = [pd.Series(cells, numbers, object, headings[k]) for k, cells in kept.items()]
    return Sheet(name, headings, columns, [str(cell) for cell in first[top - 1]] if top else [])


def _check_rows(n_rows: int, name: str) -> None:
    if n_rows > limits.TABLE_ROWS:
        raise InputError(
            f"{name} has more than the limit of {limits.TABLE_ROWS:,} rows. Average the trials."
        )
