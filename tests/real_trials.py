"""The cases of injection trials in real strain, with one generator for each table.

A case depends only on the seed, the network, its condition and its index, so a larger `scale` adds
cases and changes none. ``real_scores`` scores the answers. To iterate over the design cases of one
table of `TABLES`, with ``tests`` on the import path::

    data = RealData(Path("DATA"))
    for labels, identifier, event_data, truth in iter_cases(data, "bounces", DESIGN, scale=1):
        answer = identifier.identify_whitened(event_data, background=False)

Identifiers are cached in `data`, and each is fitted at its first use.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import ceil
from typing import NamedTuple
from zlib import crc32

import numpy as np
from real_data import (
    CLOCK_ERROR,
    DESIGN_MERGERS,
    HLV,
    MERGERS,
    NOISE_MERGERS,
    SEGMENT,
    RealData,
    apply_clock_error,
    key_by_site,
)
from real_simulations import DESIGN, HELD_OUT, load_emissions

from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.signals import shift_to_bounce
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.experiments.inference.event_data import Alert, EventData
from ccsn_eos_kedro.experiments.inference.injections.upper_limits import compute_hrss_and_energy

NETWORKS = (HLV, *((site,) for site in HLV))
#: Below this T/|W| before collapse, in per cent, a simulation's signal is mostly convection.
_MIN_ROTATION_PERCENT = 0.25
#: The errors of an alert's time, and the duration of a trial that needs a long background.
_ERRORS_S, _LONG_DURATION_S = (0.01, 1), 28
_LOW_PASS_HZ = 600
#: The mergers that are analysed with the identifiers of each of `NOISE_MERGERS`.
_MERGERS_BY_NOISE = {
    "GW170814": DESIGN_MERGERS,
    "GW170809": ("GW170104", "GW170809"),
    "GW190521": ("GW151012", "GW190521"),
}

_load_cached_emissions = cache(load_emissions)


class Truth(NamedTuple):
    """The content of a case.

    Attributes
    ----------
    source
        One of "noise", "glitch", "merger", "bounce" and "no bounce".
    eos, bounce_s
        The EOS of a bounce from the catalogue, and a supernova's bounce time.
    fault, faulty_sites
        One of "sign", "clock", "glitch", "level", "position" and "time", or "none", and the
        detectors that have it.
    rank_jitter
        A uniform variate that randomises a discrete rank within its step.
    """

    source: str
    eos: str | None = None
    bounce_s: float = np.nan
    fault: str = "none"
    faulty_sites: tuple[str, ...] = ()
    rank_jitter: float = np.nan


class Case(NamedTuple):
    """One alert to analyse. The `labels` name its partition, network, condition and index."""

    labels: dict
    identifier: Identifier
    event_data: EventData
    truth: Truth


class Bounce(NamedTuple):
    """A row of the catalogue, and the index of the fold that holds it out."""

    row: int
    fold_index: int


@dataclass(frozen=True)
class Sampler:
    """Draws the inputs of cases in one network's strain, from its partition of the data.

    `scale` multiplies the number of cases. Bounces come from the folds at `fold_indices`. By
    default a network has all three, and H1, L1 and V1 alone have one each, which saves two thirds
    of their fits. That assignment rotates with the `merger`.
    """

    data: RealData
    merger: str
    sites: tuple[str, ...]
    scale: float = 1
    seed: int = 0
    fold_indices: tuple[int, ...] = ()

    @property
    def partition(self):
        """`DESIGN` or `HELD_OUT`."""
        return DESIGN if self.merger in DESIGN_MERGERS else HELD_OUT

    @property
    def is_network(self):
        """Whether there are several detectors."""
        return len(self.sites) > 1

    @property
    def emissions(self):
        """The partition's supernovae with no bounce, by name."""
        return _load_cached_emissions(self.data.directory, self.partition)

    @property
    def glitches(self):
        """The partition's glitches, shape (classes, 3, samples). The first class is the blips."""
        return np.split(self.data.glitches, 2, axis=1)[self.partition == HELD_OUT]

    def list_bounces(self, min_rotation_percent=_MIN_ROTATION_PERCENT):
        """Return the held-out bounces whose ``Betai`` is at least `min_rotation_percent`."""
        rotation_percent = self.data.labels.quantities["Betai"].to_numpy()
        offset, fold_count = NOISE_MERGERS.index(self.merger), len(self.data.folds)
        site_folds = [(HLV.index(site) + offset) % fold_count for site in self.sites]
        return [
            Bounce(row, fold_index)
            for fold_index in self.fold_indices or sorted(site_folds)
            for row in self.data.folds[fold_index].test
            if rotation_percent[row] >= min_rotation_percent
        ]

    def iter_draws(self, condition, count, population=(None,)):
        """Yield ``scale * count`` tuples of an index, an element of `population` and a generator.

        The elements cycle in a random order. The string `condition` is part of the seed.
        """
        entropy = [self.seed, crc32(f"{self.merger} {self.sites} {condition}".encode())]
        order = np.random.default_rng(entropy).permutation(len(population))
        for index in range(ceil(self.scale * count)):
            rng = np.random.default_rng([*entropy, index + 1])
            yield index, population[order[index % len(order)]], rng

    def draw_noise(self, rng, error_s=0.01, duration_s=12, low_pass_hz=None):
        """Return a trial in noise alone."""
        return self.data.draw_noise_trial(
            self.merger, self.sites, rng, error_s, duration_s, low_pass_hz
        )

    def get_identifier(self, fold_index=None, low_pass_hz=None, clock=CLOCK_ERROR):
        """Return the network's cached identifier."""
        return self.data.get_identifier(self.merger, self.sites, fold_index, low_pass_hz, clock)

    def build_case(self, trial, truth, identifier=None, **labels):
        """Return the case of `trial`, by default for the identifier of the whole catalogue."""
        identifier = identifier or self.get_identifier()
        return Case(self.labels | labels, identifier, trial.build_event_data(), truth)

    def build_bounce_case(self, trial, bounce, offset_s, identifier=None, **labels):
        """Return the case of a `trial` with `bounce`, by default for its fold's identifier."""
        truth = Truth("bounce", self.data.labels.eos[bounce.row], trial.alert.bounce_s + offset_s)
        identifier = identifier or self.get_identifier(bounce.fold_index)
        waveform = self.data.waveforms.table["id"].iloc[bounce.row]
        return self.build_case(trial, truth, identifier, **labels, waveform=waveform)

    @property
    def labels(self):
        """The labels that all its cases share."""
        return {
            "partition": self.partition,
            "strain": self.merger,
            "network": "+".join(self.sites),
            "detectors": len(self.sites),
        }


