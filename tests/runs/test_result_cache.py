"""The scoring id must change with every source file that can affect a score."""

import ast
from importlib.util import find_spec
from pathlib import Path

import pytest

import wmenv
from wmenv.evaluators.protocols import Scoring
from wmenv.runs import result_cache

PACKAGE_DIRECTORY = Path(wmenv.__file__).parent


def find_imported_sources(path):
    """Return the source files of the wmenv modules that `path` imports, including imports inside functions."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return {Path(find_spec(name).origin).resolve() for name in names if name and name.startswith("wmenv.")}


def test_scoring_sources_include_transitive_imports_of_evaluators():
    pending = {path.resolve() for path in Path(wmenv.evaluators.__file__).parent.rglob("*.py")}
    imported = set()
    while pending:
        imported |= pending
        pending = set().union(*map(find_imported_sources, pending)) - imported
    assert imported - {path.resolve() for path in result_cache._list_scoring_sources()} == set()


@pytest.mark.parametrize(
    ("source", "affects_score"),
    [
        ("geometry.py", True),
        ("io/images.py", True),
        ("video/masks.py", True),
        ("camera_files/realestate10k.py", True),
        ("evaluators/gates/camera.py", True),
        ("evaluators/perception/camera/bundle_adjustment.py", True),
        ("cli/output.py", False),
    ],
)
def test_scoring_id_changes_only_with_scoring_sources(monkeypatch, source, affects_score):
    edited_path = (PACKAGE_DIRECTORY / source).resolve(strict=True)
    # Bypass the per-process cache, so that the patched digests are used and do not leak into other tests.
    compute_uncached_digest = result_cache._compute_scoring_source_digest.__wrapped__
    monkeypatch.setattr(result_cache, "_compute_scoring_source_digest", compute_uncached_digest)
    monkeypatch.setattr(result_cache, "hash_file", lambda path: "original")
    original_id = result_cache.compute_scoring_id(Scoring.choose())

    monkeypatch.setattr(
        result_cache, "hash_file", lambda path: "edited" if path.resolve() == edited_path else "original"
    )

    assert (result_cache.compute_scoring_id(Scoring.choose()) != original_id) == affects_score
