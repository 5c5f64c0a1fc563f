import pandas as pd
import pytest


@pytest.fixture(scope="session")
def richers_runs(shared_data):
    """The catalogue columns of the runs of Richers et al. 2017 with 0.02 < T/|W| < 0.18."""
    table = pd.read_csv(shared_data / "richers2017/richers_1764_parameters.csv")
    table = table[table["beta1_IC_b"].between(0.02, 0.18) & ~table["EOS"].str.contains("ecapture")]
    columns = {
        "eos": table["EOS"],
        "t_over_w": table["beta1_IC_b"],
        "delta_h_cm": table["D*bounce_amplitude_1(cm)"] - table["D*bounce_amplitude_2(cm)"],
        "f_peak_hz": table["fpeak(Hz)"],
    }
    return pd.DataFrame(columns)[table["tbounce(s)"] > 0].reset_index(drop=True)
