"""Splitting of long strain into overlapping chunks, each of which is whitened with its own PSD.

A PSD drifts over minutes, so one estimate cannot whiten an hour of strain. Chunks also make the
time linear in the duration, and the working memory independent of it.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ccsn_eos_kedro.detector.conditioning.data_quality import VetoSegment, find_runs
from ccsn_eos_kedro.detector.conditioning.noise_level import LevelChange
from ccsn_eos_kedro.detector.conditioning.prewhitening import RawStrain

#: The duration of a chunk. One at an end of the strain absorbs a remainder of up to half of it.
CHUNK_S = 256
#: The padding on each side of a chunk, which exceeds any filter's transient.
_PADDING_S = 10


class Chunk(NamedTuple):
    """A view of padded `strain`, and the span that it contributes, which is open at the ends."""

    strain: RawStrain
    start_s: float
    end_s: float

    def clip_spans[Span: (VetoSegment, LevelChange)](self, spans: Iterable[Span]) -> list[Span]:
        """Return the parts of `spans` from `start_s` to `end_s`."""
        return [
            span._replace(start_s=start_s, end_s=end_s)
            for span in spans
            if (start_s := max(span.start_s, self.start_s)) < (end_s := min(span.end_s, self.end_s))
        ]


def split_into_chunks(strain: RawStrain) -> list[Chunk]:
    """Return the chunks of `strain`. The first is the reference chunk, centred on the bounce.

    With no bounce, it is centred on the longest run of finite samples.
    """
    duration_s, centre_s = len(strain.values) / strain.rate_hz, _find_centre_offset_s(strain)
    offsets_s = np.arange((round(centre_s) + CHUNK_S // 2) % CHUNK_S, duration_s, CHUNK_S)
    offsets_s = offsets_s[np.minimum(offsets_s, duration_s - offsets_s) > CHUNK_S / 2]
    chunks = []
    for span_s in pairwise([-np.inf, *offsets_s.tolist(), np.inf]):
        padded_s = np.add(span_s, [-_PADDING_S, _PADDING_S]).clip(0, duration_s)
        first, end = np.round(padded_s * strain.rate_hz).astype(int).tolist()
        start_s = strain.start_s + first / strain.rate_hz
        view = replace(strain, values=strain.values[first:end], start_s=start_s)
        chunks.append(Chunk(view, strain.start_s + span_s[0], strain.start_s + span_s[1]))
    reference = chunks.pop(int(np.searchsorted(offsets_s, centre_s)))
    return [reference, *chunks]


def _find_centre_offset_s(strain: RawStrain) -> float:
    if strain.bounce_s is not None:
        return strain.bounce_s - strain.start_s
    runs = find_runs(np.isfinite(strain.values))
    return float(runs[np.diff(runs).argmax()].mean() / strain.rate_hz) if len(runs) else 0
