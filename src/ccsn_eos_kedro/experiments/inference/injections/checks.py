"""The rate of each verdict, for injections of the catalogue's waveforms and of other signals."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ccsn_eos_kedro.compute.versions import compute_fingerprint
from ccsn_eos_kedro.detector.curves import NoiseCurve
from ccsn_eos_kedro.detector.examples import sine_gaussian
from ccsn_eos_kedro.detector.injections import GPS_S
from ccsn_eos_kedro.detector.network import NO_SITE, Network
from ccsn_eos_kedro.detector.signals import shift_to_bounce
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.event_data import Alert, EventData
from ccsn_eos_kedro.experiments.inference.fit import PortableAnalysis
from ccsn_eos_kedro.experiments.inference.injections.emission import Emission, simulate_supernova
from ccsn_eos_kedro.experiments.inference.injections.recovery import Injection
from ccsn_eos_kedro.experiments.inference.model_selection.comparison import (
    ModelComparison,
    ModelSelector,
)
from ccsn_eos_kedro.experiments.inference.model_selection.verdicts import VERDICTS
from ccsn_eos_kedro.experiments.inference.options import Search
from ccsn_eos_kedro.experiments.inference.reference_curves import select_reference_curve
from ccsn_eos_kedro.experiments.inference.search.off_source import OffSourceData
from ccsn_eos_kedro.experiments.metrics import accuracies
from ccsn_eos_kedro.io.hashing import compute_digest
from ccsn_eos_kedro.waveforms.catalogue import GREP, Catalogue, Record

HELD_OUT, EXCLUDED_EOS, GLITCH, NOISE = "held-out waveform", "left-out EOS", "glitch", "noise alone"
CONVECTION = "convection"
_KINDS = (HELD_OUT, GREP, EXCLUDED_EOS, CONVECTION, GLITCH, NOISE)
#: Sine-Gaussians are drawn log-uniformly from these ranges.
GLITCH_FREQUENCY_RANGE_HZ, GLITCH_QUALITY_RANGE = (100, 1500), (2, 20)

#: Each injection's ``kind, snr, verdict, eos, predicted``, and its estimates with the true values.
type TrialTables = tuple[pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class CheckConditions:
    """The Gaussian noise and the precision of the alert, which similar events have in common.

    Attributes
    ----------
    curve, noise_levels
        The shape of every detector's ASD, and each site's factor on it.
    time_error_s, sky_error_deg
        The errors of the alert. The second is None if the position is unknown.
    """

    curve: NoiseCurve
    noise_levels: Mapping[str, float]
    time_error_s: float
    sky_error_deg: float | None

    @classmethod
    def from_curve(cls, curve: NoiseCurve, time_error_s: float) -> Self:
        """Describe one detector with no site."""
        return cls(curve, {NO_SITE: 1}, time_error_s, None)

    @classmethod
    def from_event_data(cls, event_data: EventData, band_hz: tuple[float, float]) -> Self:
        """Take the event's reference curve, and round its detectors' levels to powers of 2."""
        network, alert = event_data.network, event_data.alert
        curve = select_reference_curve(network.curve, band_hz)
        gains = np.array([item.gain(curve.frequency_hz) for item in network.curves.values()])
        sensitivities = np.linalg.norm(gains, axis=1)
        levels = 2 ** np.rint(np.log2(sensitivities.max() / sensitivities))
        noise_levels = dict(sorted(zip(network.curves, levels.tolist(), strict=True)))
        sky_error_deg = None if alert.ra_deg is None else float(alert.sky_error_deg)
        return cls(curve, noise_levels, float(alert.time_error_s), sky_error_deg)

    def build_network(self) -> Network:
        """Return the detectors, with no strain."""
        levels, curve = self.noise_levels.items(), self.curve
        return Network(
            curve.name, {site: replace(curve, asd=level * curve.asd) for site, level in levels}
        )

    def draw_alert(self, rng: np.random.Generator) -> Alert:
        """Draw an alert whose position, if it has one, is isotropic."""
        if self.sky_error_deg is None:
            return Alert(GPS_S, self.time_error_s)
        position = rng.uniform(0, 360), np.degrees(np.arcsin(rng.uniform(-1, 1)))
        return Alert(GPS_S, self.time_error_s, None, *position, self.sky_error_deg)


@dataclass(frozen=True, eq=False)
class VerdictCheck:
    """The job that analyses `injection_count` signals of one `kind`, at each of `snrs`.

    The kinds that come from the catalogue need a `test_set`. For `EXCLUDED_EOS` it holds one EOS,
    which the job removes from `analysis`.
    """

    analysis: PortableAnalysis
    kind: str
    snrs: Sequence[float]
    injection_count: int
    _: KW_ONLY
    conditions: CheckConditions
    search: Search
    seed: int
    test_set: tuple[Catalogue, Labels] | None = None

    def key(self) -> str:
        """Return the cache key: a hash of the data, the options and the seed."""
        return compute_fingerprint(self)

    def run(self) -> TrialTables:
        """Inject each signal at each SNR, and run the rule that gives an event's own verdict."""
        analysis, network = self.analysis, self.conditions.build_network()
        eos = self.test_set[1].eos.tolist() if self.test_set else []
        if self.kind == EXCLUDED_EOS:
            analysis = analysis.without_eos(eos[0])
        rng = np.random.default_rng([self.seed, int(compute_digest(self.kind, eos), 16)])
        noise = OffSourceData.from_curves(
            list(network.curves.values()), analysis.segment.band_hz, rng
        )
        (emissions, labels), rows = self._draw_signals(rng), []
        for index, emission in enumerate(emissions):
            if not index or self.conditions.sky_error_deg is not None:
                event_data = EventData.from_network(network, self.conditions.draw_alert(rng))
                selector = ModelSelector.from_event_data(analysis, event_data, noise)
            injection = Injection.draw(selector, emission, rng)
            if self.kind == GLITCH:
                injection = injection.as_glitch(index % len(injection.noise))
            rows += [
                _summarise_trial(injection.recover(snr), self.search, labels) for snr in self.snrs
            ]
        return concatenate_trials(
            [
                _tabulate_trials(
                    pd.DataFrame(rows[index :: len(self.snrs)]), self.kind, snr, labels
                )
                for index, snr in enumerate(self.snrs)
            ]
        )

    def _draw_signals(self, rng: np.random.Generator) -> tuple[list[Emission], Labels | None]:
        """Return the signals, and their labels if the EOS is to be estimated."""
        count = self.injection_count
        if self.kind == CONVECTION:
            return list(map(simulate_supernova, rng.integers(2**31, size=count))), None
        if self.test_set is None:
            return list(map(Emission.from_record, _sample_glitches(count, rng))), None
        waveforms, labels = self.test_set
        rows = np.resize(rng.permutation(len(waveforms)), count)
        # The injections get the clock error that the analysis assumes for real signals.
        clock_error = self.analysis.classifier.clock_model.error * (self.kind != GREP)
        factors = rng.lognormal(0, clock_error, count)
        records = zip(shift_to_bounce(waveforms.select(rows)), factors, strict=True)
        emissions = [
            Emission.from_record(Record(record.time_ms / factor, record.strain_cm))
            for record, factor in records
        ]
        return emissions, None if self.kind == GREP else labels.with_clock_factors(rows, factors)


