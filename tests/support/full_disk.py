"""Simulates a full disk with a file size limit."""

import errno
from contextlib import contextmanager
from unittest.mock import patch

import pytest


@contextmanager
def limit_file_size(byte_count):
    """Make each write past `byte_count` bytes of a file fail with EFBIG. Python ignores the signal SIGXFSZ."""
    resource = pytest.importorskip("resource")
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, previous_limits[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # an import would leave a truncated .pyc file
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


@contextmanager
def expect_failed_write(byte_count=100):
    with pytest.raises(OSError) as caught, limit_file_size(byte_count):
        yield
    assert caught.value.errno == errno.EFBIG and ".partial" not in caught.value.filename
