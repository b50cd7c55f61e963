import subprocess
import sys
from pathlib import Path

import pytest

import wmenv
from wmenv.jit import find_kernel_sources

KERNEL_SOURCE = """
from project.worlds.sim.assets.gain import GAIN
from wmenv.jit import cached_jit

@cached_jit()
def get_gain():
    return GAIN

print(get_gain(), len(get_gain.stats.cache_hits))
"""


@pytest.mark.slow
def test_cached_jit_recompiles_only_after_edit_within_subpackage(tmp_path):
    def write_file(name, source):
        (path := tmp_path / "project/worlds" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)

    def run_kernel():
        command = [sys.executable, "-B", "-c", "import project.worlds.sim.render.kernel"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    write_file("sim/render/kernel.py", KERNEL_SOURCE)
    write_file("sim/assets/gain.py", "GAIN = 1")
    assert run_kernel() == ["1", "0"]
    write_file("unrelated.py", "")
    assert run_kernel() == ["1", "1"]
    write_file("sim/assets/gain.py", "GAIN = 20")
    assert run_kernel() == ["20", "0"]


@pytest.mark.parametrize(
    ("subpackage", "child"), [("worlds/sim", "render"), ("worlds/sim", ""), ("evaluators/perception", "camera")]
)
def test_kernel_sources_cover_subpackage_and_shared_modules(subpackage, child):
    root = Path(wmenv.__file__).parent
    directory = root / subpackage / child
    sources = find_kernel_sources(directory, ".".join(directory.relative_to(root.parent).parts))
    shared = root / "geometry.py", root / "jit.py", root / "simd.py"
    assert set(sources) == {*(root / subpackage).rglob("*.py"), *shared}
