"""The parameters under ``grep_transfer``."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from ccsn_eos_kedro.options import Names, Numbers, Options, Span


class GrepTransferOptions(Options):
    """The PCA experiment, and the remedies."""

    pca_max_t_over_w: PositiveFloat
    pca_delta_h_fractions: Span
    pca_svm_c: PositiveFloat
    remedy_models: Names
    include_custom_models: bool
    ratio_offsets: Numbers[Annotated[float, Field(ge=-0.2, le=0.2)]]
