"""Models trained on GREP and tested on GR; Table 4, Figures 4 and 5."""

from ccsn_eos_kedro.pipelines.grep_transfer.pipeline import create_pipeline

__all__ = ["create_pipeline"]