def iter_noise_cases(sampler):
    """Yield alerts in noise alone."""
    for error_s, count in zip(_ERRORS_S, (10, 20), strict=True):
        for index, _, rng in sampler.iter_draws(f"noise {error_s}", count):
            trial = sampler.draw_noise(rng, error_s, _LONG_DURATION_S)
            yield sampler.build_case(trial, Truth("noise"), error_s=error_s, index=index)


def iter_level_change_cases(sampler):
    """Yield noise whose amplitude is 15 to 50% higher for 1 to 4 s, during an alert of ±1 s.

    The change is a step or a Hann bump, whose duration is its full width at half maximum. Two
    detectors have the same change.
    """
    for shape, louder_count in product(("step", "bump"), (1, 2)[: len(sampler.sites)]):
        for index, _, rng in sampler.iter_draws(f"level {shape} {louder_count}", 6):
            trial = sampler.draw_noise(rng, 1, _LONG_DURATION_S)
            excess, duration_s, centre_s = rng.uniform([0.15, 1, -1], [0.5, 4, 1.5])
            distance = np.abs(trial.times_s - centre_s) / duration_s
            bump = np.cos(np.pi / 2 * distance.clip(max=1)) ** 2
            gain = 1 + excess * (bump if shape == "bump" else distance < 0.5)
            detector_indices = rng.choice(len(trial.sites), louder_count, replace=False)
            for detector_index in detector_indices:
                trial = trial.with_gain(gain, detector_index)
            sites = tuple(trial.sites[detector_index] for detector_index in detector_indices)
            yield sampler.build_case(
                trial,
                Truth("noise", fault="level", faulty_sites=sites),
                shape=shape,
                louder_count=louder_count,
                index=index,
                excess=excess,
                duration_s=duration_s,
            )


