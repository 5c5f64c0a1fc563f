"""Real waveforms, strain and glitches, for trials of the inference in tests and benchmarks."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.signal import butter, hilbert, sosfiltfilt
from scipy.signal.windows import tukey

from ccsn_eos_kedro.datasets import WaveformFolderDataset
from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.detector.conditioning.data_quality import find_runs
from ccsn_eos_kedro.detector.conditioning.noise_level import estimate_level
from ccsn_eos_kedro.detector.network import NO_SITE, Network
from ccsn_eos_kedro.detector.segments import RATE_HZ
from ccsn_eos_kedro.detector.sky import Sky
from ccsn_eos_kedro.experiments.groups import ensure_groups
from ccsn_eos_kedro.experiments.inference import Identifier
from ccsn_eos_kedro.experiments.inference.eos.labels import Labels
from ccsn_eos_kedro.experiments.inference.event_data import Alert, EventData
from ccsn_eos_kedro.experiments.inference.injections.emission import (
    Emission,
    add_whitened_signals,
    compute_network_snr,
)
from ccsn_eos_kedro.experiments.splits import make_reference_splits, make_splits
from ccsn_eos_kedro.pipelines.data_engineering.parameters import DataEngineering
from ccsn_eos_kedro.pipelines.detector_noise.parameters import DetectorNoise
from ccsn_eos_kedro.pipelines.inference.parameters import Inference
from ccsn_eos_kedro.readers.strain import read_strain
from ccsn_eos_kedro.waveforms.screening import prepare

DEFAULTS = default_parameters()
DATA_OPTIONS, SEARCH_OPTIONS = (
    DataEngineering(**DEFAULTS["data_engineering"]),
    Inference(**DEFAULTS["inference"]),
)
FORECAST_OPTIONS = DetectorNoise(**DEFAULTS["detector_noise"])
SEGMENT = SEARCH_OPTIONS.build_segment(DATA_OPTIONS.window_ms)

#: Each merger's GPS time, and the pattern of its files.
MERGERS = {
    "GW150914": (1126259462.42, "strain/*-1126259446-32.hdf5"),
    "GW151012": (1128678900.44, "strain/*-1128678884-32.hdf5"),
    "GW151226": (1135136350.65, "strain/*-1135136334-32.hdf5"),
    "GW170104": (1167559936.60, "strain/*-1167559920-32.hdf5"),
    "GW170809": (1186302519.75, "strain/*-1186302504-32.hdf5"),
    "GW170814": (1186741861.53, "strain/*-1186741846-32.hdf5"),
    "GW190521": (1242442967.45, "other_formats/*_data_32s.hdf5"),
}
#: The method was designed with this strain, and with the first three glitches of each class.
DESIGN_MERGERS = ("GW150914", "GW151226", "GW170814")
#: Signals are injected into the strain around these mergers, which all three detectors recorded.
NOISE_MERGERS = ("GW170814", "GW170809", "GW190521")
HLV = ("H1", "L1", "V1")
CLOCK_ERROR = DEFAULTS["simulation_error"]["clock"]
#: The length of a cross-fade between two independent spans of noise.
_FADE_SAMPLES = RATE_HZ // 8
#: The analyses that this process has fitted.
_ANALYSES = {}


def load_dimmelmeier(directory):
    """Read the waveforms of Dimmelmeier et al. 2008, with their index."""
    return WaveformFolderDataset(
        path=str(directory / "dimmelmeier2008"),
        index="Dimmel08_params.csv",
        columns={"id": "Name", "eos": "EOS"},
        time_unit="ms",
        distance_kpc=10,
        bounce_at_zero=False,
    ).load()


class CachingIdentifier(Identifier):
    """An `Identifier` that caches its refits, such as for a network with one detector excluded."""

    def fit_analysis(self, clock, max_injections=np.inf):
        """Return the analysis, which is fitted once for each training set, curve and clock."""
        key = tuple(self.waveforms.table["id"]), self.curve.asd.tobytes(), clock, max_injections
        if key not in _ANALYSES:
            _ANALYSES[key] = super().fit_analysis(clock, max_injections)
        return _ANALYSES[key]


class RealData:
    """The waveforms, strain and glitches in a directory."""

    def __init__(self, directory):
        self.directory = directory
        raw = load_dimmelmeier(directory)
        self.waveforms = ensure_groups(prepare(raw, DATA_OPTIONS).used(), DATA_OPTIONS.window_ms)
        table, records = self.waveforms.table, dict(zip(raw.table["id"], raw.records, strict=True))
        #: Each run's full record, which is longer than the analysis's training window.
        self.bounces = [
            Emission(
                records[name].time_ms - bounce_ms,
                records[name].strain_cm,
                0 * records[name].strain_cm,
            )
            for name, bounce_ms in zip(table["id"], table["bounce_ms"], strict=True)
        ]
        self.labels = Labels.from_catalogue(self.waveforms, ["Betai", "f_peak_hz"])
        self.folds = make_reference_splits(table, make_splits(table, 1, 0, 0.2, 0.2), "Mprog", "")
        self._strain_cache, self._identifier_cache = {}, {}

    def load_strain(self, merger, low_pass_hz=None):
        """Return each site's whitened strain around a merger, after any declared low-pass."""
        key = merger, low_pass_hz
        if key not in self._strain_cache:
            files = sorted((self.directory / "detectors").glob(MERGERS[merger][1]))
            strains = map(read_strain, files)
            if low_pass_hz:
                strains = (_apply_low_pass(strain, low_pass_hz) for strain in strains)
            self._strain_cache[key] = {
                re.search("[HLV]1", strain.name)[0]: strain.whitened(SEARCH_OPTIONS.band_hz)
                for strain in strains
            }
        return self._strain_cache[key]

    @cached_property
    def glitches(self):
        """The whitened glitches, shape (classes, 6, samples), with each in the middle of 2 s."""
        whitened = np.load(self.directory / "detectors" / "glitches.npz")["whitened"]
        in_band = SEGMENT.is_in_band(np.fft.rfftfreq(whitened.shape[1], 1 / RATE_HZ))
        return np.fft.irfft(np.fft.rfft(whitened) * in_band).reshape(5, 6, -1)

    def build_network(self, merger, sites, low_pass_hz=None):
        """Return the network of `sites`, with their strain around a merger."""
        strains = [self.load_strain(merger, low_pass_hz)[site] for site in sites]
        name = f"{merger} {'+'.join(sites)}"
        return Network.from_strains(name, key_by_site(sites, strains), MERGERS[merger][0])

    def get_identifier(self, merger, sites, fold_index=None, low_pass_hz=None, clock=CLOCK_ERROR):
        """Return the cached `Identifier` of a network, which is fitted at its first use.

        It is trained on the training rows of ``folds[fold_index]``, or with None on all rows.
        """
        key = merger, sites, fold_index, low_pass_hz, clock
        if key not in self._identifier_cache:
            waveforms = self.waveforms
            if fold_index is not None:
                waveforms = waveforms.select(self.folds[fold_index].train)
            labels = Labels.from_catalogue(waveforms, ["Betai"])
            curve = self.build_network(merger, sites, low_pass_hz).curve
            self._identifier_cache[key] = CachingIdentifier(
                waveforms, labels, curve, DATA_OPTIONS.window_ms, SEARCH_OPTIONS, 0, clock
            )
        return self._identifier_cache[key]

    def draw_noise_trial(self, merger, sites, rng, error_s=0.01, duration_s=12, low_pass_hz=None):
        """Return a trial in noise alone, with an alert at its centre and a random position.

        Each detector's strain excludes the merger, and gets a random time slide.
        """
        merger_s, strains = MERGERS[merger][0], []
        for site in sites:
            strain = self.load_strain(merger, low_pass_hz)[site]
            times_s = strain.start_s + np.arange(len(strain.values)) / RATE_HZ
            is_noise = strain.usable & (np.abs(times_s - merger_s + 0.5) > 1)
            values = join_periodically([strain.values[slice(*run)] for run in find_runs(is_noise)])
            if len(values) < duration_s * RATE_HZ:
                raise ValueError(
                    f"duration_s={duration_s} exceeds the {len(values) / RATE_HZ:.1f} s of noise "
                    f"in {strain.name}."
                )
            values = np.roll(values, rng.integers(len(values)))[: duration_s * RATE_HZ]
            strains.append(_centre_values(strain, values, round(merger_s)))
        position = rng.uniform(0, 360), np.degrees(np.arcsin(rng.uniform(-1, 1)))
        alert = Alert(round(merger_s), error_s, None, *(position if len(sites) > 1 else ()))
        return Trial(sites, strains, alert, rng)


