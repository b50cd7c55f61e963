"""The tables of a report, and the text of their cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from wmenv.report.confidence_intervals import IntervalEstimate

TableCell = str | float | IntervalEstimate | None
MISSING_CELL = "–"


class TableColumn(NamedTuple):
    title: str
    """The column's name in CSV, JSON and Markdown."""
    decimals: int | None = None
    """None for text."""
    best_value: float | None = None
    """If set, the page shades each cell by its deficit from this value."""
    interval: bool = False
    min_displayed: float | None = None
    """Smaller values are displayed as "<min_displayed", so that a p-value never appears as 0."""
    higher_is_better: bool | None = None
    """None if neither direction is better."""
    role: Literal["model", "detail", "note"] | None = None
    """LaTeX renames the models of a "model" column, omits a "detail" column, and makes footnotes of a "note" column."""
    definition_id: str | None = None
    """The HTML id of the column's definition in the page's glossary."""
    label: str | None = None
    """The heading on the page and in LaTeX. By default, the capitalized title."""

    def format_heading(self) -> str:
        is_symbol = len(self.title.partition(" ")[0].rstrip("²")) < 2  # such as "p" or "ρ over models"
        return self.label or (self.title if is_symbol else self.title[0].upper() + self.title[1:])

    def format_cell(self, cell: TableCell) -> str:
        return " ".join(filter(None, self.format_parts(cell)))

    def format_parts(self, cell: TableCell) -> tuple[str, str]:
        """Return the text of the value and of its interval, which may be empty."""
        if cell is None or isinstance(cell, str):
            return MISSING_CELL if cell is None else cell, ""
        if not isinstance(cell, IntervalEstimate):
            return self._format_number(cell), ""
        if cell.low is None or cell.high is None:
            return self._format_number(cell.value), ""
        # An interval that excludes 0 must not appear to contain it.
        numbers = cell.value, cell.low, cell.high
        value, low, high = (self._format_number(number, keep_nonzero=bool(cell.sign)) for number in numbers)
        return value, f"[{low}, {high}]"

    def format_direction(self) -> str:
        return {True: "↑", False: "↓", None: ""}[self.higher_is_better]

    def _format_number(self, number: float, keep_nonzero: bool = False) -> str:
        if self.min_displayed is not None and number < self.min_displayed:
            return f"<{self._format_number(self.min_displayed)}"
        decimals = self.decimals or 0
        while keep_nonzero and number and not round(number, decimals):
            decimals += 1
        return f"{number:z,.{decimals}f}".replace("-", "−")


MODEL_COLUMN = TableColumn("model", role="model")
OPPONENT_COLUMN = TableColumn("against", role="model")


@dataclass(frozen=True)
class ReportTable:
    name: str
    """Stem of the table's file names."""
    title: str
    description: str
    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[TableCell]]
    first_model_column: int | None = None
    """In a table with one column per model, the index of the first such column."""

    def to_text_rows(self) -> list[list[str]]:
        """Return the header and the rows, with each cell formatted as single-line text."""
        rows = [[column.format_cell(cell) for column, cell in zip(self.columns, row, strict=True)] for row in self.rows]
        return [[to_single_line(text) for text in row] for row in ([column.title for column in self.columns], *rows)]


def get_cell_value(cell: TableCell) -> float | None:
    """Return the number in `cell`, without its interval; None for text."""
    if isinstance(cell, IntervalEstimate):
        return cell.value
    return None if isinstance(cell, str) else cell


def to_single_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]+", " ", text)
