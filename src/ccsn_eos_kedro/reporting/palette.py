"""Colours, markers and lines that colour-blind readers and grey print tell apart.

No more than five colours can differ enough in lightness. So a panel holds at most five EOS, or
else tells them apart by their markers too.
"""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

from ccsn_eos_kedro.waveforms.catalogue import GR, GREP

BLUE, ORANGE, GREEN, RED, BLACK = COLOURS = ("#0b41a0", "#ffab2e", "#2aa888", "#cc2f1a", "#111111")
GRAVITY_LINE_STYLES = {GR: "-", GREP: "--"}
GRAVITY_MARKERS = {GR: "o", GREP: "x"}
SERIES_MARKERS = ("o", "s", "^", "D", "v", "P", "*")

_LINE_STYLES = ("-", "--", ":", "-.")
#: The hues of Abylkairov et al. 2024.
_PAPER_COLOURS = {"SFHo": BLUE, "LS220": ORANGE, "HSDD2": GREEN, "GShenFSU2.1": RED}


def sort_eos(names: Iterable[str]) -> list[str]:
    """Sort EOS as every figure does: the paper's four, then the others by name."""
    unique_names = set(map(str, names))
    return [eos for eos in _PAPER_COLOURS if eos in unique_names] + sorted(
        unique_names - set(_PAPER_COLOURS)
    )


def group_eos(names: Iterable[str]) -> list[dict[str, str]]:
    """Partition the EOS among the fewest panels, and assign each a colour within its panel.

    >>> [len(group) for group in group_eos("abcdefghijklmnopqr")]
    [5, 5, 4, 4]
    """
    remaining, groups = sort_eos(names), []
    for panel_count in range(-(-len(remaining) // len(COLOURS)), 0, -1):
        group_size = max(
            -(-len(remaining) // panel_count), sum(eos in _PAPER_COLOURS for eos in remaining)
        )
        members, remaining = remaining[:group_size], remaining[group_size:]
        reserved_colours = {_PAPER_COLOURS.get(eos) for eos in members}
        free_colours = (colour for colour in COLOURS if colour not in reserved_colours)
        groups.append({eos: _PAPER_COLOURS.get(eos) or next(free_colours) for eos in members})
    return groups


def assign_eos_colours(names: Iterable[str]) -> dict[str, str]:
    """Assign each EOS a colour. Beyond five they repeat: label each mark, or use `group_eos`."""
    return {eos: colour for group in group_eos(names) for eos, colour in group.items()}


def assign_series_styles(names: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    """Assign each series a colour, a marker and a line style, as keywords for ``plot``.

    >>> assign_series_styles(["RF", "SVM", "RF"])["SVM"]
    {'color': '#ffab2e', 'marker': 's', 'linestyle': '--'}
    """
    styles = zip(dict.fromkeys(names), cycle(COLOURS), cycle(SERIES_MARKERS), cycle(_LINE_STYLES))
    return {
        name: {"color": colour, "marker": marker, "linestyle": line_style}
        for name, colour, marker, line_style in styles
    }


def make_eos_legend(colours: Mapping[str, str]) -> dict[str, Any]:
    """Return a legend's entries for the EOS."""
    from matplotlib.patches import Patch

    return {eos: Patch(color=colour) for eos, colour in colours.items()}


def make_gravity_legend(gravities: Iterable[str], *, markers: bool) -> dict[str, Any]:
    """Return a legend's entries for the gravities' markers or lines."""
    from matplotlib.lines import Line2D

    styles: dict[str, dict[str, Any]] = {
        name: {"marker": GRAVITY_MARKERS[name], "ls": ""}
        if markers
        else {"ls": GRAVITY_LINE_STYLES[name]}
        for name in sorted(set(gravities))
    }
    # The trailing space prevents a collision with the key of an EOS of the same name.
    return {
        f"{name} ": Line2D([], [], c="0.4", fillstyle="none", **style)
        for name, style in styles.items()
    }
