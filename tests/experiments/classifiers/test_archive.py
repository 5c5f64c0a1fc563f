import json
import sys
import zipfile
from inspect import signature
from io import BytesIO
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from own_networks import KERAS_CLASSIFIER_PATH, make_keras_entry
from projects import ROOT
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier

from ccsn_eos_kedro.errors import InputError
from ccsn_eos_kedro.experiments.classifiers import Classifiers, archive, train
from ccsn_eos_kedro.experiments.classifiers.custom_models import Refit
from ccsn_eos_kedro.experiments.classifiers.recipes import decode_recipe
from ccsn_eos_kedro.experiments.fits import Fit, Model
from ccsn_eos_kedro.io.typed_json import decode_typed

FORMATS = Path(__file__).with_name("formats")
SAMPLE = FORMATS / "version_1.zip"
CURRENT_SAMPLE = FORMATS / f"version_{archive.FORMAT_VERSION}.zip"
FORMAT_3_KEYS = {"calibration", "progenitor_note", "progenitor_mean", "held_out_counts"}
CENTROID = "sklearn.neighbors.NearestCentroid"
DENSE = "own_networks.dense"
CUSTOM_CODE = """
from sklearn.naive_bayes import GaussianNB

class Custom(GaussianNB):
    def predict_proba(self, X):
        return super().predict_proba(X * 1.0)
"""


def write_edited_copy(path, change, original=SAMPLE):
    with zipfile.ZipFile(original) as sample:
        files = {name: sample.read(name) for name in sample.namelist()}
    manifest = json.loads(files.pop("classifiers.json"))
    change(manifest, files)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as copy:
        for name, data in {"classifiers.json": json.dumps(manifest), **files}.items():
            copy.writestr(name, data)
    return path


def to_npy(array):
    np.save(buffer := BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, archive.FORMAT_VERSION + 1))
def test_each_format_version_reproduces_its_predictions(version):
    stem = FORMATS / f"version_{version}"
    classifiers = Classifiers.load(stem.with_suffix(".zip"), trusted=[CENTROID, DENSE])
    predictions = classifiers.predict(np.load(stem.with_suffix(".npy")))
    expected = pd.read_csv(stem.with_suffix(".csv"), dtype={"id": str}, keep_default_na=False)
    pd.testing.assert_frame_equal(
        predictions[list(expected)], expected, check_dtype=False, atol=1e-6
    )


def test_current_sample_contains_every_step_type():
    sample = Classifiers.load(CURRENT_SAMPLE)
    steps = [sample.distance, *(step for model in sample.models for step in model.steps)]
    assert set(map(type, steps)) == set(archive.STEP_TYPES.values())


@pytest.mark.slow
def test_save_and_load_round_trip(classifiers, new_waveforms, tmp_path):
    classifiers.save(tmp_path / "a.zip")
    loaded = Classifiers.load(tmp_path / "a.zip")
    pd.testing.assert_frame_equal(
        loaded.predict(new_waveforms), classifiers.predict(new_waveforms), atol=1e-9
    )
    assert loaded.compute_fingerprint() == classifiers.compute_fingerprint()
    assert archive.pack(loaded) == (tmp_path / "a.zip").read_bytes()


@pytest.mark.slow
@settings(max_examples=60)
@given(offset=st.integers(0, SAMPLE.stat().st_size - 1), truncate=st.booleans())
def test_corruption_is_rejected_or_has_no_effect(offset, truncate, tmp_path):
    data = bytearray(SAMPLE.read_bytes())
    data[offset] ^= 0x10
    (path := tmp_path / "corrupt.zip").write_bytes(data[:offset] if truncate else data)
    try:
        outcome = Classifiers.load(path).compute_fingerprint()
    except InputError as error:
        outcome = str(error)
    assert "corrupt.zip" in outcome or outcome == Classifiers.load(SAMPLE).compute_fingerprint()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format_version=99), "version 99.*Upgrade"),
        (lambda manifest, _: manifest.pop("eos"), "damaged.*eos"),
        (
            lambda manifest, _: manifest["preparation"].update(window_ms=[-2, 1e9]),
            "damaged.*window",
        ),
        (
            lambda manifest, _: manifest["models"][0]["steps"][0].update({"$step": "eval"}),
            "damaged",
        ),
        (
            lambda manifest, _: manifest["models"][1]["steps"][-1].update(temperature=2),
            "'xgb'.*altered",
        ),
        (lambda manifest, files: files.pop("3.npy"), "damaged.*3.npy"),
        (
            lambda manifest, files: files.update({"0.npy": to_npy(np.array([{}]))}),
            "damaged.*allow_pickle",
        ),
    ],
)
def test_edited_file_is_rejected_with_its_name(change, message, tmp_path):
    with pytest.raises(InputError, match=f"edited.zip.*{message}"):
        Classifiers.load(write_edited_copy(tmp_path / "edited.zip", change))


