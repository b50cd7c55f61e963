"""Parsers for the program, terrain and checklist fields of a WorldCompass record."""

import re
from typing import Any

import msgspec

from wmenv.cases import TERRAIN_KINDS, Terrain
from wmenv.checklists import MUST_PASS_KINDS, Item
from wmenv.errors import InputError, UnknownNameError
from wmenv.programs import Program
from wmenv.suites.jsonl import FIELD_MAPPING_FILENAME, JsonlRecord
from wmenv.suites.worldcompass.checklists import MUST_PASS_QUESTIONS

_BOOLEAN_WORDS = {"yes": True, "true": True, "no": False, "false": False}


def parse_program(record: JsonlRecord) -> Program:
    """Parse the program from a string or a list of segments. A list entry with no step count lasts one step."""
    value = record.get_field("program", str | list[str | dict | tuple[str, int]])
    if isinstance(value, list):
        value = " ".join(_parse_segment(record, segment, number) for number, segment in enumerate(value, 1))
    try:
        return Program.parse(re.sub(r"[^\s:+,]+", lambda word: record.translate_word(word[0]), value))
    except UnknownNameError as error:
        raise record.make_error(f"{error}; map custom key names in {FIELD_MAPPING_FILENAME}") from None
    except InputError as error:
        raise record.make_error(str(error)) from None


def parse_terrain(record: JsonlRecord) -> Terrain | None:
    """Parse a terrain kind and optional direction, such as "stairs_up". Return None for "none" or null."""
    name, direction = record.get_field("terrain", str | None) or "none", record.get_field("direction", str, "")
    words = set(re.findall("[a-z]+", f"{record.translate_word(name)} {record.translate_word(direction)}".lower()))
    kinds, directions = words & set(TERRAIN_KINDS), words & {"up", "down"}
    if record.translate_word(name).lower() == "none":
        return None
    if len(kinds) != 1:
        raise record.make_error(
            f"map the terrain {name!r} to one of {', '.join(TERRAIN_KINDS)} or none, in {FIELD_MAPPING_FILENAME}"
        )
    fields = {"kind": kinds.pop()}
    if fields["kind"] in ("slope", "stairs") and (directions or direction):
        if len(directions) != 1:
            raise record.make_error(
                f"map the direction of {f'{name} {direction}'.strip()!r} to up or down, in {FIELD_MAPPING_FILENAME}"
            )
        fields["direction"] = directions.pop()
    return msgspec.convert(fields, Terrain)


def parse_checklist(record: JsonlRecord) -> tuple[Item, ...]:
    """Parse the checklist. If it has no must-pass item, append the `identity` and `legible` items."""
    value = record.get_field("checklist", list[str | dict] | dict[str, str | dict])
    entries = (
        value.items()
        if isinstance(value, dict)
        else ((f"item-{number}", entry) for number, entry in enumerate(value, 1))
    )
    items = [_parse_item(record, name, entry) for name, entry in entries]
    if not items:
        raise record.make_error("the checklist is empty")
    if not any(item.kind in MUST_PASS_KINDS for item in items):
        items += [Item(f"added-{kind}", question, kind) for kind, question in MUST_PASS_QUESTIONS.items()]
    return tuple(items)


def _parse_segment(record: JsonlRecord, value: Any, number: int) -> str:
    if isinstance(value, str):
        return value if ":" in value else f"{record.translate_word(value)}:1"
    if isinstance(value, dict):
        segment = record.make_nested_record(value, f"segment {number}")
        value = segment.get_field("segment_keys", str | list[str]), segment.get_field("segment_steps", int)
    keys, steps = value
    return f"{'+'.join(map(record.translate_word, [keys] if isinstance(keys, str) else keys)) or 'none'}:{steps}"


def _parse_item(record: JsonlRecord, item_id: str, value: str | dict[str, Any]) -> Item:
    if isinstance(value, str):
        question, kind = value, record.translate_word(item_id).lower()
        kind = kind if kind in MUST_PASS_KINDS else "other"
    else:
        item = record.make_nested_record(value, item_id)
        item_id, question = str(item.get_field("item_id", str | int, item_id)), _parse_question(item)
        candidate_kinds = [
            record.translate_word(candidate).lower()
            for candidate in (item.get_field("item_kind", str, "other"), item_id)
        ]
        candidate_kinds += ["must-pass"] * item.get_field("item_must_pass", bool, False)
        kind = next((candidate for candidate in candidate_kinds if candidate in MUST_PASS_KINDS), candidate_kinds[0])
    if not question.strip():
        raise record.make_error(f"checklist item {item_id!r} has no question")
    return Item(item_id, question, kind)


def _parse_question(item: JsonlRecord) -> str:
    """Return the item's question, negated if the expected answer is no, so that yes is always a pass."""
    question, expected = item.get_field("item_question", str), str(item.get_field("item_expected", str | bool, True))
    passes_on_yes = _BOOLEAN_WORDS.get(item.translate_word(expected).lower())
    if passes_on_yes is None:
        raise item.make_error(f"the expected answer must be yes or no, got {expected!r}")
    return question if passes_on_yes else f'Do the frames show that the answer to "{question}" is no?'
