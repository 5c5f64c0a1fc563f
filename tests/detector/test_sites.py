import warnings

import numpy as np
import pytest
from lal_angles import convert_to_lal_angles

from ccsn_eos_kedro.detector.curves import design_curve
from ccsn_eos_kedro.detector.examples import (
    add_signal,
    gaussian_strains,
    inject_signal,
    sine_gaussian,
)
from ccsn_eos_kedro.detector.observations import Strain
from ccsn_eos_kedro.detector.sites import (
    NEUTRINO_DETECTORS,
    SITES,
    compute_antenna_response,
    compute_neutrino_delay_s,
    normalise_neutrino_detector_name,
    parse_network,
)
from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.waveforms.catalogue import Record
from ccsn_eos_kedro.waveforms.units import CM_PER_KPC

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def bilby():
    import bilby

    return bilby


def make_interferometers(bilby):
    return bilby.gw.detector.InterferometerList(["H1", "L1", "V1", "CE"])


@pytest.mark.filterwarnings("ignore:.*dubious year")
@pytest.mark.parametrize("year", [2005.3, 2015.7, 2027.0, 2040.5, 2060.9])
def test_directions_match_astropy_over_the_sky(year):
    from astropy import units
    from astropy.coordinates import ITRS, SkyCoord
    from astropy.time import Time
    from astropy.utils import iers

    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 2 * np.pi, 300), np.arcsin(rng.uniform(-1, 1, 300))
    dec[:2] = np.radians([89.9, -89.9])
    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        iers.conf.set_temp("iers_degraded_accuracy", "ignore"),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*polar motion")
        time = Time(year, format="jyear", scale="tai")
        icrs = SkyCoord(ra, dec, unit="rad")
        source, displaced = (
            position.transform_to(ITRS(obstime=time)).cartesian.xyz.value.T
            for position in (icrs, icrs.directional_offset_by(0 * units.deg, 1 * units.arcmin))
        )
    north = (displaced - source) / np.linalg.norm(displaced - source, axis=1, keepdims=True)
    west = np.cross(source, north)

    f_plus, f_cross, delay_s = compute_antenna_response(list(SITES), ra, dec, time.gps)
    positions_m = np.array([site.position_m for site in SITES.values()])
    np.testing.assert_allclose(delay_s, -source @ positions_m.T / 299_792_458, atol=4e-6)
    tensors = np.array([site.tensor for site in SITES.values()])
    complex_axis = west + 1j * north
    expected = np.einsum("pi,sij,pj->ps", complex_axis, tensors, complex_axis)
    np.testing.assert_allclose(f_plus + 1j * f_cross, expected, atol=5e-4)


def test_positions_and_times_are_broadcast():
    times_s = 1.4e9 + np.array([0, 1e4, 1e8])
    expected = [compute_antenna_response(["V1"], 1, 0.5, time_s) for time_s in times_s]
    np.testing.assert_allclose(
        compute_antenna_response(["V1"], 1, 0.5, times_s), np.hstack(expected)
    )


@pytest.mark.parametrize(
    ("names", "latitude_deg", "longitude_deg"),
    [
        ("Super-K Hyper-K KamLAND", 36.4, 137.3),
        ("Borexino DS-20K HALO-1kT LVD XENONnT", 42.4, 13.5),
        ("HALO SNO+", 46.5, -81.2),
        ("MicroBooNe SBND", 41.8, -88.3),
        ("DUNE LZ", 44.4, -103.8),
        ("IceCube ICE", -90, -63.4),
        ("KM3NeT", 36.3, 16.1),
        ("Baksan", 43.3, 42.7),
        ("JUNO", 22.1, 112.5),
        ("NOvA", 48.4, -92.8),
        ("PandaX-4T", 28.2, 101.7),
    ],
)
def test_snews_names_resolve_to_their_laboratory(names, latitude_deg, longitude_deg):
    for name in names.split():
        position_deg = NEUTRINO_DETECTORS[normalise_neutrino_detector_name(name)]
        assert position_deg == pytest.approx((latitude_deg, longitude_deg), abs=0.1)