def find_step(manifest, step_name):
    steps = [
        manifest["outline"],
        *(step for model in manifest["models"] for step in model["steps"]),
    ]
    return next(step for step in steps if step["$step"] == step_name)


def make_array_edit(select_array, change):
    """Return an edit that applies `change` to the array that `select_array` finds in a manifest."""

    def apply_edit(manifest, files):
        name = select_array(manifest)["$array"]
        files[name] = to_npy(change(np.load(BytesIO(files[name]))))

    return apply_edit


def make_step_edit(step_name, field, change):
    """Return an edit that sets a step's `field` to `change`, or applies `change` to its array."""
    if callable(change):
        return make_array_edit(lambda manifest: find_step(manifest, step_name)[field], change)
    return lambda manifest, _: find_step(manifest, step_name).update({field: change})


@pytest.fixture
def forbid_running(monkeypatch):
    monkeypatch.setattr(Classifiers, "restore", lambda *_: pytest.fail("a model was run"))


@pytest.mark.usefixtures("forbid_running")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (make_step_edit("Trees", "roots", lambda _: np.zeros(6_000_000, int)), "share a node"),
        (
            make_step_edit(
                "Trees", "children", lambda array: np.where(array == array.max(), len(array), array)
            ),
            "range",
        ),
        (
            make_step_edit(
                "Trees", "children", lambda array: np.where(array == array.max(), 0, array)
            ),
            "loop",
        ),
        (make_step_edit("Trees", "feature", lambda array: array + 1000), "range"),
        (make_step_edit("Trees", "children", lambda array: array * 1.0), "integer dtype"),
        (make_step_edit("Spectrum", "kept", np.negative), "range"),
        (make_step_edit("Affine", "matrix", lambda array: array * np.nan), "finite"),
        (make_step_edit("Gaussians", "variances", np.negative), "variance"),
        (make_step_edit("Neighbours", "count", 10**9), "count=1000000000 exceeds"),
        (make_step_edit("Neighbours", "p", np.nan), "p: "),
        (make_step_edit("Kernel", "name", "cubic"), "name"),
        (make_step_edit("LocalDiscriminant", "counts", lambda array: array + 1), "counts"),
        (make_step_edit("LocalDiscriminant", "version", 2), "version 2; expected 1"),
        (make_step_edit("Refit", "train", lambda array: array + 1), "range"),
        *[
            (make_step_edit("Outline", "limit", limit), "limit")
            for limit in (np.nan, np.inf, -1, 0)
        ],
        (make_step_edit("Outline", "usual", np.negative), "usual"),
        (make_step_edit("Outline", "usual", lambda array: array * np.nan), "usual"),
        (
            lambda manifest, _: manifest["models"][0]["steps"].extend(
                [{"$step": "Rectifier"}] * 20_000
            ),
            "limit",
        ),
        (
            lambda manifest, files: files.update(
                {manifest["trials"]["$array"]: to_npy(np.zeros((9999, 33)))}
            ),
            "shape",
        ),
        (lambda manifest, _: manifest.update(eos=["a", "a", "b"]), "EOS"),
        (lambda manifest, _: manifest["models"][1].update(name="rf"), "same name"),
    ],
)
def test_invalid_step_is_rejected_before_running(change, message, tmp_path):
    with pytest.raises(InputError, match=f"edited.zip.*{message}"):
        Classifiers.load(write_edited_copy(tmp_path / "edited.zip", change))


@pytest.mark.slow
@pytest.mark.usefixtures("forbid_running")
@pytest.mark.parametrize(
    "reshape", [lambda array: array[None], lambda array: array[:0]], ids=["extra_axis", "empty"]
)
def test_every_array_shape_is_validated(reshape, tmp_path):
    with zipfile.ZipFile(SAMPLE) as sample:
        arrays = {name: np.load(BytesIO(sample.read(name))) for name in sample.namelist()[1:]}
        optional = find_step(json.loads(sample.read("classifiers.json")), "Refit")["validation"]
    del arrays[optional["$array"]]
    for name, array in arrays.items():
        member = {name: to_npy(reshape(array))}
        with pytest.raises(InputError, match="shape"):
            Classifiers.load(
                write_edited_copy(
                    tmp_path / "a.zip", lambda _, files, member=member: files.update(member)
                )
            )


