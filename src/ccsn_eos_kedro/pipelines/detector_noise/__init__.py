"""Accuracy and calibration in detector noise, against SNR and distance."""

from ccsn_eos_kedro.pipelines.detector_noise.pipeline import create_pipeline

__all__ = ["create_pipeline"]
