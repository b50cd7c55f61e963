"""Writes report tables as CSV, JSON, Markdown and LaTeX."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wmenv.io.storage import FORMAT_VERSION, write_file_atomically
from wmenv.io.text import write_table
from wmenv.report.confidence_intervals import IntervalEstimate
from wmenv.report.latex import to_latex
from wmenv.report.tables import ReportTable, TableCell, TableColumn, to_single_line

STORED_DECIMALS = 4


def write_tables(
    directory: Path, report_tables: Sequence[ReportTable], metadata: dict[str, object], display_names: Mapping[str, str]
) -> None:
    """Write `report_tables` in every format. `metadata` becomes the leading keys of tables.json."""
    table_data = {}
    for table in report_tables:
        header, rows = _flatten_table(table)
        table_data[table.name] = {"title": table.title, "about": table.description, "columns": header, "rows": rows}
        write_table(directory / f"{table.name}.csv", header, rows)
        write_file_atomically(directory / f"{table.name}.tex", to_latex(table, display_names).encode())
    record = json.dumps({"format": FORMAT_VERSION, **metadata, "tables": table_data}, allow_nan=False)
    write_file_atomically(directory / "tables.json", f"{record}\n".encode())
    write_file_atomically(directory / "tables.md", "\n".join(map(to_markdown, report_tables)).encode())


def to_markdown(table: ReportTable) -> str:
    header, *rows = ([_escape_markdown(text) for text in row] for row in table.to_text_rows())
    rule = ["---" if column.decimals is None else "--:" for column in table.columns]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([f"## {table.title}", "", _escape_markdown(to_single_line(table.description)), "", *lines, ""])


def _flatten_table(table: ReportTable) -> tuple[list[str], list[list[TableCell]]]:
    """Return the header and the rows, expanding each interval column to value, low and high."""
    suffixes = {False: [""], True: ["", " low", " high"]}
    header = [column.title + suffix for column in table.columns for suffix in suffixes[column.interval]]
    rows = [
        [part for column, cell in zip(table.columns, row, strict=True) for part in _flatten_cell(column, cell)]
        for row in table.rows
    ]
    return header, rows


def _flatten_cell(column: TableColumn, cell: TableCell) -> list[TableCell]:
    parts: Sequence[TableCell] = cell if isinstance(cell, IntervalEstimate) else [cell] * (3 if column.interval else 1)
    return [_round_for_storage(part) if isinstance(part, float) else part for part in parts]


def _round_for_storage(value: float) -> float:
    """Round to STORED_DECIMALS, but keep three significant digits of small values such as p-values."""
    return round(value, STORED_DECIMALS) if abs(value) >= 0.01 else float(f"{value:.3g}")


def _escape_markdown(text: str) -> str:
    """Escape Markdown syntax. Interval brackets stay; escaping the next character prevents links."""
    return re.sub(r"[\\`*_<>|&~$#]|(?<=\])[(\[:]", r"\\\g<0>", text)
