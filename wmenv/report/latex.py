"""Report tables as LaTeX for a paper: one row per model, direction arrows, and each column's best value in bold."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wmenv.report.tables import MODEL_COLUMN, ReportTable, TableCell, TableColumn, get_cell_value, to_single_line

# Estimates in points for 10 pt Computer Modern. MAX_WIDTH is the 5.5 in text width of single-column conferences.
MAX_WIDTH, CHARACTER_WIDTH, COLUMN_PADDING = 397, 5.2, 12
SMALL_CHARACTER_WIDTH = 3.6
HEADER_LINE_LENGTH = 10

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "°": r"\textdegree{}", "–": "--", "−": "$-$"}
    # Directly after a row terminator, LaTeX would parse these as its optional arguments.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "←": r"$\leftarrow$", "→": r"$\rightarrow$"}
    | {"ρ": r"$\rho$", "ε": r"$\varepsilon$", "²": r"\textsuperscript{2}"}
)


def to_latex(table: ReportTable, display_names: Mapping[str, str]) -> str:
    """Return tabular environments for \\input, which require booktabs. A wide table is split into several."""
    spanning_title = None
    if table.first_model_column:
        # Action keys contain arrows too, so the direction is stated once, above all columns.
        spanning_title = f"{table.title} {table.columns[table.first_model_column].format_direction()}".rstrip()
        table = _transpose_table(table)
    table, notes = _extract_notes(_rename_models(table, display_names))
    footnote_marks = {text: rf"\textsuperscript{{{n}}}" for n, text in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    key_count = _count_key_columns(table.columns)
    formatted, widths = [], []
    for index, column in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        lines = _wrap_heading(column, with_direction=spanning_title is None)
        formatted.append([_format_heading(column, lines), *_format_cells(column, cells)])
        widths.append(_estimate_width(column, lines, cells))
    for row_number, note in enumerate(notes, 1):
        formatted[key_count - 1][row_number] += footnote_marks.get(note, "")
    paragraphs = [
        _format_tabular([table.columns[i] for i in indices], [formatted[i] for i in indices], spanning_title)
        for indices in _split_columns(widths, key_count)
    ]
    paragraphs += [
        rf"\noindent{{\footnotesize {mark}{_escape_text(text)}.\par}}" for text, mark in footnote_marks.items()
    ]
    comment = f"% {table.title}. {to_single_line(table.description)}\n"
    return comment + "\n\\par\\medskip\n".join(paragraphs) + "\n"


def _transpose_table(table: ReportTable) -> ReportTable:
    """Turn a table with one column per model into one with a row per model."""
    start = table.first_model_column or 0
    columns = [MODEL_COLUMN, *(table.columns[start]._replace(title=str(row[0]), label=None) for row in table.rows)]
    rows = [
        [table.columns[index].title, *(row[index] for row in table.rows)] for index in range(start, len(table.columns))
    ]
    return replace(table, columns=columns, rows=rows, first_model_column=None)


def _rename_models(table: ReportTable, display_names: Mapping[str, str]) -> ReportTable:
    rows = [
        [
            display_names.get(str(cell), cell) if column.role == "model" else cell
            for column, cell in zip(table.columns, row, strict=True)
        ]
        for row in table.rows
    ]
    return replace(table, rows=rows)


def _extract_notes(table: ReportTable) -> tuple[ReportTable, list[str]]:
    """Return the table without its note, detail and empty columns, and each row's note."""
    notes = [
        "; ".join(str(cell) for column, cell in zip(table.columns, row, strict=True) if column.role == "note")
        for row in table.rows
    ]
    indices = [
        index
        for index, column in enumerate(table.columns)
        if column.role not in ("note", "detail") and any(row[index] != "" for row in table.rows)
    ]
    rows = [[row[index] for index in indices] for row in table.rows]
    return replace(table, columns=[table.columns[index] for index in indices], rows=rows), notes


def _count_key_columns(columns: Sequence[TableColumn]) -> int:
    """Count the columns that identify a row: those up to the end of the first run of text columns."""
    is_text = [column.decimals is None for column in columns]
    return [*is_text, False].index(False, is_text.index(True))


def _split_columns(widths: Sequence[float], key_count: int) -> list[list[int]]:
    """Return the column indices of each tabular. Each starts with the key columns and fits in MAX_WIDTH."""
    blocks = [list(range(key_count))]
    for index in range(key_count, len(widths)):
        if len(blocks[-1]) > key_count and sum(widths[other] for other in (*blocks[-1], index)) > MAX_WIDTH:
            blocks.append(list(range(key_count)))
        blocks[-1].append(index)
    return blocks


def _estimate_width(column: TableColumn, heading_lines: Sequence[str], cells: Sequence[TableCell]) -> float:
    value_width = CHARACTER_WIDTH * max(len(column.format_parts(cell)[0]) for cell in cells)
    heading_width = CHARACTER_WIDTH * max(map(len, heading_lines))
    return max(heading_width, value_width + _estimate_interval_width(column, cells)) + COLUMN_PADDING


def _estimate_interval_width(column: TableColumn, cells: Sequence[TableCell]) -> float:
    return SMALL_CHARACTER_WIDTH * max(len(column.format_parts(cell)[1]) for cell in cells)


def _wrap_heading(column: TableColumn, with_direction: bool) -> list[str]:
    heading = to_single_line(column.format_heading())
    lines = textwrap.wrap(heading, HEADER_LINE_LENGTH, break_long_words=False, break_on_hyphens=False) or [""]
    return [*lines[:-1], f"{lines[-1]} {column.format_direction()}".rstrip()] if with_direction else lines


def _format_heading(column: TableColumn, lines: Sequence[str]) -> str:
    body = r"\\".join(map(_escape_text, lines))
    if len(lines) == 1:
        return body
    return rf"\begin{{tabular}}[b]{{@{{}}{_get_alignment(column)}@{{}}}}{body}\end{{tabular}}"


def _format_cells(column: TableColumn, cells: Sequence[TableCell]) -> list[str]:
    """Values that equal the best one as displayed are all bold. Intervals have one width, so that values align."""
    values = [value for value in map(get_cell_value, cells) if value is not None]
    best = None
    if column.higher_is_better is not None and len(values) > 1:
        best = column.format_cell(max(values) if column.higher_is_better else min(values))
    interval_width, texts = _estimate_interval_width(column, cells), []
    for value, interval in map(column.format_parts, cells):
        text = rf"\textbf{{{_escape_text(value)}}}" if value == best else _escape_text(value)
        interval_box = rf"\,\makebox[{interval_width:.0f}pt][l]{{\scriptsize {_escape_text(interval)}}}"
        texts.append(text + interval_box if interval_width else text)
    return texts


def _format_tabular(
    columns: Sequence[TableColumn], formatted: Sequence[Sequence[str]], spanning_title: str | None
) -> str:
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*formatted, strict=True))
    lines = [rf"\noindent\begin{{tabular}}{{@{{}}{''.join(map(_get_alignment, columns))}@{{}}}}", r"\toprule"]
    if spanning_title:
        lines.append(rf" & \multicolumn{{{len(columns) - 1}}}{{c}}{{{_escape_text(spanning_title)}}} \\")
        lines.append(rf"\cmidrule(l){{2-{len(columns)}}}")
    return "\n".join([*lines, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def _get_alignment(column: TableColumn) -> str:
    return "l" if column.decimals is None else "r"


def _escape_text(text: str) -> str:
    return to_single_line(text).translate(_ESCAPES)
