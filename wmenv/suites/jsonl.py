"""Reader for third-party JSON Lines records, with a user-supplied mapping to wmenv's field names and vocabulary."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from wmenv.errors import InputError, make_unknown_name_error
from wmenv.io.paths import PathSandbox
from wmenv.io.text import read_text

FIELD_MAPPING_FILENAME = "fields.json"
MAX_LISTED_FIELDS = 40
REQUIRED: Any = object()


class FieldMapping(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fields: dict[str, tuple[str, ...] | str] = {}
    """The candidate record keys for each canonical field. A dot selects a nested key."""
    words: dict[str, str] = {}
    """Maps the dataset's terms for action keys, terrain kinds and item kinds to wmenv's terms."""


@dataclass(frozen=True)
class JsonlRecord:
    """A JSON object, the `location` that prefixes its error messages, and the field mapping."""

    values: Mapping[str, Any]
    location: str
    mapping: FieldMapping

    @cached_property
    def _flat_values(self) -> dict[str, Any]:
        return dict(_flatten_values(self.values))

    def get_field(self, field: str, value_type: Any, default: Any = REQUIRED) -> Any:
        """Return the canonical `field` as `value_type`. If `default` is passed, it replaces a missing or null value."""
        names, values = self.mapping.fields[field], self._flat_values
        names = (names,) if isinstance(names, str) else names
        name = next((name for name in names if name in values), None)
        if default is not REQUIRED and values.get(name or "") is None:
            return default
        if name is None:
            raise self.make_missing_field_error(" or ".join(map(repr, names)), field)
        try:
            return msgspec.convert(values[name], value_type, strict=False)
        except msgspec.ValidationError as error:
            raise self.make_error(f"{name!r} is not a valid {field}: {error}") from None

    def make_nested_record(self, values: Mapping[str, Any], location: str) -> "JsonlRecord":
        return replace(self, values=values, location=f"{self.location}, {location}")

    def translate_word(self, word: str) -> str:
        return self.mapping.words.get(word, word)

    def resolve_file(self, directory: Path, name: str, sandbox: PathSandbox) -> Path:
        """Resolve the path `name` relative to `directory`. Raise InputError if it is outside `sandbox` or missing."""
        try:
            file = sandbox.resolve_file(directory, name)
        except InputError as error:
            raise self.make_error(str(error)) from None
        if not file.is_file():
            raise self.make_error(f"no such file: {file}")
        return file

    def make_missing_field_error(self, description: str, field: str) -> InputError:
        available_fields = ", ".join([*map(repr, self._flat_values)][:MAX_LISTED_FIELDS]) or "none"
        hint = f'map the field in {FIELD_MAPPING_FILENAME}, for example {{"fields": {{"{field}": "your_name"}}}}'
        return self.make_error(f"missing {description}; available fields: {available_fields}; {hint}")

    def make_error(self, message: str) -> InputError:
        return InputError(f"{self.location}: {message}")


def read_field_mapping(directory: Path, defaults: Mapping[str, tuple[str, ...]]) -> FieldMapping:
    """Return the `defaults` field names, overridden by fields.json in `directory` if it exists."""
    path = PathSandbox(directory).resolve_file(directory, FIELD_MAPPING_FILENAME)
    try:
        overrides = msgspec.json.decode(read_text(path), type=FieldMapping) if path.is_file() else FieldMapping()
    except msgspec.DecodeError as error:
        raise InputError(f'{path}: {error}; expected {{"fields": {{…}}, "words": {{…}}}}') from None
    for field in overrides.fields.keys() - defaults.keys():
        raise InputError(f"{path}: {make_unknown_name_error('field', field, defaults)}")
    return FieldMapping({**defaults, **overrides.fields}, overrides.words)


def read_records(path: Path, mapping: FieldMapping) -> list[JsonlRecord]:
    """Return one record per non-blank line of `path`."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [_parse_record(line, f"{path}, line {number}", mapping) for number, line in lines if line.strip()]


def _parse_record(line: str, location: str, mapping: FieldMapping) -> JsonlRecord:
    try:
        values = json.loads(line)  # unlike msgspec, accepts the NaN that Python may have written in unused fields
    except json.JSONDecodeError as error:
        raise InputError(f"{location}, column {error.colno}: {error.msg}; each line must be one JSON object") from None
    except (ValueError, RecursionError):
        raise InputError(f"{location}: a number is too long, or the values are nested too deeply") from None
    if not isinstance(values, dict):
        raise InputError(f"{location}: each line must be one JSON object")
    return JsonlRecord(values, location, mapping)


def _flatten_values(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from _flatten_values(value, f"{prefix}{name}.")
