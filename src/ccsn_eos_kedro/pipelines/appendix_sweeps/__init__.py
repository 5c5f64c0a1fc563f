"""The paper's appendices; Table 5, Figures 6 to 8 and the effective potential."""

from ccsn_eos_kedro.pipelines.appendix_sweeps.pipeline import create_pipeline

__all__ = ["create_pipeline"]
