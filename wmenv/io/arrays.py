"""Size-limited reading of .npz and .npy files."""

import zipfile
import zlib
from collections.abc import Collection
from os import PathLike
from tokenize import TokenError

import numpy as np

from wmenv.errors import InputError

MAX_ARRAY_BYTES = 4_000_000_000


def read_arrays(path: str | PathLike[str], keys: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """Return the arrays of an .npz archive by name, or the array of an .npy file under the key "".

    If `keys` is set, all other arrays are returned empty without being read.
    """
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return {"": _to_numeric(loaded)}
        with loaded:
            requested_keys = [key for key in loaded if keys is None or key in keys]
            size = sum(
                member.file_size
                for member in loaded.zip.infolist()
                if member.filename.removesuffix(".npy") in requested_keys
            )
            if size <= MAX_ARRAY_BYTES:
                return {key: _to_numeric(loaded[key]) if key in requested_keys else np.empty(0) for key in loaded}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except MemoryError:
        raise InputError(f"{path}: the arrays do not fit in memory") from None
    except (ValueError, TypeError, EOFError, SyntaxError, TokenError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: not an .npz archive of numeric arrays") from None
    raise InputError(
        f"{path}: the arrays decompress to {size / 1e9:,.1f} GB; the maximum is {MAX_ARRAY_BYTES / 1e9:.0f} GB"
    )


def _to_numeric(values: np.ndarray) -> np.ndarray:
    array = np.asarray(values)
    return array if array.dtype.kind in "biuf" else array.astype(float)
