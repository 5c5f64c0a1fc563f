import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from ccsn_eos_kedro.defaults import default_parameters
from ccsn_eos_kedro.experiments.correction.catalogues import MapOptions
from ccsn_eos_kedro.experiments.correction.transfer import (
    REMEDIES,
    score_methods,
    score_ratio_offsets,
)
from ccsn_eos_kedro.experiments.fits import Model
from ccsn_eos_kedro.pipelines.grep_transfer import reporting
from ccsn_eos_kedro.waveforms.features import sample_time_normalised_features

KNN = Model("knn", "k-NN", KNeighborsClassifier(1))
OPTIONS = MapOptions(**default_parameters()["grep_correction"]["map"] | {"iterations": 1})


@pytest.mark.slow
def test_remedies_agree_with_direct_fits(small_catalogue, small_features, small_splits, workers):
    features, splits = small_features, small_splits[:2]

    def score_directly(gravity, rate):
        values, scores = small_catalogue.sample(features.axis * rate), []
        values /= features.table[["delta_h_cm"]].to_numpy()
        for split in splits:
            train, test = (
                features.get_rows(gravity, split.train),
                features.get_rows("GR", split.test),
            )
            fitted = KNeighborsClassifier(1).fit(values[train], features.labels[train])
            scores.append(100 * fitted.score(features.values[test], features.labels[test]))
        return pytest.approx(np.mean(scores))

    normalised = sample_time_normalised_features(small_catalogue, (-1.4, 4.2), 81)
    summary = score_methods(REMEDIES, features, normalised, splits, [KNN], OPTIONS, workers)
    assert list(summary) == ["method", "model", "mean", "std", "repeats"]
    means = summary.set_index("method")["mean"]
    assert means["none"] == score_directly("GREP", 1)
    assert means["slower_clock"] == score_directly("GREP", 1 / 1.15)
    assert means["trained_on_gr"] == score_directly("GR", 1)

    by_offset = score_ratio_offsets(features, splits, [KNN], 1.15, [0.05], workers)
    assert list(by_offset["mean"]) == [means["slower_clock"], score_directly("GREP", 1.2 / 1.15**2)]

    context = "on two splits", 1.15, {"knn": "k-NN"}, small_catalogue.source
    tables = (
        reporting.build_remedies_table(summary, *context),
        reporting.build_ratio_table(by_offset, *context),
    )
    finding = reporting.describe_remedies(*tables, {"knn": "k-NN"})
    assert f"from {means['none']:.1f}% to {means['mapped']:.1f}%" in finding
    assert f"as little as {by_offset['mean'].min():.1f}% if its ratio is up to 5 points" in finding
    assert all("own invention" in text for text in (finding, *(table.caption for table in tables)))
