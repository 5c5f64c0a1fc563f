"""How and why the transfer fails: its confusion matrices, and the ratio of frequencies."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.formatting import SYNTHETIC_GREP_CAVEAT
from ccsn_eos_kedro.experiments.paper import summaries
from ccsn_eos_kedro.experiments.paper.scenarios import NORMALISED_TRANSFER, TRANSFER
from ccsn_eos_kedro.reporting.accuracy import describe_averaged_models, format_with_interval
from ccsn_eos_kedro.reporting.cells import join_with_and
from ccsn_eos_kedro.reporting.confusion import plot_model_matrices
from ccsn_eos_kedro.reporting.figures import Plot
from ccsn_eos_kedro.reporting.palette import sort_eos
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Source

RATIO_TITLE = "Ratio of frequencies"
MATRIX_TITLES = {
    TRANSFER: "Confusion matrices of GREP→GR",
    NORMALISED_TRANSFER: "Confusion matrices of GREP*→GR*",
}

_MATRIX_SUBJECTS = {
    TRANSFER: "Trained on GREP and tested on GR",
    NORMALISED_TRANSFER: "Trained on GREP and tested on GR with time normalised by the true f_peak",
}
_ROTATION_SYMBOLS = {"t_over_w": "T/|W|", "delta_h_cm": "D·Δh"}


def plot_transfer_matrices(confusion: Table, labels: Mapping[str, str]) -> list[Plot]:
    """Plot the models' matrices, with one figure for each scenario of `MATRIX_TITLES`."""
    return [
        plot_model_matrices(title, _MATRIX_SUBJECTS[scenario], confusion, scenario, labels)
        for scenario, title in MATRIX_TITLES.items()
    ]


def describe_confusion(counts: pd.DataFrame, models: Mapping[str, Model]) -> str:
    """Name the EOS that the averaged models overpredict most in GREP→GR."""
    is_included = counts["model"].isin(summaries.select_averaged_models(models))
    eos, predicted_percentage, true_percentage = summaries.find_most_overpredicted_eos(
        counts[is_included & (counts["scenario"] == TRANSFER)]
    )
    subject, title = describe_averaged_models(models), MATRIX_TITLES[TRANSFER]
    if round(predicted_percentage) == round(true_percentage):
        return f"Trained on GREP, {subject} favour no EOS for GR waveforms ({title})."
    return (
        f"Trained on GREP, {subject} assign {predicted_percentage:.0f}% of the GR waveforms to "
        f"{eos}, whose true share is {true_percentage:.0f}% ({title})."
    )


def build_frequency_ratio_table(
    ratios: pd.DataFrame, assumed_ratio: float, rotation_column: str, source: Source
) -> Table:
    """Tabulate `measure_frequency_ratios` beside the ratio that the slower clock assumes."""
    ratios = ratios.set_index("eos").loc[sort_eos(ratios["eos"])].reset_index()
    data = ratios[["eos", "ratio", "low", "high"]]
    display = {
        "EOS": ratios["eos"],
        "Measured": [
            format_with_interval(row.ratio, row.low, row.high, decimals=3)
            for row in data.itertuples()
        ],
        "Assumed": f"{assumed_ratio:g}",
        "GR f_peak (Hz)": ratios["gr_f_peak_hz"].map("{:.0f}".format),
        "Pairs": ratios["pair_count"],
    }
    star_pair_count, pair_count = ratios[["star_pair_count", "pair_count"]].sum()
    pairing = f"each other's nearest in {_ROTATION_SYMBOLS[rotation_column]}"
    if star_pair_count == pair_count:
        pairing = "of one star"
    elif star_pair_count:
        pairing = f"of one star in {star_pair_count} of the {pair_count} pairs, and else {pairing}"
    caption = (
        "GREP's f_peak over GR's, as the median over pairs of runs with its 95% interval, "
        f"beside the ratio that the slower clock assumes. The two runs are {pairing}. "
        f"{SYNTHETIC_GREP_CAVEAT * source.synthetic}"
    )
    unbounded_eos = list(ratios["eos"][ratios["low"].isna()])
    note = f"Too few runs pair up to give an interval for {join_with_and(unbounded_eos)}."
    notes = (note,) if unbounded_eos else ()
    return Table(RATIO_TITLE, caption.strip(), source, data, pd.DataFrame(display), notes=notes)


def describe_frequency_ratios(ratios: pd.DataFrame, assumed_ratio: float) -> Iterator[str]:
    """Compare the ratios with the spread of f_peak between the EOS, and with `assumed_ratio`."""
    span = " to ".join(
        dict.fromkeys(f"{ratio:.2f}" for ratio in ratios["ratio"].agg(["min", "max"]))
    )
    eos_ratio = ratios["gr_f_peak_hz"].max() / ratios["gr_f_peak_hz"].min()
    text = (
        f"GREP's f_peak is {span} times GR's. Within GR, the highest median f_peak of an EOS is "
        f"{eos_ratio:.2f} times the lowest"
    )
    if ratios["low"].min(skipna=False) > eos_ratio:
        text += ", so the change of gravity moves f_peak further than any change of EOS"
    yield f"{text} ({RATIO_TITLE})."

    intervals = ratios.dropna(subset="low")
    if intervals.empty:
        return
    excludes_assumed = (intervals["low"] > assumed_ratio) | (intervals["high"] < assumed_ratio)
    text = f"The slower clock assumes a ratio of {assumed_ratio:g}, which lies"
    if excludes_assumed.any():
        yield (
            f"{text} outside the 95% interval for "
            f"{join_with_and(sort_eos(intervals['eos'][excludes_assumed]))}. The mean over the EOS "
            f"is {ratios['ratio'].mean():.3f}; grep_correction.map.frequency_ratio sets the "
            f"assumed one ({RATIO_TITLE})."
        )
    else:
        yield f"{text} inside every 95% interval ({RATIO_TITLE})."
