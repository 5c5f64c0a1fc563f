"""Text that answers, tables and pages share. No fit depends on it."""

#: The caveat that accompanies every result of correcting the synthetic GREP waveforms.
SYNTHETIC_GREP_CAVEAT = (
    "The synthetic GREP waveforms' error is this project's own invention, with the paper's ratio "
    "of frequencies built in, so real ones may be harder to correct."
)


def format_probability(value: float) -> str:
    """Format a probability to the two decimals that calibration supports, and never as 0 or 1.

    >>> [format_probability(value) for value in (1.0, 0.994, 0.5, 1e-9, float("nan"))]
    ['> 0.99', '> 0.99', '0.50', '< 0.01', '—']
    """
    if value > 0.99:
        return "> 0.99"
    return "< 0.01" if value < 0.01 else f"{value:.2f}".replace("nan", "—")