@pytest.mark.parametrize("site", SITES)
def test_patterns_and_delays_match_lal(site):
    lal = pytest.importorskip("lal")
    prefix = {"CE": "H1"}.get(site, site.replace("ET", "E"))
    detector = lal.cached_detector_by_prefix[prefix]
    for ra, dec, psi, gps in RNG.uniform([0, -1.57, 0, 1e9], [6.28, 1.57, 3.14, 1.8e9], (30, 4)):
        f_plus, f_cross, delay_s = np.ravel(compute_antenna_response([site], ra, dec, gps))
        sidereal = lal.GreenwichMeanSiderealTime(gps)
        lal_ra, lal_dec, lal_psi = convert_to_lal_angles(ra, dec, 0, gps)
        expected = [
            lal.ComputeDetAMResponse(detector.response, lal_ra, lal_dec, lal_psi + angle, sidereal)
            for angle in (0, psi)
        ]
        rotated = f_plus * np.cos(2 * psi) + f_cross * np.sin(2 * psi)
        assert [f_plus, f_cross, rotated] == pytest.approx([*expected[0], expected[1][0]], abs=3e-6)
        delay = lal.TimeDelayFromEarthCenter(detector.location, lal_ra, lal_dec, gps)
        assert delay_s == pytest.approx(delay, abs=1e-9)


@pytest.mark.slow
def test_injection_and_snr_match_bilby(bilby):
    start_s, bounce_s, ra, dec, psi = 1.3e9, 1.3e9 + 2.01234, 4.65, -0.51, 0.4
    time_ms, shape = sine_gaussian(600, 4, 0.3)
    amplitude = 300 / (10 * CM_PER_KPC)
    zero_strains = {site: Strain(site, np.zeros(4 * 4096), 4096, start_s) for site in SITES}
    signal = Record(time_ms, 300 * shape), bounce_s, *np.degrees([ra, dec]), 10, psi
    # With no noise, H1 and CE have the same samples, which one event may not.
    clean = {
        site: inject_signal(signal[0], {site: strain}, *signal[1:]).strains[site]
        for site, strain in zero_strains.items()
    }
    noise = gaussian_strains(list(SITES), start_s, 4, RNG)
    noisy = inject_signal(signal[0], noise, *signal[1:]).strains

    frequency_hz = np.fft.rfftfreq(4 * 4096, 1 / 4096)
    tau_s = 4 / (np.sqrt(2) * np.pi * 600)
    plus = (amplitude * tau_s * np.sqrt(np.pi) / 2) * sum(
        np.exp(1j * side * 0.3 - (np.pi * tau_s * (frequency_hz - side * 600)) ** 2)
        for side in (1, -1)
    )
    ra, dec, psi = convert_to_lal_angles(ra, dec, psi, bounce_s)
    source = {"ra": ra, "dec": dec, "psi": psi, "geocent_time": bounce_s}
    for interferometer in make_interferometers(bilby):
        curve = design_curve(SITES[interferometer.name].design_curve)
        if interferometer.name in ("H1", "L1"):
            interferometer.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
                asd_file="Aplus_asd.txt"
            )
        interferometer.set_strain_data_from_zero_noise(4096, 4, start_s)
        interferometer.inject_signal_from_waveform_polarizations(
            source, {"plus": plus, "cross": 0 * plus}
        )
        expected = np.fft.irfft(interferometer.frequency_domain_strain) * 4096
        assert (
            np.abs(clean[interferometer.name].values - expected).max()
            < 3e-3 * np.abs(expected).max()
        )
        whitened = [
            strains[interferometer.name].whitened((20, 2000), curve) for strains in (noisy, noise)
        ]
        snr = np.linalg.norm(whitened[0].values - whitened[1].values)
        assert snr == pytest.approx(interferometer.meta_data["optimal_SNR"], rel=0.02)


