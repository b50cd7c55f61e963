"""Compiles a checkout's script so that its setup and its weight loading run once, and the remainder per episode."""

from __future__ import annotations

import ast
from collections.abc import Collection
from pathlib import Path
from types import CodeType
from typing import NamedTuple

# The script global that holds WeightsLoaded during warm-up, and None afterward.
WARM_UP_VARIABLE = "_wmenv_warm_up"


class WeightsLoaded(BaseException):
    """Exits the script after its `LoadingBlock`. Not an Exception, which the script might catch."""


class LoadingBlock(NamedTuple):
    """Consecutive statements of one function that load weights, identified by prefixes of their source."""

    first_statement: str
    last_statement: str
    variables: tuple[str, ...] = ()
    """The names that the block assigns and later statements read. They become globals of the script."""


def compile_script(
    path: Path, episode_marker: str, overridden: Collection[str], loading_block: LoadingBlock | None
) -> tuple[CodeType, CodeType]:
    """Return the code before the statement that starts with `episode_marker`, and the code from it onward.

    Top-level assignments to the names in `overridden` are removed. `loading_block` runs only during warm-up.
    """
    source = path.read_text(encoding="utf-8-sig")
    lines, tree = source.split("\n"), ast.parse(source)
    statements = [statement for statement in tree.body if _get_assigned_name(statement) not in overridden]
    split_index = _find_statement(statements, episode_marker, lines)
    if loading_block and not any(
        _guard_loading_block(node, loading_block, lines) for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)
    ):
        raise LookupError(f"{path} has no statement that starts with {loading_block.first_statement!r}")
    parts = (ast.Module(part, []) for part in (statements[:split_index], statements[split_index:]))
    setup, episode = (compile(ast.fix_missing_locations(part), path, "exec", dont_inherit=True) for part in parts)
    return setup, episode


def _guard_loading_block(function: ast.FunctionDef, block: LoadingBlock, lines: list[str]) -> bool:
    """Make `block` conditional on WARM_UP_VARIABLE. Return whether `function` contains it."""
    body = function.body
    start = _find_statement(body, block.first_statement, lines)
    last = start + _find_statement(body[start:], block.last_statement, lines)
    if last == len(body):
        return False
    flag = ast.Name(WARM_UP_VARIABLE, ast.Load())
    guard = ast.If(flag, [*body[start : last + 1], ast.Raise(flag, None)], [])
    body[start : last + 1] = [ast.Global([WARM_UP_VARIABLE, *block.variables]), guard]
    return True


def _find_statement(statements: list[ast.stmt], prefix: str, lines: list[str]) -> int:
    """Return the index of the first statement whose source starts with `prefix`, or `len(statements)`."""
    first_lines = (lines[statement.lineno - 1].lstrip() for statement in statements)
    return next((index for index, line in enumerate(first_lines) if line.startswith(prefix)), len(statements))


def _get_assigned_name(statement: ast.stmt) -> str | None:
    return getattr(statement.targets[0], "id", None) if isinstance(statement, ast.Assign) else None
