"""The host side of the worker protocol: process lifetime, and requests with timeouts."""

import io
import os
import secrets
import select
import signal
import subprocess
import weakref
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import IO, Any

from wmenv.errors import InputError, ModelError, UnsupportedError
from wmenv.worlds import worker
from wmenv.worlds.redaction import SecretMasker
from wmenv.worlds.settings import LaunchConfig
from wmenv.worlds.worker_log import WorkerLog

# Set when the host runs under torchrun or Slurm. They describe the host, so the worker must not inherit them.
RANK_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "SLURM_PROCID")
SHUTDOWN_TIMEOUT = 5  # seconds
# The error code for a request with no valid reply: a timeout, an exit or a corrupt message.
PROCESS_FAILURE = "process_failure"
ERROR_TYPES = {worker.INVALID_INPUT: InputError, worker.UNSUPPORTED: UnsupportedError}


class WorkerError(ModelError):
    """A failed request. The message is the cause on one line, followed by the tail of the worker log."""

    def __init__(self, message: str, code: str = PROCESS_FAILURE) -> None:
        super().__init__(message)
        self.code = code


class WorkerProcess:
    """One worker subprocess. `masker` is applied to its log and its error messages."""

    def __init__(self, launch: LaunchConfig, masker: SecretMasker) -> None:
        launcher, self._masker = launch.build_command(), masker
        token = f"wmenv-{secrets.token_hex(8)}"
        script = [] if launcher[-1].endswith("worker.py") else [worker.__file__]
        self._token, self._log = token.encode(), WorkerLog(launch.worker_log, masker)
        try:
            self._process = subprocess.Popen(
                [*launcher, *script, token],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log.raw_file,
                env={name: value for name, value in os.environ.items() if name not in RANK_VARIABLES},
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            # A leading NAME=VALUE, which only a shell accepts, may be a credential.
            executable = launcher[0].partition("=")[0]
            raise InputError(f"the launcher {executable!r} cannot be started: {error.strerror}") from None
        self._pipes = _TimedPipes(self._process)
        self._stream = io.BufferedRWPair(self._pipes, self._pipes)
        self.released_handles: list[int] = []
        """The handles of states that the worker can free. They are sent with the next request that uses states."""
        self._finalizer = weakref.finalize(self, _terminate_process, self._process, self._log, os.getpid())

    @property
    def is_running(self) -> bool:
        return self._finalizer.alive

    def call_method(self, method: str, arguments: Sequence[Any], timeout: float) -> Any:
        """Call `method` in the worker and return its result, waiting at most `timeout` seconds.

        Any error terminates the process, because the model's state is then unknown.
        """
        try:
            with self._masker.mask_errors():
                return self._unpack_reply(self._send_request([method, arguments], timeout))
        except BaseException:
            self._finalizer()
            raise

    def close(self) -> None:
        """Request a graceful shutdown, then terminate the process group."""
        if self.is_running:
            with suppress(ModelError, subprocess.TimeoutExpired):
                self.call_method("close", [], SHUTDOWN_TIMEOUT)
                self._process.wait(SHUTDOWN_TIMEOUT)
            self._finalizer()

    def _send_request(self, request: Any, timeout: float) -> dict[str, Any]:
        self._pipes.deadline = monotonic() + timeout
        try:
            with suppress(BrokenPipeError):  # the output of an exited worker must still be read
                worker.send_message(self._stream, self._token, request)  # type: ignore[arg-type]
            return worker.receive_message(self._stream, self._token, self._log.raw_file)
        except TimeoutError:
            raise self._build_error(f"the model did not reply within the time limit of {timeout:g} s") from None
        except (EOFError, BrokenPipeError):
            raise self._build_error(f"the model's process {self._describe_exit()}") from None
        except ValueError:
            raise self._build_error("the worker's reply is truncated, or corrupted by launcher output") from None

    def _unpack_reply(self, reply: dict[str, Any]) -> Any:
        if "error" not in reply:
            return reply["value"]
        code = reply.get("code", worker.MODEL_CRASH)  # a remote copy of the 0.2.0 worker sends no code
        if code in ERROR_TYPES:
            raise ERROR_TYPES[code](reply["message"])
        message = " ".join(self._masker.mask_text(reply["message"]).split())
        raise self._build_error(f"the model crashed with {reply['error']}: {message}", code)

    def _describe_exit(self) -> str:
        try:
            status = self._process.wait(SHUTDOWN_TIMEOUT)
        except subprocess.TimeoutExpired:
            return "closed its output"
        if status == -signal.SIGKILL:
            return "was killed by SIGKILL, possibly out of memory"
        return f"exited with status {status}" if status >= 0 else f"was killed by {signal.Signals(-status).name}"

    def _build_error(self, cause: str, code: str = PROCESS_FAILURE) -> WorkerError:
        """Build an error whose message is `cause`, followed by the tail of the log."""
        return WorkerError("\n  ".join([cause, *self._log.read_tail()]), code)


class _TimedPipes(io.RawIOBase):
    """A subprocess's stdin and stdout as one stream, which raises TimeoutError after `deadline`."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output, self.deadline = process.stdin, process.stdout, 0.0
        os.set_blocking(self._input.fileno(), False)

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return os.readv(self._wait_until_ready(self._output, select.POLLIN), [buffer])

    def write(self, buffer: Any) -> int:
        return os.write(self._wait_until_ready(self._input, select.POLLOUT), buffer)

    def _wait_until_ready(self, pipe: IO[bytes], event: int) -> int:
        poller = select.poll()
        poller.register(pipe, event)
        remaining = self.deadline - monotonic()
        if remaining <= 0 or not poller.poll(min(1000 * remaining, 2**31 - 1)):
            raise TimeoutError
        return pipe.fileno()


def _terminate_process(process: "subprocess.Popen[bytes]", log: WorkerLog, owner_pid: int) -> None:
    """Close stdin, so that each rank's watchdog kills it on any machine, then signal the launcher's group."""
    for stream in (process.stdin, process.stdout):
        assert stream
        stream.close()
    if os.getpid() != owner_pid:  # a forked child must not terminate its parent's worker
        return
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(subprocess.TimeoutExpired):
            process.wait(SHUTDOWN_TIMEOUT if signal_number == signal.SIGKILL else 1)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal_number)
    process.wait()
    log.close()