@pytest.mark.parametrize("polarisation_rad", [0, 0.4, 2.5])
def test_both_polarisations_are_projected_with_lal_antenna_patterns(polarisation_rad):
    lal = pytest.importorskip("lal")
    bounce_s, ra, dec = 1.3e9 + 0.5, 4.65, -0.51
    plus, cross = sine_gaussian(600, 4, 0), sine_gaussian(300, 2, 1)
    zeros = Strain("L1", np.zeros(4096), 4096, 1.3e9)
    position_deg = np.degrees([ra, dec])
    event = inject_signal(
        plus, {"L1": zeros}, bounce_s, *position_deg, 10, polarisation_rad, cross_cm=cross.strain_cm
    )

    detector = lal.cached_detector_by_prefix["L1"]
    sidereal = lal.GreenwichMeanSiderealTime(bounce_s)
    ra, dec, psi = convert_to_lal_angles(ra, dec, polarisation_rad, bounce_s)
    patterns = lal.ComputeDetAMResponse(detector.response, ra, dec, psi, sidereal)
    arrival_s = bounce_s + lal.TimeDelayFromEarthCenter(detector.location, ra, dec, bounce_s)
    expected = np.dot(
        patterns, [add_signal(zeros, record, arrival_s, 10).values for record in (plus, cross)]
    )
    np.testing.assert_allclose(event.strains["L1"].values, expected, atol=1e-3 * max(abs(expected)))


def test_neutrino_delay_matches_lal_at_astropy_location():
    lal = pytest.importorskip("lal")
    from astropy.coordinates import EarthLocation

    ra, dec = RNG.uniform([0, -1.57], [6.28, 1.57], (20, 2)).T
    for name, (latitude, longitude) in NEUTRINO_DETECTORS.items():
        location_m = np.array(EarthLocation.from_geodetic(longitude, latitude).value.tolist())
        expected = [
            lal.TimeDelayFromEarthCenter(
                location_m, *convert_to_lal_angles(*position, 0, 1.4e9)[:2], 1.4e9
            )
            for position in np.c_[ra, dec]
        ]
        assert compute_neutrino_delay_s(name, ra, dec, 1.4e9) == pytest.approx(expected, abs=1e-9)
    assert compute_neutrino_delay_s(None, ra, dec, 1.4e9).tolist() == [0] * 20
    # KAGRA is in the same mountain as Super-Kamiokande.
    kagra = compute_antenna_response(["K1"], ra, dec, 1.4e9)[2][:, 0]
    assert compute_neutrino_delay_s("SK", ra, dec, 1.4e9) == pytest.approx(kagra, abs=1e-5)


def test_et_triangle_has_1_5_times_l_shaped_snr_and_null_stream():
    sky = RNG.uniform(0, 2 * np.pi, 50_000), np.arcsin(RNG.uniform(-1, 1, 50_000))
    f_plus, f_cross, _ = compute_antenna_response(parse_network("ET+V"), *sky, 1.3e9)
    power = np.mean(f_plus**2 + f_cross**2, axis=0)
    assert power[3] == pytest.approx(2 / 5, rel=0.01)
    assert np.sqrt(power[:3].sum() / power[3]) == pytest.approx(1.5, rel=0.01)
    assert np.abs(f_plus[:, :3].sum(axis=1)).max() < 0.01


def test_network_names_are_parsed():
    assert parse_network("hlvk") == ("H1", "L1", "V1", "K1")
    assert parse_network(["HL", "L1", "CE"]) == ("H1", "L1", "CE")
    assert parse_network("HI+E2") == ("H1", "I1", "ET2")
    for invalid_name in ("HLX", "", "LISA", "C1"):
        with pytest.raises(InputError, match="not a detector or a network"):
            parse_network(invalid_name)
