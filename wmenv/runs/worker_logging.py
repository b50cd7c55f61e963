"""Sends the log records of pool workers to their parent, whose handlers own the terminal."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

LOGGER_NAME = "wmenv"


class LogChannel(NamedTuple):
    """A pipe, because a killed worker could leave the lock of a queue held. Short writes to it are atomic."""

    writer: Connection
    level: int

    def attach_to_logger(self) -> None:
        """Send this process's records through the channel."""
        logger = logging.getLogger(LOGGER_NAME)
        logger.handlers, logger.propagate = [QueueHandler(self)], False  # type: ignore[arg-type]
        logger.setLevel(self.level)

    def put_nowait(self, record: logging.LogRecord) -> None:
        self.writer.send(record)


@contextmanager
def open_log_channel() -> Iterator[LogChannel]:
    """Pass the channel's records to this process's loggers, until the block has ended and the workers have exited."""
    reader, writer = Pipe(duplex=False)
    threading.Thread(target=_handle_records, args=[reader], daemon=True).start()
    with writer:
        yield LogChannel(writer, logging.getLogger(LOGGER_NAME).getEffectiveLevel())


def _handle_records(reader: Connection) -> None:
    with reader, suppress(EOFError, OSError):
        while record := reader.recv():
            logging.getLogger(record.name).handle(record)
