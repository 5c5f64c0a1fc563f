"""The models of ``conf/base`` use no deprecated API."""

import pytest

NETWORKS = [pytest.param(name, marks=pytest.mark.slow) for name in ("cnn", "rnn")]


@pytest.mark.parametrize("name", [*NETWORKS, "rf", "svm", "nb", "lr", "knn", "xgb", "local_lda"])
def test_every_grid_value_fits_without_a_warning(name, definitions, small_features, recwarn):
    model, rows = definitions[name].build(name), small_features.get_rows("GR")[::3]
    X, y = small_features.values[rows, 10:40], small_features.labels[rows]
    if name in ("cnn", "rnn"):
        model = model.with_values(max_epochs=1)
    fitted_values = set()
    for cell in definitions[name].list_cells():
        if not fitted_values or not fitted_values >= cell.items():
            assert model.with_values(**cell).seeded(0).fit(X, y).predict(X).shape == y.shape
            fitted_values |= cell.items()
    assert [str(warning.message) for warning in recwarn] == []