@dataclass(frozen=True)
class Trial:
    """Whitened strain, and its alert."""

    sites: tuple
    strain: list
    alert: Alert
    rng: np.random.Generator

    def draw_offset_s(self):
        """Draw the true bounce time, relative to the alert's and within its error."""
        return self.alert.time_error_s * self.rng.uniform(-1, 1)

    def draw_signals(self, emission, offset_s=None):
        """Return each detector's signal from 1 kpc, at a random polarisation and time."""
        alert = self.alert
        offset_s = self.draw_offset_s() if offset_s is None else offset_s
        is_network = len(self.sites) > 1
        sky = alert.build_sky_prior(self.sites) if is_network else Sky.make_overhead()
        angle = self.rng.uniform(0, np.pi) * (is_network or emission.cross_cm.any())
        return emission.whiten(self.strain, sky, alert.bounce_s + offset_s, angle)

    def inject(self, signals, snr):
        """Add signals, scaled to a network SNR."""
        return replace(
            self,
            strain=add_whitened_signals(self.strain, signals, snr / compute_network_snr(signals)),
        )

    def apply_calibration_errors(self, signals):
        """Apply to each detector's signal a calibration error of 5% and of 3°, of either sign."""
        gains, phases = self.rng.choice([-1, 1], (2, len(signals))) * [[0.05], [np.radians(3)]]
        factors = (1 + gains) * np.exp(1j * phases)
        return [
            (hilbert(signal) * factor).real for signal, factor in zip(signals, factors, strict=True)
        ]

    def with_glitch(self, glitch, detector_index, offset_s=0.0):
        """Cross-fade one detector's strain into the central 1 s of `glitch`, noise included.

        The strain is taken to be periodic, so that every `offset_s` is equivalent.
        """
        strain, length = self.strain[detector_index], RATE_HZ + 2 * _FADE_SAMPLES
        centre = round((self.alert.bounce_s + offset_s - strain.start_s) * RATE_HZ)
        offsets, power = np.arange(length) - length // 2, tukey(length, 2 * _FADE_SAMPLES / length)
        values, indices = strain.values.copy(), (centre + offsets) % len(strain.values)
        values[indices] = _mix_noise(values[indices], glitch[len(glitch) // 2 + offsets], power)
        return self._with_values(detector_index, values)

    def with_gain(self, gain, detector_index):
        """Multiply one detector's strain by `gain`, which has a value for each of `times_s`."""
        return self._with_values(detector_index, self.strain[detector_index].values * gain)

    def with_gaussian_noise(self, duration_s):
        """Replace the strain with `duration_s` of Gaussian noise that has the same curves."""
        shape = len(self.sites), duration_s * RATE_HZ
        in_band = SEGMENT.is_in_band(np.fft.rfftfreq(shape[1], 1 / RATE_HZ))
        noise = np.fft.irfft(np.fft.rfft(self.rng.standard_normal(shape)) * in_band)
        pairs = zip(self.strain, noise, strict=True)
        return replace(self, strain=[_centre_values(*pair, self.alert.bounce_s) for pair in pairs])

    def with_alert(self, **alert_fields):
        """Return the trial with `alert_fields` replaced in its alert."""
        return replace(self, alert=self.alert._replace(**alert_fields))

    @property
    def times_s(self):
        """The time of each sample, relative to the alert's."""
        strain = self.strain[0]
        return strain.start_s - self.alert.bounce_s + np.arange(len(strain.values)) / RATE_HZ

    def build_event_data(self):
        """Return the `EventData`, after the last step of whitening, which injections bypass."""
        strains = [normalise_level(strain) for strain in self.strain]
        return EventData.from_strains("trial", self.alert, key_by_site(self.sites, strains))

    def _with_values(self, detector_index, values):
        strains = list(self.strain)
        strains[detector_index] = replace(strains[detector_index], values=values)
        return replace(self, strain=strains)


def normalise_level(strain):
    """Repeat the last step of whitening."""
    return strain.divide_by_level(estimate_level(strain.values, strain.usable, strain.band_hz))


def join_periodically(spans):
    """Cross-fade each of `spans` of noise into the next, and the last into the first."""
    power = np.sin(np.linspace(0, np.pi / 2, _FADE_SAMPLES)) ** 2
    spans = [span for span in spans if len(span) >= 2 * _FADE_SAMPLES]
    parts = []
    for previous, span in zip([spans[-1], *spans[:-1]], spans, strict=True):
        parts.append(_mix_noise(previous[-_FADE_SAMPLES:], span[:_FADE_SAMPLES], power))
        parts.append(span[_FADE_SAMPLES:-_FADE_SAMPLES])
    return np.concatenate(parts)


def apply_clock_error(emission, clock_error):
    """Multiply the frequencies of `emission` by ``1 + clock_error``."""
    return replace(emission, time_ms=emission.time_ms / (1 + clock_error))


def compute_percentages(rows, by):
    """Group `rows` by the columns `by`. Return each other column's per cent true, and the count."""
    groups = pd.DataFrame(rows).groupby(by, sort=False)
    return (100 * groups.mean().astype(float)).assign(trials=groups.size())


def key_by_site(sites, strains):
    """Return `strains` keyed by `sites`, or by `NO_SITE` for a single detector."""
    return dict(zip(sites if len(sites) > 1 else [NO_SITE], strains, strict=True))


def _mix_noise(first, second, power):
    """Mix independent noise at constant variance. `second` has the fraction `power` of it."""
    return np.sqrt(1 - power) * first + np.sqrt(power) * second


def _centre_values(strain, values, centre_s):
    """Return `strain` with `values`, all usable and centred on `centre_s`."""
    start_s, usable = centre_s - len(values) / RATE_HZ / 2, np.ones(len(values), bool)
    return replace(strain, values=values, usable=usable, start_s=start_s, vetoes=(), notes=())


def _apply_low_pass(strain, corner_hz):
    """Return `strain` after a zero-phase Butterworth low-pass, which it declares."""
    values = sosfiltfilt(butter(8, corner_hz, fs=strain.rate_hz, output="sos"), strain.values)
    call = f"sosfiltfilt(butter(8, {corner_hz}, fs={strain.rate_hz:g}, output='sos'), strain)"
    return replace(strain, values=values, filter=call)
