"""The parameters under ``train``."""

from ccsn_eos_kedro.experiments.classifiers.training import Train

__all__ = ["Train"]
