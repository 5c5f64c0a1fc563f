"""The rows of Tables 4 and 5. A star marks time normalised by each waveform's own f_peak."""

import pandas as pd

from ccsn_eos_kedro.waveforms.catalogue import GR, GREP
from ccsn_eos_kedro.waveforms.features import Features

TRANSFER, NORMALISED_TRANSFER = "GREP->GR", "GREP*->GR*"
GR_STAR, GREP_STAR = "GR*", "GREP*"

TABLE_4 = (GR, GREP, TRANSFER, NORMALISED_TRANSFER)
#: Each row of Table 5, and the row of Table 4 that its drop is measured from.
TABLE_5 = {GR_STAR: GR, GREP_STAR: GREP}


def get_missing_gravity_reason(features: Features) -> str:
    """Return why `features` have no transfer scenario, or an empty string if they have one."""
    missing = [gravity for gravity in (GR, GREP) if gravity not in features.gravity]
    return f"the catalogue has no {missing[0]} waveforms" if missing else ""


def select_scenarios(predictions: pd.DataFrame, *names: str) -> dict[str, tuple[pd.DataFrame, str]]:
    """Return the rows of `predictions` and the test gravity of each unnormalised scenario."""
    return {
        name: (predictions[predictions["scenario"] == name], GR if name == TRANSFER else name)
        for name in names
    }