def iter_glitch_cases(sampler):
    """Yield real glitches in one detector, within the alert's span."""
    glitches = list(enumerate(np.concatenate(sampler.glitches)))
    for error_s in _ERRORS_S:
        for index, (glitch_index, glitch), rng in sampler.iter_draws(
            f"glitch {error_s}", len(glitches), glitches
        ):
            trial, detector_index = (
                sampler.draw_noise(rng, error_s),
                rng.integers(len(sampler.sites)),
            )
            yield sampler.build_case(
                trial.with_glitch(glitch, detector_index, trial.draw_offset_s()),
                Truth("glitch", fault="glitch", faulty_sites=(trial.sites[detector_index],)),
                kind="glitch",
                error_s=error_s,
                index=index,
                waveform=f"glitch {glitch_index}",
            )


def iter_merger_cases(sampler):
    """Yield real mergers in their own strain, with no position, in the sites that recorded them."""
    for name, error_s in product(_MERGERS_BY_NOISE[sampler.merger], _ERRORS_S):
        strains = sampler.data.load_strain(name)
        if not (sites := [site for site in sampler.sites if site in strains]):
            continue
        strains = key_by_site(sites, [strains[site] for site in sites])
        for index, _, rng in sampler.iter_draws(f"{name} {error_s}", 1):
            # A merger's time is known to about 5 ms.
            alert = Alert(MERGERS[name][0] + (error_s + 0.005) * rng.uniform(-1, 1), error_s)
            labels = {"kind": "merger", "error_s": error_s, "index": index, "waveform": name}
            event_data = EventData.from_strains(name, alert, strains)
            yield Case(
                sampler.labels | labels, sampler.get_identifier(), event_data, Truth("merger")
            )


def iter_transient_cases(sampler):
    """Yield real glitches and mergers."""
    yield from iter_glitch_cases(sampler)
    yield from iter_merger_cases(sampler)


def iter_bounce_cases(sampler):
    """Yield rotating bounces from SNR 15 to 125, unfiltered and after a declared low-pass."""
    for low_pass_hz, snr in product((None, _LOW_PASS_HZ), (15, 25, 50, 125)):
        count = 20 if (low_pass_hz, snr) == (None, 50) else 4
        yield from _iter_plain_bounce_cases(
            sampler, sampler.list_bounces(), count, snr, low_pass_hz
        )


def iter_fast_rotator_cases(sampler):
    """Yield the fastest fifth of the rotating bounces, at SNR 60 in a network."""
    rotation_percent = sampler.data.labels.quantities["Betai"]
    threshold = rotation_percent[rotation_percent >= _MIN_ROTATION_PERCENT].quantile(0.8)
    if sampler.is_network:
        yield from _iter_plain_bounce_cases(sampler, sampler.list_bounces(threshold), 18, 60)


