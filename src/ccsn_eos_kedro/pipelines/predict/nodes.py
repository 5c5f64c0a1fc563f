"""The node that applies saved classifiers."""

import logging

from ccsn_eos_kedro.experiments.classifiers import Classifiers
from ccsn_eos_kedro.pipelines.predict.parameters import Predict
from ccsn_eos_kedro.pipelines.predict.reporting import (
    list_warnings,
    make_predict_page,
    make_predictions_table,
)
from ccsn_eos_kedro.reporting.pages import Page
from ccsn_eos_kedro.reporting.tables import Table
from ccsn_eos_kedro.waveforms.catalogue import Catalogue

logger = logging.getLogger(__name__)


def classify(
    classifiers: Classifiers, waveforms: Catalogue, options: Predict
) -> tuple[Table, Page]:
    """Prepare each new waveform as in training, and return each model's EOS and probabilities."""
    predictions = classifiers.trusting(options.trusted or []).predict(waveforms, options.models)
    for warning in list_warnings(predictions):
        logger.warning(warning)
    table = make_predictions_table(predictions, classifiers, waveforms)
    return table, make_predict_page(table, classifiers, waveforms)
