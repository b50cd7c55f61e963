import json
import logging
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

# Tests run in parallel processes, so BLAS threads would oversubscribe the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The Hub's HTTP client passes this timeout to poll(), which overflows above 2**31 milliseconds.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", "0")) > 1_000_000:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "1000000"

import pytest

from support import chat_server, shared_cache
from wmenv.cli import main


def pytest_configure(config):
    logging.getLogger("wmenv.jit").disabled = True  # otherwise a command's stderr would depend on numba's cache
    if not hasattr(config, "workerinput"):
        directory = tempfile.TemporaryDirectory(prefix="wmenv-tests-")
        config.add_cleanup(directory.cleanup)
        os.environ[shared_cache.DIRECTORY_VARIABLE] = directory.name


class CliResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def results(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Return a function that runs the CLI in this process and captures its exit status and output."""

    def invoke_cli(*arguments):
        return CliResult(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return invoke_cli


@pytest.fixture
def serve(monkeypatch):
    """Return a function that starts a mock chat server with the specified replies."""
    pytest.importorskip("openai")
    monkeypatch.setenv("WMENV_JUDGE_KEY", chat_server.API_KEY)
    servers = []

    def start_server(*replies, delay=0):
        servers.append(chat_server.start_chat_server(replies, delay))
        return servers[-1]

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def real_data():
    if "WMENV_REAL_DATA" not in os.environ:
        pytest.skip("set WMENV_REAL_DATA to the directory of real clips")
    return Path(os.environ["WMENV_REAL_DATA"])
