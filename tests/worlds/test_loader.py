"""Import references, the model code digest, and the error codes of load failures."""

import ast
import shutil

import pytest

from wmenv import plugins
from wmenv.errors import InputError, UnsupportedError
from wmenv.worlds.loader import PACKAGE_ROOT, SHARED_SOURCE_FILES, compute_model_digest, hash_model_code, make_model
from wmenv.worlds.registry import list_models

# Modules that `worlds` imports but that cannot affect a frame. `video` only re-exports from video/frames.py.
UNHASHED_IMPORTS = {"cases.py", "errors.py", "io/secret_masking.py", "io/storage.py", "plugins.py", "video/__init__.py"}


def find_module_file(name):
    path = PACKAGE_ROOT.parent.joinpath(*name.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@pytest.mark.parametrize(
    "reference", [entry.factory for entry in list_models().values() if str(entry.factory).startswith("wmenv.")]
)
def test_built_in_reference_resolves(reference):
    assert callable(plugins.load_object(reference))


def test_model_digest_labels_are_stable():
    assert list(compute_model_digest("photo")) == ["wmenv's model code", "the model's source", "the model's weights"]


def test_model_digest_covers_every_module_that_worlds_imports():
    imported_files = {
        find_module_file(f"{node.module}.{alias.name}") or find_module_file(node.module)
        for file in (PACKAGE_ROOT / "worlds").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "wmenv"
        for alias in node.names
    }
    paths = {file.relative_to(PACKAGE_ROOT).as_posix() for file in imported_files}
    assert {path for path in paths if not path.startswith("worlds/")} - UNHASHED_IMPORTS == set(SHARED_SOURCE_FILES)


@pytest.mark.parametrize(
    "path",
    [
        *SHARED_SOURCE_FILES,
        "worlds/driver.py",
        "worlds/adapters/script_runner.py",
        "worlds/sim/render/rasterizer.py",
        "worlds/sim/scenes/room.py",
        "worlds/sim/variants/video_faults.py",
    ],
)
def test_model_digest_changes_with_source_file(path, tmp_path):
    original, edited = tmp_path / "original", tmp_path / "edited"
    shutil.copytree(PACKAGE_ROOT / "worlds", original / "worlds", ignore=shutil.ignore_patterns("__pycache__"))
    for file in SHARED_SOURCE_FILES:
        (original / file).parent.mkdir(exist_ok=True)
        shutil.copy(PACKAGE_ROOT / file, original / file)
    shutil.copytree(original, edited)
    (edited / path).write_bytes((original / path).read_bytes() + b"# edited\n")
    assert hash_model_code(edited) != hash_model_code(original)


@pytest.mark.parametrize("launcher", [None, "none"])
@pytest.mark.parametrize(
    ("source", "has_hint"),
    [
        ("import absent_package\n", True),
        ("def Model():\n    import absent_package\n", True),
        ("def Model():\n    raise RuntimeError('ModuleNotFoundError: absent_package')\n", False),
    ],
)
def test_install_hint_depends_on_error_type_and_not_on_message(source, has_hint, launcher, tmp_path):
    (file := tmp_path / "failing_model.py").write_text(source)
    with pytest.raises(InputError, match="absent_package") as raised:
        make_model(f"{file}:Model", {"launcher": launcher})
    assert ("set launcher" in str(raised.value)) == has_hint


def test_worker_propagates_unsupported_error(tmp_path):
    (file := tmp_path / "unsupported_model.py").write_text(
        "from wmenv.errors import UnsupportedError\n"
        "def generate(start=None, control=None):\n"
        "    raise UnsupportedError('no such scene')\n"
        "generate.spec = {'control': 'keys', 'width': 32, 'height': 16}\n"
    )
    model = make_model(f"{file}:generate", {})
    with pytest.raises(UnsupportedError, match="no such scene"):
        model.function()