@pytest.mark.parametrize("code", ["\x1b[2J", "\x9b2J", "\r"])
@pytest.mark.parametrize(
    "change",
    [
        lambda manifest, text: manifest.update(eos=[text, "b", "c"]),
        lambda manifest, text: manifest.update(gravity=text),
        lambda manifest, text: manifest.update({text: 1}),
        lambda manifest, text: manifest.update(repeats=text),
        lambda manifest, text: manifest.update(trials={"$array": text}),
        lambda manifest, text: manifest["source"].update(name=text),
        lambda manifest, text: manifest["facts"].update(Software=text),
        lambda manifest, text: manifest["models"][0].update(name=text),
        lambda manifest, text: manifest["models"][0].update(label=text),
    ],
)
def test_error_message_contains_no_control_code(change, code, tmp_path):
    with pytest.raises(InputError) as error_info:
        Classifiers.load(
            write_edited_copy(tmp_path / "a.zip", lambda manifest, _: change(manifest, f"a{code}b"))
        )
    assert str(error_info.value).isprintable()


@pytest.mark.parametrize("name", ["many_roots", "child_out_of_range"])
@pytest.mark.usefixtures("forbid_running")
def test_file_with_invalid_trees_is_rejected(name, shared_data):
    with pytest.raises(InputError, match=f"{name}.zip is damaged"):
        Classifiers.load(shared_data.parent / f"faults/{name}.zip")


@pytest.mark.slow
@pytest.mark.parametrize("scaler", ["StandardScaler", "RobustScaler"], ids=["weights", "refit"])
def test_custom_network_is_saved_and_runs_only_if_trusted(
    scaler, new_waveforms, quick_parameters, tmp_path
):
    steps = [{"name": "scale", "estimator": f"sklearn.preprocessing.{scaler}"}]
    models = {"mine": make_keras_entry("dense", learning_rate=0.05) | {"steps": steps}}
    trained = train(
        new_waveforms, models=["mine"], parameters=quick_parameters | {"models": models}
    )
    trained.save(path := tmp_path / "custom.zip")
    other_imports = set(trained.models[0].needs_trust) - {DENSE}
    assert bool(other_imports) == (scaler == "RobustScaler")
    with pytest.raises(InputError, match=rf"\['{DENSE}'\].*predict\.trusted"):
        Classifiers.load(path, trusted=other_imports).predict(new_waveforms)
    predictions = Classifiers.load(path, trusted=[DENSE, *other_imports]).predict(new_waveforms)
    pd.testing.assert_frame_equal(predictions, trained.predict(new_waveforms))
    assert (predictions["eos"] == new_waveforms.table["eos"]).mean() > 0.4


def test_trusting_keras_classifier_does_not_trust_its_network(new_waveforms, tmp_path):
    values = {"dict": list(make_keras_entry("dense")["values"].items())}
    change = make_step_edit(
        "Refit", "recipe", json.dumps({"import": KERAS_CLASSIFIER_PATH, "values": values})
    )
    classifiers = Classifiers.load(
        write_edited_copy(tmp_path / "a.zip", change), trusted=[KERAS_CLASSIFIER_PATH]
    )
    with pytest.raises(InputError, match="outside the list of code to trust"):
        classifiers.predict(new_waveforms, ["centroid"])


@pytest.mark.slow
def test_oversized_file_is_neither_read_nor_written(monkeypatch, classifiers, tmp_path):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match=r"version_1\.zip.*limit"):
        Classifiers.load(SAMPLE)
    with pytest.raises(InputError, match="limit"):
        classifiers.save(tmp_path / "large.zip")


