"""The verdict and the EOS posterior for each signal of ``observed_signals``."""

from ccsn_eos_kedro.pipelines.inference.pipeline import create_pipeline

__all__ = ["create_pipeline"]
