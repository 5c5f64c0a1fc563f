"""Five groups' simulations of supernovae that have no bounce signal."""

from ccsn_eos_kedro.experiments.inference.injections.emission import Emission
from ccsn_eos_kedro.readers.observations import InputDirectory, WaveformFiles

DESIGN, HELD_OUT = "design", "held out"
_Z85_PATTERN = "z85_{}_phi0.000_theta1.459_16384Hz_h{}.txt"


def _make_entry(file, bounce_ms=0, distance_kpc=10):
    return {"file": file, "time_unit": "s", "bounce_ms": bounce_ms, "distance_kpc": distance_kpc}


#: The simulations of Fornax and CoCoNuT were held out from the design.
SIMULATIONS = {
    DESIGN: {
        "s11.2, 2D": _make_entry("gw_s11.2--LS220--GravA.dat", 134),
        "s15 GShen, 2D": _make_entry("gw_s15.0--GShen--GravA.dat", 254),
        "s15 LS220, 2D": _make_entry("gw_s15.0--LS220--GravA.dat", 242),
        "s20, 2D": _make_entry("gw_s20.0--LS220--GravA.dat", 185),
        "s25, 2D": _make_entry("gw_s25.0--LS220--GravA.dat", 398),
        "s15 3D, equator": _make_entry("gw_s15--3D_eqtr_cor.dat", 215.2),
        "s15 3D, pole": _make_entry("gw_s15--3D_pole_cor.dat", 215.2),
        "Kuroda": _make_entry("KURODA_TM1_H_resampled.dat"),
        "Vertex, equator": _make_entry("And1815fr1kpc_equ.txt", distance_kpc=1),
        "Vertex, pole": _make_entry("And1815fr1kpc_pol.txt", distance_kpc=1),
    },
    HELD_OUT: {
        "Fornax 9a": _make_entry("9a_strains_x.txt", distance_kpc=None),
        "Fornax 11": _make_entry("11_strains_z.txt", distance_kpc=None),
        # The first samples hold an artefact, which the injection's fade-in removes.
        **{
            f"CoCoNuT z85 {eos}": {
                "file": _Z85_PATTERN.format(eos.lower(), "plus"),
                "cross_file": _Z85_PATTERN.format(eos.lower(), "cross"),
                "rate_hz": 16384,
                "distance_kpc": 10,
                "bounce_ms": 10,
            }
            for eos in ("SFHo", "SFHx")
        },
    },
}


def load_emissions(directory, partition):
    """Read the simulations of `partition`, `DESIGN` or `HELD_OUT`, from ``post_bounce/``."""
    files = InputDirectory(path=str(directory / "post_bounce"))
    return {
        name: Emission.from_simulation(*WaveformFiles(**entry).read(files))
        for name, entry in SIMULATIONS[partition].items()
    }
