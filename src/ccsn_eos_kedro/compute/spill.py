"""The transfer of a value's arrays from memory to a temporary file."""

import mmap
import pickle
import sys
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import cast

import cloudpickle

_ALIGNMENT_BYTES = 64
#: By default each map keeps a file descriptor open, and a process may have as few as 256.
_MAP_OPTIONS = {} if sys.platform == "win32" else {"trackfd": False}


def spill_arrays[Value](value: Value, directory: Path, shared: Sequence[object] = ()) -> Value:
    """Return a copy of `value` whose arrays are memory-mapped, so that the system can evict them.

    Their file is in `directory`, has no name, and is freed with the last of them. The objects in
    `shared` are not copied.
    """
    stream, buffers = BytesIO(), list[pickle.PickleBuffer]()
    indices = {id(item): index for index, item in enumerate(shared)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: object) -> int | None:
            return indices.get(id(item))

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return shared[index]

    Pickler(stream, buffer_callback=buffers.append).dump(value)
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=directory) as file:
        spans = []
        # Empty `buffers`, which the classes above reference until the next garbage collection.
        while buffers:
            start = file.tell()
            spans.append(slice(start, start + file.write(buffers.pop(0))))
            file.write(bytes(_ALIGNMENT_BYTES - file.tell() % _ALIGNMENT_BYTES))
        if not spans:
            return value
        file.flush()
        view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY, **_MAP_OPTIONS))
    stream.seek(0)
    return cast(Value, Unpickler(stream, buffers=[view[span] for span in spans]).load())