def test_custom_code_is_imported_only_if_trusted_and_reports_a_difference(
    tmp_path, monkeypatch, new_waveforms
):
    def use_custom_code(manifest, files):
        (step,) = next(
            model["steps"] for model in manifest["models"] if model["name"] == "centroid"
        )
        step["recipe"] = json.dumps({"import": "custom_code.Custom", "values": {"dict": []}})

    (tmp_path / "custom_code.py").write_text(CUSTOM_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    classifiers = Classifiers.load(
        write_edited_copy(tmp_path / "custom.zip", use_custom_code), trusted=[CENTROID]
    )
    assert len(classifiers.predict(new_waveforms, ["svm"])) == len(new_waveforms)
    with pytest.raises(InputError, match=r"'centroid'.*custom_code\.Custom.*predict\.trusted"):
        classifiers.predict(new_waveforms)
    assert "custom_code" not in sys.modules
    predictions = (
        classifiers.trusting(["custom_code.Custom"]).predict(new_waveforms).set_index("model")
    )
    assert predictions.loc["centroid", "remark"].str.contains(r"by up to 0\.\d").all()
    assert set(predictions.drop("centroid")["remark"]) == {""}
    del sys.modules["custom_code"]


@pytest.mark.slow
def test_refitted_model_reproduces_its_predictions(new_waveforms, quick_parameters, tmp_path):
    bagging = make_pipeline(FunctionTransformer(np.tanh), BaggingClassifier(n_estimators=3))
    models = [Model("bagging", "Bagging", bagging), Model("ridge", "Ridge", RidgeClassifier())]
    trained = train(new_waveforms, models=models, parameters=quick_parameters)
    trained.save(tmp_path / "custom.zip")
    names = [name for model in trained.models for name in model.needs_trust]
    assert {"numpy.tanh", "sklearn.ensemble.BaggingClassifier"} < set(names)
    loaded = Classifiers.load(tmp_path / "custom.zip", trusted=names)
    pd.testing.assert_frame_equal(loaded.predict(new_waveforms), trained.predict(new_waveforms))


def test_model_with_lambda_cannot_be_saved():
    model = Model(
        "mine", "Mine", make_pipeline(FunctionTransformer(lambda x: x), RidgeClassifier())
    )
    with pytest.raises(InputError, match=r"lambda.*cannot be saved"):
        Refit.from_fit(Fit(model, np.eye(2), *[np.arange(2)] * 3, seed=0))


FAILING_CODE = """
from sklearn.naive_bayes import GaussianNB

class FailsToFit(GaussianNB):
    def fit(self, X, y):
        raise RuntimeError("cannot fit \\x1b[2J")

class FailsToPredict(GaussianNB):
    def predict_proba(self, X):
        if len(X) != 16:
            raise RuntimeError("cannot predict")
        return super().predict_proba(X)

class PredictsNaN(GaussianNB):
    def predict_proba(self, X):
        return float("nan") * super().predict_proba(X)
"""


@pytest.mark.parametrize(
    ("import_path", "message"),
    [
        ("missing_module.Model", "No module named 'missing_module'"),
        ("failing_code.FailsToFit", "cannot fit"),
        ("failing_code.FailsToPredict", "cannot predict"),
        ("failing_code.PredictsNaN", "not finite"),
    ],
)
def test_failing_model_does_not_stop_other_models(
    import_path, message, new_waveforms, tmp_path, monkeypatch
):
    (tmp_path / "failing_code.py").write_text(FAILING_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    recipe = json.dumps({"import": import_path, "values": {"dict": []}})
    path = write_edited_copy(tmp_path / "failing.zip", make_step_edit("Refit", "recipe", recipe))
    classifiers, waveforms = (
        Classifiers.load(path, trusted=[import_path]),
        new_waveforms.select([0, 40]),
    )

    predictions = classifiers.predict(waveforms, ["centroid", "nb"])
    failed_rows = predictions[predictions["model"] == "centroid"]
    assert all(message in reason and reason.isprintable() for reason in failed_rows["reason"])
    assert set(failed_rows["eos"]) == set(failed_rows["set_90"]) == {""}
    assert failed_rows.filter(like="probability_").isna().all(axis=None)
    pd.testing.assert_frame_equal(
        predictions.drop(failed_rows.index).reset_index(drop=True),
        classifiers.predict(waveforms, ["nb"]),
    )
    with pytest.raises(InputError, match=f"No model can predict.*{message}"):
        classifiers.predict(waveforms, ["centroid"])


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (LogisticRegression(), []),
        (LogisticRegression(alpha=0.1), [["alpha", 0.1]]),
        (XGBClassifier(max_depth=2), [["max_depth", 2]]),
        (BaggingClassifier(max_features=1), [["max_features", 1]]),  # The default is 1.0.
    ],
)
def test_recipe_omits_default_values(estimator, expected):
    step = Refit.from_fit(
        Fit(Model("mine", "Mine", estimator), np.eye(2), *[np.arange(2)] * 3, seed=0)
    )
    assert json.loads(step.recipe)["values"] == {"dict": [{"tuple": item} for item in expected]}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Solver terminated early")
