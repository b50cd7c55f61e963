"""Reads and writes CSV files of human ratings, from 1 to 5 per episode and aspect."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from wmenv.errors import InputError
from wmenv.io.paths import normalize_name
from wmenv.io.text import DELIMITERS, FORMULA_PREFIXES, read_table, read_text, write_table
from wmenv.report.records import ModelResults, ResultRecord, group_records

ASPECTS = ("quality", "control")
RATING_SCALE = range(1, 6)
MIN_SIMILARITY = 0.72  # difflib ratio: "contorl" has 0.86 with "control", and "date" 0.67 with "rater"
MAX_HEADER_LINE = 20
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan")  # as written by R, by hand, by Excel and by NumPy


class Rating(NamedTuple):
    rater: str
    model: str
    case: str
    seed: int | None
    quality: float | None
    control: float | None


def read_ratings(path: Path, *, for_rewrite: bool = False) -> list[Rating]:
    """Read a ratings file. With `for_rewrite`, reject extra text or columns that `write_ratings` would lose."""
    ratings, rows = [], read_table(path, ASPECTS)
    _reject_misspelled_columns(path, _list_columns(rows))
    if for_rewrite and "model" not in read_text(path).strip().partition("\n")[0].lower():
        raise InputError(f"{path} has text above its header, which would be lost; choose another --out")
    for line, row in rows:
        location = f"{path}, line {line}"
        if for_rewrite and (extra := [name for name, cell in row.items() if cell and name not in Rating._fields]):
            raise InputError(f"{path} has the extra column {extra[0]!r}, which would be lost; choose another --out")
        rater, model, case = (_unescape_formula(row.get(name, "")) for name in ("rater", "model", "case"))
        if not model or not case:
            raise InputError(f"{location}: a rating needs a model and a case")
        seed = _parse_number(row.get("seed", ""), f"{location}: seed")
        if seed is not None and not seed.is_integer():
            raise InputError(f"{location}: seed is {row['seed']!r}, not an integer")
        rating_values = [_parse_rating(row.get(aspect, ""), f"{location}: {aspect}") for aspect in ASPECTS]
        ratings.append(Rating(rater, model, case, None if seed is None else int(seed), *rating_values))
    return ratings


def read_rating_files(paths: Sequence[Path]) -> tuple[list[Rating], list[str]]:
    """Return the ratings in `paths` without duplicates, and a warning for each ignored file, column or duplicate."""
    ratings: list[Rating] = []
    warnings: list[str] = []
    paths_by_content: dict[tuple[Rating, ...], Path] = {}
    for path in paths:
        content = tuple(read_ratings(path))
        if content in paths_by_content:
            warnings.append(f"{path.name} has the same ratings as {paths_by_content[content].name}; they count once.")
            continue
        paths_by_content[content] = path
        ratings += content
        if extra := [name for name in _list_columns(read_table(path, ASPECTS)) if name not in Rating._fields]:
            warnings.append(f"{path.name} has columns that are ignored: {', '.join(map(repr, extra))}.")
    # Equal rows without a rater's name may come from different raters.
    unique = [*dict.fromkeys(rating for rating in ratings if rating.rater), *(r for r in ratings if not r.rater)]
    if len(unique) < len(ratings):
        warnings.append(f"Rows that repeat the same rater's rating count once: {len(ratings) - len(unique):,} dropped.")
    return unique, warnings


def describe_unknown_models(ratings: Sequence[Rating], model_names: Sequence[str]) -> list[str]:
    """Return a warning for each rated model that is not in `model_names`, with the closest name if one is similar."""
    known = {_normalize_name(name): name for name in model_names}
    counts = Counter(rating.model for rating in ratings if _normalize_name(rating.model) not in known)
    warnings = []
    for model, count in counts.items():
        similar = difflib.get_close_matches(_normalize_name(model), known, n=1)
        suggestion = f" Did you mean {known[similar[0]]!r}?" if similar else ""
        warnings.append(
            f"The model {model!r} is not in this report, so its ratings ({count:,}) are excluded.{suggestion}"
        )
    return warnings


def is_ratings_file(path: Path) -> bool:
    """Return whether `path` has a ratings header, even if its rows are invalid. No report table has one."""
    if not path.is_file():
        return False
    lines = read_text(path, errors="replace").lower().split("\n", MAX_HEADER_LINE)[:MAX_HEADER_LINE]
    headers = ({cell.strip(' "') for cell in re.split(f"[{DELIMITERS}]", line)} for line in lines)
    return any({"model", "case"} <= names and "status" not in names for names in headers)


def write_ratings(path: Path, ratings: Sequence[Rating]) -> None:
    write_table(path, Rating._fields, ratings)


def match_ratings(ratings: Sequence[Rating], models: Sequence[ModelResults]) -> list[tuple[ResultRecord, list[Rating]]]:
    """Return each rated episode of `models` with its ratings. A rating without a seed needs a unique episode."""
    records = (record for model_results in models for record in model_results.records)
    by_key = group_records(
        records,
        lambda record: {
            make_episode_key(record.model, record.case_info.case.id, seed) for seed in (record.result.seed, None)
        },
    )
    model_names = {_normalize_name(model_results.name) for model_results in models}
    rated: dict[int, tuple[ResultRecord, list[Rating]]] = {}
    for rating in (rating for rating in ratings if _normalize_name(rating.model) in model_names):
        matches = by_key.get(make_episode_key(rating.model, rating.case, rating.seed), [])
        matches = [
            record for record in matches if (record.model, record.case_info.case.id) == (rating.model, rating.case)
        ] or matches
        if len(matches) != 1:
            name = f"{rating.model}/{rating.case}" + ("" if rating.seed is None else f" with seed {rating.seed}")
            raise InputError(f"{name} is rated, but matches {len(matches)} scored episodes; expected exactly 1")
        rated.setdefault(id(matches[0]), (matches[0], []))[1].append(rating)
    return list(rated.values())


def make_episode_key(model: str, case: str, seed: int | None) -> tuple[str, str, int | None]:
    return _normalize_name(model), _normalize_name(case), seed


def _list_columns(rows: Iterable[tuple[int, dict[str, str]]]) -> list[str]:
    """List the named columns that have at least one value."""
    return list(dict.fromkeys(name for _, row in rows for name, cell in row.items() if name and cell))


def _reject_misspelled_columns(path: Path, columns: Sequence[str]) -> None:
    absent = [name for name in Rating._fields if name not in columns]
    for column in columns:
        if column not in Rating._fields and (similar := difflib.get_close_matches(column, absent, 1, MIN_SIMILARITY)):
            raise InputError(f"{path} has the unknown column {column!r}; did you mean {similar[0]!r}?")


def _normalize_name(name: str) -> str:
    """Normalize what spreadsheets alter: letter case, and leading zeros ("007" becomes 7)."""
    return re.sub(r"^0+(?=\d+$)", "", normalize_name(name))


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe that prevents a spreadsheet from evaluating `cell` as a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_PREFIXES) else cell


def _parse_number(cell: str, field_name: str) -> float | None:
    try:
        return float(cell.replace(",", ".")) if cell.lower() not in MISSING_VALUES else None
    except ValueError:
        raise InputError(f"{field_name} is {cell!r}, not a number") from None


def _parse_rating(cell: str, field_name: str) -> float | None:
    value = _parse_number(cell, field_name)
    if value is not None and not RATING_SCALE[0] <= value <= RATING_SCALE[-1]:
        raise InputError(f"{field_name} is {cell}, and must be from {RATING_SCALE[0]} to {RATING_SCALE[-1]}")
    return value
