"""The differences between stored studies."""

from ccsn_eos_kedro.pipelines.compare.pipeline import create_pipeline

__all__ = ["create_pipeline"]
