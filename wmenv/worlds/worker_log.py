"""The log of a worker process, with secrets masked."""

import os
import tempfile
import threading
from pathlib import Path

from wmenv.worlds.redaction import SecretMasker

COPY_INTERVAL = 0.5  # seconds
COPY_BLOCK_BYTES = 1 << 24
TAIL_LINES, TAIL_BYTES = 12, 4000


class WorkerLog:
    """The worker writes to `raw_file`, which has no name. A thread appends its masked lines to `path`, if set."""

    def __init__(self, path: str | None, masker: SecretMasker) -> None:
        if path is not None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        self._output = None if path is None else Path(path).open("ab", buffering=0)  # noqa: SIM115
        self.raw_file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._masker, self._copied_bytes = masker, 0
        self._lock, self._closed = threading.RLock(), threading.Event()
        if self._output:
            threading.Thread(target=self._copy_periodically, daemon=True).start()

    def read_tail(self) -> list[str]:
        """Return the last non-empty lines."""
        # The margin keeps the start of the tail from splitting a secret.
        start = max(0, os.fstat(self.raw_file.fileno()).st_size - 4 * TAIL_BYTES)
        text = os.pread(self.raw_file.fileno(), 4 * TAIL_BYTES, start).decode(errors="replace")
        lines = self._masker.mask_text(text)[-TAIL_BYTES:].splitlines()
        return [line for line in lines if line.strip(" ^~")][-TAIL_LINES:]

    def close(self) -> None:
        self._closed.set()
        with self._lock, self.raw_file:
            if self._output:
                with self._output:
                    self._copy_output(include_partial_line=True)

    def _copy_periodically(self) -> None:
        while not self._closed.wait(COPY_INTERVAL):
            with self._lock:
                if not self._closed.is_set():
                    self._copy_output(include_partial_line=False)

    def _copy_output(self, include_partial_line: bool) -> None:
        assert self._output
        while block := os.pread(self.raw_file.fileno(), COPY_BLOCK_BYTES, self._copied_bytes):
            line_end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            if not line_end and not include_partial_line and len(block) < COPY_BLOCK_BYTES:
                return  # the line may end in an incomplete secret
            block = block[: line_end or None]
            self._copied_bytes += len(block)
            text = self._masker.mask_text(block.decode(errors="surrogateescape"))
            try:
                self._output.write(text.encode(errors="surrogateescape"))
            except OSError:  # a full disk is reported when the episode is stored
                return
