"""What a store really holds. Its tables are compressed, so their bytes may not show a text that is in them."""

import ctypes
import ctypes.util
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("rocksdb"))


def _call(name: str, *arguments: Any, gives: Any = ctypes.c_void_p) -> Any:
    function = getattr(_library(), f"rocksdb_{name}")
    function.restype = gives
    result = function(*arguments)
    return ctypes.c_void_p(result) if gives is ctypes.c_void_p else result


def _rows(folder: Path) -> Iterator[bytes]:
    error, size = ctypes.c_char_p(), ctypes.c_size_t()
    options, reading = _call("options_create"), _call("readoptions_create")
    database = _call("open_for_read_only", options, bytes(folder), 0, ctypes.byref(error))
    assert error.value is None, error.value
    rows = _call("create_iterator", database, reading)
    _call("iter_seek_to_first", rows)
    while _call("iter_valid", rows, gives=ctypes.c_ubyte):
        for part in ("iter_key", "iter_value"):
            start = _call(part, rows, ctypes.byref(size))
            yield ctypes.string_at(start, size.value)
        _call("iter_next", rows)
    _call("iter_get_error", rows, ctypes.byref(error))
    _call("iter_destroy", rows)
    _call("close", database)
    _call("readoptions_destroy", reading)
    _call("options_destroy", options)
    assert error.value is None, error.value


def file_bytes(folder: Path) -> bytes:
    """While a store is open, its log is among them: uncompressed, and with values that were later replaced."""
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def store_content(folder: Path) -> bytes:
    """Every key and value of the closed store in or below the folder, read by RocksDB itself."""
    [current] = folder.rglob("CURRENT")
    return b"\n".join(_rows(current.parent))
