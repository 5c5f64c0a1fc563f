"""Accuracy on harder splits, against rotation, and against the size of the training set."""

from ccsn_eos_kedro.pipelines.robustness.pipeline import create_pipeline

__all__ = ["create_pipeline"]
