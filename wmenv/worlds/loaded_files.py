"""Finds the weight files that a model's or an agent's source loads by a literal path, so that a run can hash them."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wmenv import plugins
from wmenv.io.storage import compute_fingerprint, hash_file
from wmenv.worlds.worker import TENSOR_FILE_PATTERN

LOAD_CALL_PATTERN = re.compile("load|from_pretrained|from_single_file|InferenceSession")
SAVE_CALL_PATTERN = re.compile("save|dump")
ARCHIVE_SUFFIXES = (".zip", ".npz", ".npy", ".pkl")


def compute_loaded_file_digests(reference: str, owner: str) -> dict[str, str]:
    """Return the digest of the weights that the file of `reference` loads, by label; empty if there are none."""
    source, _ = plugins.parse_reference(reference)
    files = find_loaded_files(source) if isinstance(source, Path) else []
    return {f"the files that {owner} loads": compute_fingerprint(list(map(hash_file, files)))} if files else {}


def find_loaded_files(source: Path) -> list[Path]:
    """Return the weight files in the arguments of loading calls, relative to the working directory or to `source`."""
    try:
        nodes = list(ast.walk(ast.parse(source.read_bytes())))
    except SyntaxError:  # the worker's Python may be newer
        return []
    names = _find_call_strings(nodes, LOAD_CALL_PATTERN) - _find_call_strings(nodes, SAVE_CALL_PATTERN)
    paths = (
        root / os.path.expanduser(name + suffix)  # noqa: PTH111  # pathlib raises for "~text"
        for name in sorted(names)
        for root in (Path.cwd(), source.parent)
        for suffix in ("", ".zip")  # Stable-Baselines3 appends the suffix
    )
    return list(dict.fromkeys(file.resolve() for path in paths for file in _list_weight_files(path)))


def _find_call_strings(nodes: list[ast.AST], pattern: re.Pattern[str]) -> set[str]:
    """Return the string literals in the arguments of calls that match `pattern`, also through one variable."""
    calls = [node for node in nodes if isinstance(node, ast.Call) and pattern.search(_get_callee_name(node))]
    arguments = [node for call in calls for argument in (*call.args, *call.keywords) for node in ast.walk(argument)]
    variables = {node.id for node in arguments if isinstance(node, ast.Name)}
    for node in nodes:
        if isinstance(node, ast.Assign) and any(getattr(target, "id", None) in variables for target in node.targets):
            arguments += ast.walk(node.value)
    strings = (node.value for node in arguments if isinstance(node, ast.Constant))
    return {text for text in strings if isinstance(text, str) and text.strip("./~")}


def _get_callee_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def _list_weight_files(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):  # noqa: PTH113  # pathlib raises for a long string
        if TENSOR_FILE_PATTERN.fullmatch(path.name) or path.suffix in ARCHIVE_SUFFIXES:
            yield path
    elif any(os.path.isfile(path / name) for name in ("config.json", "model_index.json")):  # noqa: PTH113
        yield from (file for file in sorted(path.rglob("*")) if TENSOR_FILE_PATTERN.fullmatch(file.name))
