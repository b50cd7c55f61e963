"""Tests the installed package: a wheel built from the sdist and used outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INSTALL_DIRECTORIES = {"wmenv": "wmenv", "agents": "wmenv/agents", "evaluators": "wmenv/evaluators"}
WORKFLOW_SCRIPT = """
import sys
import gymnasium as gym
import agents, wmenv
from wmenv.cli import main

if __name__ == "__main__":
    assert agents.OWNER == "the user"
    assert wmenv.__file__.startswith(sys.argv[1])
    assert gym.make("wmenv/Sim-v0", width=64, height=48).reset(seed=0)[0].shape == (48, 64, 3)
    assert main("run --model sim --suite demo --task memory --cases 1 --out run".split()) == 0
    assert main("report run".split()) == 0
    assert main(["score", "run/sim/memory-000/video.mp4", "--json"]) == 0
"""


def run_python(*arguments, cwd, **variables):
    env = {name: value for name, value in (os.environ | variables).items() if name != "NUMBA_CACHE_DIR"}
    process = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("build")
    source = directory / "source"
    for name in INSTALL_DIRECTORIES:
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run_python("-c", "from setuptools.build_meta import build_sdist; build_sdist('..')", cwd=source)
    with tarfile.open(next(directory.glob("*.tar.gz"))) as sdist:
        sdist.extractall(directory, filter="data")
    run_python(
        "-c", "from setuptools.build_meta import build_wheel; build_wheel('..')", cwd=next(directory.glob("wmenv-*/"))
    )
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as archive:
        yield archive


@pytest.mark.slow
def test_wheel_contains_exactly_the_package_files(wheel):
    expected = {
        f"{install_directory}/{file.relative_to(ROOT / directory).as_posix()}"
        for directory, install_directory in INSTALL_DIRECTORIES.items()
        for file in (ROOT / directory).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
def test_read_only_install_runs_without_torch_or_name_conflicts(wheel, tmp_path):
    site, working_directory = tmp_path / "site", tmp_path / "work"
    wheel.extractall(site)
    # Root ignores permissions, so block each cache directory with a regular file of the same name.
    write_files(site, {f"{module.parent}/__pycache__": "" for module in site.rglob("__init__.py")})
    write_files(site, {"torch.py": "import os; os.write(2, b'torch was imported'); os._exit(1)"})
    write_files(
        working_directory,
        {"job.py": WORKFLOW_SCRIPT, "agents/__init__.py": "OWNER = 'the user'", "evaluators.py": "1 / 0"},
    )

    process = run_python(
        "job.py", site, cwd=working_directory, PYTHONPATH=str(site), HOME=os.devnull, XDG_CACHE_HOME=os.devnull
    )

    assert json.loads(process.stdout.splitlines()[-1])["score"] > 90
    assert (working_directory / "run/report/index.html").is_file()
    assert "set NUMBA_CACHE_DIR" in process.stderr
    assert "torch was imported" not in process.stderr


@pytest.mark.slow
def test_source_change_invalidates_jit_cache(tmp_path):
    script = """
from wmenv.jit import cached_jit
from constants import GAIN

@cached_jit()
def loop():
    return GAIN

print(loop(), len(loop.stats.cache_hits))
"""
    write_files(tmp_path, {"loop.py": script, "constants.py": "GAIN = 1"})
    assert [run_python("loop.py", cwd=tmp_path).stdout for _ in range(2)] == ["1 0\n", "1 1\n"]
    write_files(tmp_path, {"constants.py": "GAIN = 20"})
    assert run_python("loop.py", cwd=tmp_path).stdout == "20 0\n"
