import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from ccsn_eos_kedro.experiments.clocks import ClockAugmenter
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.experiments.robustness.clock_errors import score_clock_errors

MODELS = [Model("lda", "LDA", LinearDiscriminantAnalysis()), Model("svm", "SVM", SVC(C=100))]


@pytest.mark.slow
def test_curves_match_direct_fits(small_catalogue, small_features, small_splits, workers):
    features, split = small_features, small_splits[0]
    augmenter = ClockAugmenter(small_catalogue, features, "delta_h")
    curve = score_clock_errors(augmenter, [split], MODELS, [-0.08, 0, 0.08], 0.04, workers)
    assert len(curve) == 12
    assert curve["confidence"].between(25, 100).all()

    train, test = features.get_rows("GR", split.train), features.get_rows("GR", split.test)
    fitted = LinearDiscriminantAnalysis().fit(features.values[train], features.labels[train])
    for row in curve.query("allowance == 0 and model == 'lda'").itertuples():
        strain_cm = small_catalogue.sample(features.axis * (1 + row.clock_error))
        rows = (strain_cm / features.table[["delta_h_cm"]].to_numpy())[test]
        assert row.mean == pytest.approx(100 * fitted.score(rows, features.labels[test]))
        confidence = 100 * np.mean(fitted.predict_proba(rows).max(axis=1))
        assert row.confidence == pytest.approx(confidence, abs=0.5)  # The spike moves by 1 µs.
    shifted_means = curve.query("clock_error != 0").groupby("allowance")["mean"].mean()
    assert shifted_means[0.04] > shifted_means[0]