def _summarise_trial(
    comparison: ModelComparison, search: Search, labels: Labels | None
) -> dict[str, object]:
    """Return the verdict and, with `labels`, the likeliest EOS and the estimates in any case."""
    verdict = comparison.apply_vetoes(search).name
    if labels is None:
        return {"verdict": verdict}
    posterior = comparison.trigger.result.posterior
    return {
        "verdict": verdict,
        "predicted": comparison.analysis.classifier.classes[posterior.probabilities.argmax()],
        "estimates": posterior.estimates[0],
    }


def _tabulate_trials(
    trials: pd.DataFrame, kind: str, snr: float, labels: Labels | None
) -> TrialTables:
    verdicts, estimates = trials[["verdict"]], pd.DataFrame()
    if labels:
        estimates = labels.compare_estimates(np.stack(trials["estimates"]), np.arange(len(trials)))
    if labels and kind == HELD_OUT:
        verdicts = verdicts.assign(eos=labels.eos, predicted=trials["predicted"])
    return verdicts.assign(kind=kind, snr=snr), estimates.assign(kind=kind, snr=snr)


def concatenate_trials(trials: Sequence[TrialTables]) -> TrialTables:
    """Concatenate the tables of several jobs or batches."""
    verdicts, estimates = (
        pd.concat(tables, ignore_index=True) for tables in zip(*trials, strict=True)
    )
    return verdicts, estimates