def _iter_plain_bounce_cases(sampler, bounces, count, snr, low_pass_hz=None):
    for index, bounce, rng in sampler.iter_draws(f"bounce {snr} {low_pass_hz}", count, bounces):
        trial = sampler.draw_noise(rng, low_pass_hz=low_pass_hz)
        offset_s = trial.draw_offset_s()
        yield sampler.build_bounce_case(
            trial.inject(trial.draw_signals(sampler.data.bounces[bounce.row], offset_s), snr),
            bounce,
            offset_s,
            sampler.get_identifier(bounce.fold_index, low_pass_hz),
            low_passed=bool(low_pass_hz),
            snr=snr,
            index=index,
        )


def iter_rotator_cases(sampler):
    """Yield rotating bounces with later emission, miscalibration or an imprecise alert."""
    emissions = list(sampler.emissions.values())
    for index, bounce, rng in sampler.iter_draws("rotator", 4, sampler.list_bounces()):
        trial, emission = sampler.draw_noise(rng), sampler.data.bounces[bounce.row]
        offset_s = trial.draw_offset_s()
        signals = trial.draw_signals(emission, offset_s)
        late_signals = trial.draw_signals(rng.choice(emissions), offset_s)
        late_snr = 50 * np.linalg.norm(late_signals) / np.linalg.norm(signals)
        trials = {
            "SNR 50, with later emission": trial.inject(signals, 50).inject(late_signals, late_snr),
            "SNR 50, miscalibrated": trial.inject(trial.apply_calibration_errors(signals), 50),
            "SNR 200, miscalibrated": trial.inject(trial.apply_calibration_errors(signals), 200),
        }
        if sampler.is_network:
            no_position = trial.with_alert(ra_deg=None, dec_deg=None)
            trials["SNR 50, no position"] = no_position.inject(signals, 50)
        for name, case_trial in trials.items():
            yield sampler.build_bounce_case(case_trial, bounce, offset_s, case=name, index=index)
        trial = sampler.draw_noise(rng, 1)
        offset_s = trial.draw_offset_s()
        trial = trial.inject(trial.draw_signals(emission, offset_s), 20)
        yield sampler.build_bounce_case(
            trial, bounce, offset_s, case="SNR 20, time to 1 s", index=index
        )


def iter_no_bounce_cases(sampler):
    """Yield supernovae with no bounce, whose time is within `within_s` of an alert of ±10 ms."""
    emissions = list(sampler.emissions.items())
    conditions = [(25, 0.01, 20), *((snr, 0.05, 3) for snr in (12, 25, 60, 150, 500))]
    for snr, within_s, count in conditions:
        for index, (name, emission), rng in sampler.iter_draws(
            f"no bounce {snr} {within_s}", count, emissions
        ):
            trial, offset_s = sampler.draw_noise(rng), within_s * rng.uniform(-1, 1)
            yield sampler.build_case(
                trial.inject(trial.draw_signals(emission, offset_s), snr),
                Truth("no bounce", bounce_s=trial.alert.bounce_s + offset_s),
                within_s=within_s,
                snr=snr,
                index=index,
                waveform=name,
            )


def iter_fault_cases(sampler):
    """Yield a loud bounce in a network, with a fault in H1 or L1 or with an incorrect alert."""
    if not sampler.is_network:
        return
    for index, bounce, rng in sampler.iter_draws("fault", 10, sampler.list_bounces()):
        trial, detector_index = sampler.draw_noise(rng), rng.integers(2)
        signals, alert = trial.draw_signals(sampler.data.bounces[bounce.row], 0), trial.alert
        flipped, delayed = list(signals), list(signals)
        flipped[detector_index] = -signals[detector_index]
        delayed[detector_index] = np.roll(signals[detector_index], rng.integers(4, 80))
        with_blip = trial.with_glitch(
            rng.choice(sampler.glitches[0]), detector_index, rng.uniform(-0.02, 0.02)
        )
        nominal, sites = trial.inject(signals, 200), (trial.sites[detector_index],)
        trials = {
            "none": (nominal, ()),
            "sign": (trial.inject(flipped, 200), sites),
            "clock": (trial.inject(delayed, 200), sites),
            "glitch": (with_blip.inject(signals, 50), sites),
            "position": (nominal.with_alert(ra_deg=(alert.ra_deg + 60) % 360), ()),
            "time": (nominal.with_alert(bounce_s=alert.bounce_s + rng.choice([-0.08, 0.08])), ()),
        }
        for fault, (case_trial, faulty_sites) in trials.items():
            offset_s = alert.bounce_s - case_trial.alert.bounce_s
            case = sampler.build_bounce_case(case_trial, bounce, offset_s, fault=fault, index=index)
            yield case._replace(truth=case.truth._replace(fault=fault, faulty_sites=faulty_sites))


