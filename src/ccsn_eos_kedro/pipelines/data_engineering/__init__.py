"""From a source's waveforms to features and splits; Figures 1 and 3."""

from ccsn_eos_kedro.pipelines.data_engineering.pipeline import create_pipeline

__all__ = ["create_pipeline"]
