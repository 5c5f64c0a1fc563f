"""A map from GREP to GR waveforms, its stress checks, and a curve for planning GR runs."""

from ccsn_eos_kedro.pipelines.grep_correction.pipeline import create_pipeline

__all__ = ["create_pipeline"]