def iter_false_alarm_cases(sampler):
    """Yield noise with three real glitches in each detector, on-source and off-source alike."""
    glitches = np.concatenate(sampler.glitches)
    for error_s in _ERRORS_S:
        for index, _, rng in sampler.iter_draws(f"false alarm {error_s}", 3):
            trial = sampler.draw_noise(rng, error_s, _LONG_DURATION_S)
            for detector_index in np.repeat(range(len(trial.sites)), 3):
                offset_s = rng.choice(trial.times_s)
                trial = trial.with_glitch(rng.choice(glitches), detector_index, offset_s)
            truth = Truth("noise", rank_jitter=rng.random())
            yield sampler.build_case(trial, truth, error_s=error_s, index=index)


def iter_significance_cases(sampler):
    """Yield a bounce and a supernova with none, at SNR 50 in 1,024 s of Gaussian noise, with ±1 s.

    The position and polarisation are redrawn until each of the three detectors has an SNR of 10.
    """
    if not sampler.is_network:
        return
    for index, bounce, rng in sampler.iter_draws("loud bounce", 1, sampler.list_bounces()):
        trial, offset_s = _draw_high_snr_trial(sampler, sampler.data.bounces[bounce.row], rng)
        yield sampler.build_bounce_case(trial, bounce, offset_s, kind="bounce", index=index)
    emissions = list(sampler.emissions.items())
    for index, (name, emission), rng in sampler.iter_draws("loud no bounce", 1, emissions):
        trial, offset_s = _draw_high_snr_trial(sampler, emission, rng)
        truth = Truth("no bounce", bounce_s=trial.alert.bounce_s + offset_s)
        yield sampler.build_case(trial, truth, kind="no bounce", index=index, waveform=name)


def _draw_high_snr_trial(sampler, emission, rng, snr=50, min_detector_snr=10, duration_s=1024):
    while True:
        trial = sampler.draw_noise(rng, 1)
        offset_s = trial.draw_offset_s()
        signals = np.array(trial.draw_signals(emission, offset_s))
        snrs = snr * np.linalg.norm(signals, axis=1) / np.linalg.norm(signals)
        if snrs.min() >= min_detector_snr:
            padding = (duration_s * RATE_HZ - signals.shape[1]) // 2
            signals = np.pad(signals, [(0, 0), (padding, padding)])
            return trial.with_gaussian_noise(duration_s).inject(signals, snr), offset_s


def iter_clock_error_cases(sampler, snrs=(50, 500), analyses=("default", "perfect")):
    """Yield every bounce with a clock error, for identifiers that allow for one and that do not."""
    bounces, clocks = sampler.list_bounces(0), {"default": CLOCK_ERROR, "perfect": 0}
    for snr, error in product(snrs, (0, -0.04, 0.04)):
        for index, bounce, rng in sampler.iter_draws(f"clock {snr} {error}", 104, bounces):
            trial = sampler.draw_noise(rng)
            offset_s = trial.draw_offset_s()
            emission = apply_clock_error(sampler.data.bounces[bounce.row], error)
            trial = trial.inject(trial.draw_signals(emission, offset_s), snr)
            for analysis in analyses:
                identifier = sampler.get_identifier(bounce.fold_index, clock=clocks[analysis])
                labels = {"analysis": analysis, "snr": snr, "error": error, "index": index}
                yield sampler.build_bounce_case(trial, bounce, offset_s, identifier, **labels)


