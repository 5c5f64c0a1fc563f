"""Size limits of input files. The paper's catalogue has 864 waveforms, in 168 MB when wide."""

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import MAX_WAVEFORMS

#: The decompressed size of an archive or a table of waveforms, which are read in blocks.
MAX_STREAMED_BYTES = 32 * 10**9
#: The decompressed size of any other text file.
MAX_IN_MEMORY_BYTES = 10**9
MAX_LINE_CHARACTERS = 4 * 10**6
BLOCK_CHARACTERS = 2**23
MAX_ARCHIVE_ENTRIES = 3 * MAX_WAVEFORMS
MAX_SAMPLES = 200 * 10**6


def check_size(path: object, *, waveform_count: int = 0, sample_count: int = 0) -> None:
    """Raise if `waveform_count` exceeds `MAX_WAVEFORMS` or `sample_count` exceeds `MAX_SAMPLES`."""
    if waveform_count > MAX_WAVEFORMS:
        raise InputError(f"{path} has more than the limit of {MAX_WAVEFORMS:,} waveforms.")
    if sample_count > MAX_SAMPLES:
        raise InputError(
            f"{path} has more than the limit of {MAX_SAMPLES:,} samples. "
            "Where the bounce is at t = 0, narrow keep_ms."
        )
