"""Plain or gzipped text files, read in blocks of complete lines."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.io.paths import File, open_binary
from ccsn_eos_kedro.readers import limits

#: The first block is short, because header detection splits it into lines.
_FIRST_BLOCK_CHARACTERS = 2**19
#: The exceptions that decompression raises for a truncated or corrupt file.
DECOMPRESSION_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


def read_text_blocks(path: File, max_bytes: int) -> Iterator[str]:
    """Yield the UTF-8 text of `path` in blocks of complete lines. A ``.gz`` file is decompressed.

    The decompressed size is extrapolated from the bytes read so far, so a file above `max_bytes` is
    rejected without decompressing all of it.
    """
    with open_binary(path) as raw_stream:
        stream = (
            gzip.GzipFile(fileobj=raw_stream) if path.name.lower().endswith(".gz") else raw_stream
        )
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        file_bytes, block_length = (
            path.stat().st_size,
            min(limits.BLOCK_CHARACTERS, _FIRST_BLOCK_CHARACTERS),
        )
        try:
            while block := text.read(block_length):
                if file_bytes * stream.tell() > max_bytes * raw_stream.tell():
                    limit = f"{max_bytes / 1e9:g} GB"
                    raise InputError(f"{path} holds more than the limit of {limit} of text.")
                line_tail = text.readline(limits.MAX_LINE_CHARACTERS)
                if len(line_tail) == limits.MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line longer than {len(line_tail):,} characters."
                    )
                yield block + line_tail
                block_length = limits.BLOCK_CHARACTERS
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as text in UTF-8.") from error
        except DECOMPRESSION_ERRORS as error:
            raise InputError(f"{path} is cut off, damaged or not gzipped: {error}.") from error