def iter_upper_limit_cases(sampler):
    """Yield complete simulations at the upper limits of an alert in noise.

    Unlike all other cases, their amplitudes depend on an answer: that which states the limits.
    """
    data = sampler.data
    hrss, energy_msun = compute_hrss_and_energy(shift_to_bounce(data.waveforms), SEGMENT)
    for error_s in _ERRORS_S:
        alert, limits = _draw_upper_limits(sampler, error_s)
        factors = {"hrss": limits["hrss"] / hrss}
        if sampler.is_network:  # A detector with no site has no distance.
            delta_h_cm = data.waveforms.table["delta_h_cm"].to_numpy()
            factors["delta_h_cm"] = limits["delta_h_cm"] / delta_h_cm / alert.distance_kpc
            factors["energy_msun"] = (
                np.sqrt(limits["energy_msun"] / energy_msun) / alert.distance_kpc
            )
        for quantity, factor in factors.items():
            for index, row, rng in sampler.iter_draws(
                f"limit {quantity} {error_s}", 50, range(len(factor))
            ):
                trial = replace(sampler.draw_noise(rng, error_s), alert=alert)
                signals = trial.draw_signals(data.bounces[row])
                projection = 1 if quantity == "hrss" else 1 - rng.uniform(-1, 1) ** 2
                if not sampler.is_network:
                    sky = Sky.from_localisation(["L1"], alert.bounce_s).draw_positions(1, rng)
                    projection = sky.draw_antenna_patterns(rng).item()
                trial = trial.inject(signals, np.linalg.norm(signals) * factor[row] * projection)
                labels = {"quantity": quantity, "error_s": error_s, "index": index}
                yield sampler.build_case(trial, Truth("bounce"), **labels)


def _draw_upper_limits(sampler, error_s, attempt_count=10):
    """Return the alert and the limits of the first trial in noise whose answer has limits."""
    for *_, rng in replace(sampler, scale=1).iter_draws(f"limits {error_s}", attempt_count):
        trial = sampler.draw_noise(rng, error_s, _LONG_DURATION_S).with_alert(distance_kpc=10)
        if limits := sampler.get_identifier().identify_whitened(trial.build_event_data()).limits:
            return trial.alert, limits
    raise RuntimeError(f"None of {attempt_count} alerts in noise has limits: {sampler.labels}.")


class Table(NamedTuple):
    """A generator of a `Sampler`'s cases, and whether their analysis needs a background."""

    iter_cases: Callable
    background: bool = False


TABLES = {
    "noise_alone": Table(iter_noise_cases),
    "level_changes": Table(iter_level_change_cases),
    "glitches": Table(iter_transient_cases),
    "bounces": Table(iter_bounce_cases),
    "fast_rotators": Table(iter_fast_rotator_cases),
    "rotators": Table(iter_rotator_cases),
    "without_bounce": Table(iter_no_bounce_cases),
    "faults": Table(iter_fault_cases),
    "false_alarms": Table(iter_false_alarm_cases, background=True),
    "significance": Table(iter_significance_cases, background=True),
    "clock_errors": Table(iter_clock_error_cases),
    "at_the_limits": Table(iter_upper_limit_cases),
}


def list_networks(partition):
    """Return the merger and the sites of each network's strain in `partition`."""
    mergers = [name for name in NOISE_MERGERS if (name in DESIGN_MERGERS) == (partition == DESIGN)]
    return list(product(mergers, NETWORKS))


def iter_cases(data, table, partition, scale=1, seed=0):
    """Yield the cases of `table` in every network of `partition`, `DESIGN` or `HELD_OUT`."""
    for merger, sites in list_networks(partition):
        yield from TABLES[table].iter_cases(Sampler(data, merger, sites, scale, seed))
