"""Delimited text and workbooks, as rows of cells."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from typing import Any

from helpers.data.files.columns import Row, names_found, read_rows
from helpers.data.files.common import Found, NothingFoundError, Options, cell_text, check_rows, option
from helpers.errors import InputError
from helpers.storage import check_unpacked_size

DELIMITERS = "\t;|,"  # in a tie the earlier wins, being less likely to be part of a sentence
MAX_COLUMNS = 2000


def _split(text: str, delimiter: str, quotes: bool, limit: int | None = None) -> list[Row]:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=quoting,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[Row] = []
    try:
        for cells in itertools.islice(reader, limit):
            # Two stray quotes make one cell of all the rows between them.
            if any(
                ("\n" in cell or "\r" in cell) and _holds_rows(cell, delimiter, cells, rows) for cell in cells
            ):
                raise csv.Error("a quoted cell swallows other rows")
            rows.append((reader.line_num, [cell_text(cell) for cell in cells]))
            check_rows(len(rows) - 1)
    except csv.Error as error:
        line = rows[-1][0] + 1 if rows else 1
        if "field limit" in str(error):
            raise InputError(
                f"a cell on line {line} is far past the length limit. Shorten it, or close its quotes."
            ) from error
        raise InputError(
            f'the quotes on line {line} do not pair up. Write a quote inside quoted text as "", '
            f"or set {option('delimiter')}."
        ) from error
    return rows


def _holds_rows(cell: str, delimiter: str, cells: list[str], earlier: list[Row]) -> bool:
    lines = [line.split(delimiter) for line in cell.splitlines()]
    seen = {value for _, row in earlier[-200:] for value in row} | set(cells)
    pieces = [piece.strip() for line in lines if len(line) > 1 for piece in line]
    return bool(pieces) and (delimiter == "\t" or any(piece and piece in seen for piece in pieces))


def _rows(text: str, delimiter: str, limit: int | None = None) -> list[Row]:
    try:
        return _split(text, delimiter, True, limit)
    except InputError:
        # A file written with no quoting at all has quotes that are just text, and rows of one width.
        rows = _split(text, delimiter, False, limit)
        widths = {len(cells) for _, cells in rows if any(cells)}
        quoted = sum(cell[:1] == cell[-1:] == '"' for _, cells in rows for cell in cells)
        if len(widths) > 1 or widths == {1} or quoted > len(rows) / 2:
            raise
        return rows


def read_delimited(text: str, options: Options, found: Found) -> None:
    """Add the utterances of a CSV or TSV file, whatever its separator, to `found`."""
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if hint := re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text):  # Excel's own way to name the separator
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"{option('delimiter')} takes one character, or 'tab', not {delimiter!r}.")
    check_rows(text.count("\n") // 2)

    def fit(candidate: str) -> tuple[int, float]:
        try:
            sample = _rows(text, candidate, 200)
        except InputError:
            sample = _split(text, candidate, False, 200)
        rows = [cells for _, cells in sample if any(cells)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        named = any(names_found(cells, options) == 2 for cells in rows[:20])
        return named, max(widths.values(), default=0) / max(1, len(rows))

    read_rows(_rows(text, delimiter or max(DELIMITERS, key=fit)), options, found)


def _sheets(raw: bytes) -> dict[str, list[Row]]:
    import openpyxl

    def cells(computed: bool) -> dict[str, list[tuple[Any, ...]]]:
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=computed)
        sheets: dict[str, list[tuple[Any, ...]]] = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = sheets[sheet.title] = []
            for row in sheet.iter_rows(values_only=True):
                rows.append(tuple(row[:MAX_COLUMNS]))
                check_rows(len(rows) - 50_000 * (not any(row)) - 1)
        return sheets

    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_unpacked_size(archive, "it")
    sheets = cells(False)
    if any(str(value).startswith("=") for rows in sheets.values() for row in rows for value in row):
        # A formula gives its stored result. With none stored, it is text that happens to start with "=".
        for name, results in cells(True).items():
            pairs = zip(sheets[name], results)
            sheets[name] = [tuple(a if b is None else b for a, b in zip(*pair)) for pair in pairs]
    widths = {name: max(map(len, rows), default=0) for name, rows in sheets.items()}
    return {
        name: [
            (n, [*map(cell_text, row), *[""] * (widths[name] - len(row))])
            for n, row in enumerate(rows, 1)
            if row
        ]
        for name, rows in sheets.items()
    }


def read_workbook(raw: bytes, options: Options, found: Found) -> None:
    """Add the utterances of an xlsx file to `found`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl reports every style that it skips
            sheets = _sheets(raw)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile, the XML parser or openpyxl
        raise InputError(
            "it is cut off, or is not an xlsx workbook. Save it again as xlsx or CSV."
        ) from error
    if options.sheet is not None and options.sheet not in sheets:
        raise InputError(
            f"it has no sheet {options.sheet!r}. Set {option('sheet')} to one of: {', '.join(sheets)}."
        )
    usable, errors = {}, []
    for name in sheets if options.sheet is None else [options.sheet]:
        try:
            read_rows(sheets[name], options, sheet := Found(), "row")
            usable[name] = sheet
        except NothingFoundError:
            if any(any(cells) for _, cells in sheets[name]):
                found.notes.append(f"The sheet {name!r} holds no table, and was left out.")
        except InputError as error:
            errors.append((name, error))
    if len(usable) + len(errors) > 1:
        names = ", ".join([*usable, *(name for name, _ in errors)])
        raise InputError(f"several sheets hold tables: {names}. Set {option('sheet')}.")
    if errors:
        raise errors[0][1]
    if not usable:
        raise NothingFoundError("no sheet has rows with an utterance and an intent.")
    for name, sheet in usable.items():
        found.extend(sheet, name)