def select_extra_snrs(check_snrs: Sequence[float], signal_snrs: Sequence[float]) -> list[float]:
    """Return the SNRs that bring each of `signal_snrs` within a factor of √2 of a checked one.

    They are the first of `check_snrs` times a power of 2, so that similar signals share them.

    >>> select_extra_snrs([25, 50], [11, 52.1, 170, 230, float("nan")])
    [12.5, 200.0]
    """
    return sorted(
        {
            float(check_snrs[0] * 2 ** np.rint(np.log2(snr / check_snrs[0])))
            for snr in signal_snrs
            if snr > 0 and np.abs(np.log2(np.divide(check_snrs, snr))).min() > 0.5
        }
    )


def compute_verdict_rates(verdicts: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """Return the percentage of each verdict for each kind and SNR.

    Held-out waveforms also have the ``accuracy`` and each quantity's ``<name>_coverage``, whatever
    their verdict.
    """
    keys = ["kind", "snr"]
    indicators = {verdict.replace(" ", "_"): verdicts["verdict"] == verdict for verdict in VERDICTS}
    groups = (100 * pd.DataFrame(indicators)).groupby([verdicts[key] for key in keys])
    accuracy = accuracies(verdicts[verdicts["kind"] == HELD_OUT], keys).set_index(keys)
    rates = groups.mean().join(accuracy)
    for name, rows in estimates[estimates["kind"] == HELD_OUT].groupby("quantity", sort=False):
        rates[f"{name}_coverage"] = 100 * rows.groupby(keys)["covered"].mean()
    rates = rates.assign(injections=groups.size()).reset_index()
    return rates.sort_values("kind", key=lambda kinds: kinds.map(_KINDS.index), kind="stable")


def compute_excluded_eos_errors(estimates: pd.DataFrame, by_eos: pd.DataFrame) -> pd.DataFrame:
    """Return the RMS error of each property of an EOS that was excluded from training.

    `by_eos` has a row for each EOS of the catalogue. The estimate is ``better`` if its error is
    below that of the baseline, which is the mean of the other EOS.
    """
    rows = estimates[
        (estimates["kind"] == EXCLUDED_EOS) & estimates["quantity"].isin(by_eos.columns)
    ]
    baseline = (rows["quantity"].map(by_eos.sum()) - rows["true"]) / (len(by_eos) - 1)
    predictions = pd.DataFrame({"error": rows["estimate"], "error_of_mean": baseline})
    squared_errors = predictions.sub(rows["true"], axis=0) ** 2
    errors = np.sqrt(squared_errors.groupby([rows["quantity"], rows["snr"]], sort=False).mean())
    return errors.assign(better=errors["error"] < 0.999 * errors["error_of_mean"]).reset_index()


def _sample_glitches(count: int, rng: np.random.Generator) -> list[Record]:
    low, high = np.log([GLITCH_FREQUENCY_RANGE_HZ, GLITCH_QUALITY_RANGE]).T
    return [
        sine_gaussian(frequency_hz, quality, rng.uniform(0, 2 * np.pi))
        for frequency_hz, quality in np.exp(rng.uniform(low, high, (count, 2)))
    ]
