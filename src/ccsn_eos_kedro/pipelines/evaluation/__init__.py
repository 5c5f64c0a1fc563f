"""All models trained on GR and on GREP; Tables 1 and 2, Figure 2."""

from ccsn_eos_kedro.pipelines.evaluation.pipeline import create_pipeline

__all__ = ["create_pipeline"]