def test_integer_keys_and_infinities_survive_the_file(new_waveforms, quick_parameters, tmp_path):
    values = {"C": float("inf"), "max_iter": 50, "class_weight": {0: 50, 1: 1, 2: 1}}
    steps = [{"name": "scale", "estimator": "sklearn.preprocessing.RobustScaler"}]
    models = {"mine": {"estimator": "sklearn.svm.SVC", "values": values, "steps": steps}}
    trained = train(
        new_waveforms, models=["mine"], parameters=quick_parameters | {"models": models}
    )
    trained.save(path := tmp_path / "typed.zip")
    loaded = Classifiers.load(path, trusted=trained.models[0].needs_trust)
    assert json.loads(loaded.models[0].settings, object_hook=decode_typed) == values
    estimator = decode_recipe(loaded.models[0].steps[0].recipe)[-1]
    assert {name: estimator.get_params()[name] for name in values} == values
    pd.testing.assert_frame_equal(loaded.predict(new_waveforms), trained.predict(new_waveforms))


@pytest.mark.parametrize(
    "path", [FORMATS / "version_2.zip", ROOT / "tests/migrations/releases/0.3.0/classifiers.zip"]
)
def test_serialised_names_are_those_of_the_released_format(path):
    def remove_additions(json_object):
        return {key: value for key, value in json_object.items() if key not in FORMAT_3_KEYS}

    with zipfile.ZipFile(path) as released:
        expected = {name: released.read(name) for name in released.namelist()}
    members = archive.serialise(Classifiers.load(path))
    manifest = json.loads(members.pop("classifiers.json"), object_hook=remove_additions)
    assert manifest == json.loads(expected.pop("classifiers.json")) | {"format_version": 3}
    assert members == expected


def test_current_sample_is_written_back_unchanged():
    with zipfile.ZipFile(CURRENT_SAMPLE) as sample:
        expected = {name: sample.read(name) for name in sample.namelist()}
    assert archive.serialise(Classifiers.load(CURRENT_SAMPLE)) == expected


def get_counts(manifest):
    return manifest["models"][0]["perfect"]["held_out_counts"]


@pytest.mark.usefixtures("forbid_running")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (make_array_edit(get_counts, lambda array: array + 1), "correct <= answers"),
        (
            make_array_edit(lambda manifest: manifest["calibration"]["thresholds"], np.flip),
            "increase",
        ),
        (make_array_edit(get_counts, lambda array: array[1:]), "shape"),
        (
            make_array_edit(lambda manifest: manifest["calibration"]["references"], np.ravel),
            "shape",
        ),
        (lambda manifest, _: manifest["models"][0].pop("held_out_counts"), "has no held_out"),
        (lambda manifest, _: manifest["calibration"].update(neighbour_count=0), "neighbour_count"),
    ],
)
def test_invalid_calibration_is_rejected_before_running(change, message, tmp_path):
    with pytest.raises(InputError, match=f"edited.zip is damaged.*{message}"):
        Classifiers.load(write_edited_copy(tmp_path / "edited.zip", change, CURRENT_SAMPLE))


@pytest.mark.parametrize(
    ("import_path", "parameters"),
    [
        ("detector.curves.NoiseCurve", "name frequency_hz asd"),
        ("models.local_lda.LocalLDA", "widths ridges global_share components neighbours"),
        ("models.logistic.LogisticClassifier", "C penalty solver max_iter random_state"),
        ("models.networks.CNNClassifier", "max_epochs patience batch_size learning_rate"),
        ("models.networks.RNNClassifier", "max_epochs patience batch_size learning_rate"),
        ("models.networks.KerasClassifier", "network max_epochs patience batch_size"),
        ("models.spectral.BandPass", "band_hz order rate_khz"),
        ("models.spectral.FourierAmplitudes", "band_hz rate_khz"),
        ("models.spectral.Whiten", "noise_curve band_hz rate_khz"),
    ],
)
def test_names_that_a_released_recipe_may_hold_still_resolve(import_path, parameters):
    cls = resolve_name(f"ccsn_eos_kedro.{import_path}")
    assert set(parameters.split()) <= signature(cls).parameters.keys()
