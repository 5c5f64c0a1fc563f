"""One page with all of the paper's results, and one with those on the transfer from GREP."""

from ccsn_eos_kedro.pipelines.report.pipeline import create_pipeline, create_transfer_page_pipeline

__all__ = ["create_pipeline", "create_transfer_page_pipeline"]
