"""Reading and writing text files, CSV tables and numeric tables."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from wmenv.errors import InputError
from wmenv.io.storage import write_file_atomically

MAX_TEXT_BYTES = 500_000_000
DELIMITERS = ",;\t"
COMMENT_PATTERN = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # excludes spreadsheet errors such as #N/A and #REF!
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: str | PathLike[str], errors: str = "strict") -> str:
    """Decode UTF-8, or the UTF-16 that PowerShell and spreadsheets write, and normalize line endings to LF."""
    try:
        if (size := Path(path).stat().st_size) > MAX_TEXT_BYTES:
            raise InputError(
                f"{path}: {size / 1e6:,.0f} MB of text is too large; the maximum is {MAX_TEXT_BYTES / 1e6:.0f} MB"
            )
        content = Path(path).read_bytes()
        return content.decode(json.detect_encoding(content), errors).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text; save it as UTF-8") from None


def read_data_lines(path: Path) -> list[str]:
    """Return the stripped lines that are neither empty nor "#" comments."""
    lines = map(str.strip, read_text(path, errors="replace").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_table(path: Path, any_of: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Return the line number and the stripped cells of each nonempty CSV row below the header.

    The header is the first row that contains a column name in `any_of`. Names are lowercased, with "_" for spaces.
    """
    text = read_text(path)
    try:
        for delimiter in DELIMITERS:
            rows = _iterate_rows(text, delimiter)
            headers = ([cell.lower().replace(" ", "_") for cell in row] for _, row in rows)
            if names := next((names for names in headers if set(names) & set(any_of)), None):
                return [(line, _label_cells(names, row, f"{path}, line {line}")) for line, row in rows]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None
    first_line = next(iter(text.strip().splitlines()), "")[:200]
    raise InputError(f"{path}: no column named {' or '.join(any_of)}; the file starts with {first_line!r}")


def read_numbers(
    path: str | PathLike[str], column_count: int | None = None, max_lines: int | None = None
) -> np.ndarray:
    """Return a (rows, `column_count`) array. `column_count` defaults to that of the first numeric line.

    Skips blank lines, "#" comments and any text before the first numeric line, such as a header or a RealEstate10K URL.
    """
    text, rows = read_text(path), list[list[float]]()
    if max_lines is not None and text.count("\n") > max_lines:
        raise InputError(f"{path}: the file has over {max_lines:,} lines, which is the maximum")
    for line_number, line in enumerate(text.split("\n"), 1):
        fields = [] if COMMENT_PATTERN.match(line) else _split_fields(line)
        if not fields or (not rows and 2 * sum(map(is_number, fields)) <= len(fields)):
            continue
        column_count = column_count or len(fields)
        if len(fields) != column_count:
            expected = f"{column_count} numbers" + " as on the previous line" * bool(rows)
            raise InputError(f"{path}, line {line_number}: expected {expected}, found {len(fields)}")
        try:
            rows.append([*map(float, fields)])
        except ValueError as error:
            raise InputError(f"{path}, line {line_number}: {error!s:.100}") from None
    return np.reshape(rows, (len(rows), column_count or 0))


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, bom: bool = True) -> None:
    """Write a CSV file atomically. Excel needs `bom` to detect UTF-8.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """
    text = io.StringIO()
    csv.writer(text).writerows([_escape_formula(cell) for cell in row] for row in (header, *rows))
    write_file_atomically(path, text.getvalue().encode("utf-8-sig" if bom else "utf-8"))


def _split_fields(line: str) -> list[str]:
    """Split `line` into numbers. A comma is the decimal separator if `line` has semicolons or tabs and no point."""
    has_decimal_comma = "." not in line and (";" in line or ("\t" in line and ",\t" not in line))
    return line.replace(",", "." if has_decimal_comma else " ").replace(";", " ").replace('"', " ").split()


def _iterate_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _label_cells(names: list[str], row: list[str], location: str) -> dict[str, str]:
    if any(row[len(names) :]):
        raise InputError(
            f"{location}: {len(row)} cells under {len(names)} columns; quote text that contains the delimiter"
        )
    return dict(zip(names, row, strict=False))


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) else cell
