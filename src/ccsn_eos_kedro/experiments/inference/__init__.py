"""Bayesian inference of the EOS from detector strain, or from a simulated waveform.

`stages` takes an observation through these steps, with the options in `Search`:

1. `event_data` whitens the strain, and `fit` fits the catalogue to a curve like its noise.
2. `search` finds triggers and excess power, and computes their log evidences.
3. `model_selection` selects the verdict, and vetoes an inconsistent detector or position.
4. `eos` computes the posterior of a bounce. With no signal, `injections` sets upper limits.
5. `post_bounce` estimates the emission of a supernova that has no EOS.

The result is an `Answer`. The entry points are `Identifier`, and ``analyse_event`` in `standalone`.
"""

from ccsn_eos_kedro.experiments.inference.identifier import Identifier
from ccsn_eos_kedro.experiments.inference.options import Search
from ccsn_eos_kedro.experiments.inference.result import Answer

__all__ = ["Answer", "Identifier", "Search"]
