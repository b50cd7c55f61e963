import errno
import logging
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numba
import pytest

from wmenv import jit
from wmenv.cli import COMPILATION_NOTICE, print_compilation_notice
from wmenv.jit import cached_jit
from wmenv.runs import local_executor
from wmenv.runs.compilation import call_on_first_compilation, compile_scoring_kernels
from wmenv.runs.process_pool import map_in_processes

LOCK_SCRIPT = (
    "import fcntl, sys; file = open(sys.argv[1], 'ab'); fcntl.lockf(file, fcntl.LOCK_EX); print(flush=True); input()"
)


@pytest.fixture
def create_kernel(tmp_path, monkeypatch):
    """Return a function that defines the same kernel anew, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit.logger, "disabled", False)
    return lambda: cached_jit()(lambda value: value + 1)


def test_notice_is_printed_once_and_only_when_compiling(create_kernel, capsys):
    with call_on_first_compilation(print_compilation_notice):
        assert (create_kernel()(1), create_kernel()(1.5)) == (2, 2.5)
    assert capsys.readouterr() == ("", f"{COMPILATION_NOTICE}\n")
    with call_on_first_compilation(print_compilation_notice):
        assert create_kernel()(1) == 2
    assert create_kernel()(True) == 2  # a library call
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
@pytest.mark.usefixtures("create_kernel")
def test_notice_is_printed_once_for_all_workers(capfd):
    with call_on_first_compilation(print_compilation_notice):
        list(map_in_processes(logging.getLogger("wmenv.jit").info, ["compiling"] * 4, 2))
    assert capfd.readouterr() == ("", f"{COMPILATION_NOTICE}\n")


@pytest.mark.slow
def test_scoring_kernels_are_compiled_only_if_first_episode_compiles(create_kernel):
    pool = Mock()
    for _ in range(2):  # the second pass compiles only for its second episode
        episodes = (create_kernel()(value) for value in (1, True if pool.submit.called else 1))
        assert list(local_executor._overlap_compilation(episodes, pool)) == [2, 2]
    pool.submit.assert_called_once_with(compile_scoring_kernels)
    compile_scoring_kernels()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_truncated_cache_file_is_replaced(create_kernel, tmp_path, suffix):
    create_kernel()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:40])
    assert create_kernel()(1) == 2
    assert (kernel := create_kernel())(1) == 2 and kernel.stats.cache_hits


def test_kernel_runs_on_full_disk(create_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    kernel = create_kernel()
    monkeypatch.setattr(Path, "open", raise_disk_full)
    monkeypatch.setattr("os.replace", raise_disk_full)
    assert kernel(1) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl")
def test_waiting_process_loads_what_lock_holder_compiled(create_kernel, tmp_path, monkeypatch):
    create_kernel()(1)
    (index,), (lock,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.lock")
    hidden_index = index.rename(tmp_path / "hidden")
    command = [sys.executable, "-c", LOCK_SCRIPT, lock]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()

        def finish_compiling(_):
            hidden_index.rename(index)
            holder.stdin.write(b"\n")
            holder.stdin.close()
            holder.stdout.read()

        with monkeypatch.context() as patch:
            patch.setattr(jit, "sleep", finish_compiling)
            assert (kernel := create_kernel())(1) == 2
    assert kernel.stats.cache_hits and not kernel.stats.cache_misses
