"""The selected models, fitted to the whole catalogue and saved in one file."""

from ccsn_eos_kedro.pipelines.train.pipeline import create_pipeline

__all__ = ["create_pipeline"]
