"""Conversion of a fitted estimator to steps, through its public attributes."""

import json
from itertools import combinations
from typing import Any

import numpy as np

from ccsn_eos_kedro.experiments.classifiers import steps
from ccsn_eos_kedro.experiments.classifiers.custom_models import KerasWeights
from ccsn_eos_kedro.experiments.classifiers.recipes import get_import_path
from ccsn_eos_kedro.experiments.classifiers.steps import Step, run_steps
from ccsn_eos_kedro.models import discriminant
from ccsn_eos_kedro.models.chain import Chain, ValidatedChain
from ccsn_eos_kedro.models.local_lda import LocalLDA

#: The absolute tolerance for equal probabilities. The neural networks and XGBoost use float32.
PROBABILITY_TOLERANCE = 1e-4

_PROBE_ROW_COUNT = 100
_SOFTMAX = steps.Softmax(temperature=1.0)

_TREE_PARAMETERS = """n_estimators criterion splitter max_depth min_samples_split min_samples_leaf
    bootstrap min_weight_fraction_leaf max_features max_leaf_nodes min_impurity_decrease
    class_weight ccp_alpha max_samples oob_score"""
#: The parameters of third-party classes that the export is known to support. An estimator is not
#: exported if any other parameter differs from its default.
_SUPPORTED_PARAMETERS = {
    "RandomForestClassifier": _TREE_PARAMETERS,
    "ExtraTreesClassifier": _TREE_PARAMETERS,
    "DecisionTreeClassifier": _TREE_PARAMETERS,
    "XGBClassifier": """objective n_estimators max_depth max_leaves max_bin grow_policy tree_method
        learning_rate gamma min_child_weight max_delta_step subsample colsample_bytree reg_alpha
        colsample_bylevel colsample_bynode reg_lambda scale_pos_weight eval_metric verbosity""",
    "SVC": "C kernel degree gamma coef0 tol class_weight max_iter shrinking cache_size",
    "GaussianNB": "priors var_smoothing",
    "LogisticRegression": "alpha C l1_ratio solver tol max_iter fit_intercept class_weight",
    "LinearDiscriminantAnalysis": "solver shrinkage priors tol",
    "KNeighborsClassifier": "n_neighbors weights metric p algorithm leaf_size",
    "StandardScaler": "with_mean with_std",
    "MinMaxScaler": "feature_range",
    "PCA": "n_components whiten svd_solver tol",
}
_ALWAYS_SUPPORTED_PARAMETERS = ("random_state", "n_jobs", "verbose")


class _UnsupportedEstimatorError(Exception):
    """The estimator cannot be expressed as steps."""


def export_classifier(estimator: Any, rows: np.ndarray, labels: np.ndarray) -> list[Step] | None:
    """Return the steps that are equivalent to `estimator`, or None if it is not supported.

    `estimator` was fitted to `rows` and zero-based `labels`. The steps give its probabilities or,
    if it has none, scores. They are verified against the estimator's own outputs.
    """
    try:
        exported = _convert_classifier(estimator, rows, labels)
    except _UnsupportedEstimatorError:
        return None
    if isinstance(exported[-1], KerasWeights):
        return exported  # `Classifiers.restore` verifies it, in a process that can import its code.
    probe_rows = make_probe_rows(rows, _PROBE_ROW_COUNT)
    outputs = run_steps(exported, probe_rows)
    if hasattr(estimator, "predict_proba"):
        expected = estimator.predict_proba(probe_rows)
        is_equivalent = np.allclose(outputs, expected, atol=PROBABILITY_TOLERANCE)
    else:
        is_equivalent = (outputs.argmax(axis=1) == estimator.predict(probe_rows)).all()
    return exported if is_equivalent else None


def make_probe_rows(rows: np.ndarray, count: int) -> np.ndarray:
    """Return `count` mixtures of two `rows`, on which different models are unlikely to agree."""
    first, second = np.random.default_rng(0).integers(len(rows), size=(2, count))
    return 0.7 * rows[first] + 0.3 * rows[second]


def export_local_lda(model: LocalLDA) -> tuple[steps.Affine, steps.LocalDiscriminant]:
    """Return a fitted model's projection, and the discriminant that scores projected rows."""
    projection = steps.Affine(matrix=model.axes_, offset=-model.mean_ @ model.axes_)
    fitted = model.discriminant_
    return projection, steps.LocalDiscriminant(
        rows=fitted.rows,
        counts=fitted.counts,
        neighbours=fitted.neighbours,
        global_share=fitted.global_share,
        widths=fitted.widths,
        ridges=fitted.ridges,
        weights=fitted.weights,
        version=discriminant.VERSION,
    )


def _get_supported_class_name(estimator: Any) -> str:
    """Return the class's name, or "" for an unknown library or an unsupported parameter value."""
    cls = type(estimator)
    if cls in (Chain, ValidatedChain):
        return "Pipeline"
    if cls.__module__.partition(".")[0] not in ("ccsn_eos_kedro", "sklearn", "xgboost"):
        return ""
    if cls.__name__ in _SUPPORTED_PARAMETERS:
        parameters, defaults = estimator.get_params(deep=False), cls().get_params()
        supported = {*_SUPPORTED_PARAMETERS[cls.__name__].split(), *_ALWAYS_SUPPORTED_PARAMETERS}
        unsupported = parameters.keys() - supported
        if any(repr(parameters[name]) != repr(defaults.get(name)) for name in unsupported):
            return ""
    return cls.__name__


def _convert_classifier(model: Any, rows: np.ndarray, labels: np.ndarray) -> list[Step]:
    match _get_supported_class_name(model):
        case "Pipeline":
            preprocessing = [
                _convert_transformer(transformer)
                for _, transformer in model.steps[:-1]
                if transformer not in (None, "passthrough")
            ]
            transformed_rows = run_steps(preprocessing, rows)
            return preprocessing + _convert_classifier(model[-1], transformed_rows, labels)
        case "LocalLDA":
            return [*export_local_lda(model), _SOFTMAX]
        case "CNNClassifier":
            return _convert_cnn(model.weights_)
        case "RNNClassifier":
            return _convert_rnn(model.weights_)
        case "KerasClassifier":
            network, class_count = get_import_path(model.network), len(model.classes_)
            return [KerasWeights(network=network, weights=model.weights_, classes=class_count)]
        case "RandomForestClassifier" | "ExtraTreesClassifier" | "DecisionTreeClassifier":
            return _convert_forest(model)
        case "XGBClassifier" if model.objective in ("binary:logistic", "multi:softprob"):
            return _convert_xgboost(model)
        case "SVC" if model.kernel in ("rbf", "linear", "poly", "sigmoid"):
            return _convert_svm(model, rows)
        case "GaussianNB":
            means, variances, priors = model.theta_, model.var_, model.class_prior_
            return [steps.Gaussians(means=means, variances=variances, priors=priors), _SOFTMAX]
        case "LogisticClassifier":
            return _convert_classifier(model.model_, rows, labels)
        case "LogisticRegression" | "LinearDiscriminantAnalysis":
            return _convert_linear(model)
        case "OneVsRestClassifier":
            if _get_supported_class_name(model.estimator) == "LogisticRegression":
                return _convert_one_vs_rest(model.estimators_)
        case "KNeighborsClassifier" if model.weights in ("uniform", "distance"):
            powers = {"manhattan": 1, "euclidean": 2, "minkowski": model.p}
            if p := powers.get(model.effective_metric_):
                voting = {"count": model.n_neighbors, "by_distance": model.weights == "distance"}
                return [steps.Neighbours(rows=rows, labels=labels, p=p, **voting)]
    raise _UnsupportedEstimatorError


def _convert_transformer(model: Any) -> Step:
    match _get_supported_class_name(model):
        case "FourierAmplitudes":
            return steps.Spectrum(bin_indices=model.bin_indices_, step_ms=model.step_ms_)
        case "BandPass" | "Whiten":
            return steps.Convolution(kernel=model.kernel_)
        case "StandardScaler" | "MinMaxScaler" | "PCA":
            # The images of the origin and of the basis vectors determine an affine map.
            width = model.n_features_in_
            images = model.transform(np.eye(width + 1, width, -1))
            return steps.Affine(matrix=images[1:] - images[0], offset=images[0])
    raise _UnsupportedEstimatorError


def _convert_linear(model: Any) -> list[Step]:
    matrix, offset = model.coef_.T, np.ravel(model.intercept_)
    if len(offset) == 1:
        matrix, offset = matrix * [0, 1], offset * [0, 1]
    return [steps.Affine(matrix=matrix, offset=offset), _SOFTMAX]


def _convert_one_vs_rest(binary_models: list[Any]) -> list[Step]:
    if len(binary_models) == 1:
        return _convert_linear(binary_models[0])
    matrix = np.vstack([model.coef_ for model in binary_models]).T
    offset = np.hstack([model.intercept_ for model in binary_models])
    return [steps.Affine(matrix=matrix, offset=offset), steps.OneVersusRest()]


def _convert_svm(model: Any, rows: np.ndarray) -> list[Step]:
    vector_labels = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    duals = model.dual_coef_
    columns = [
        duals[j - 1] * (vector_labels == i) + duals[i] * (vector_labels == j)
        for i, j in combinations(range(len(model.classes_)), 2)
    ]
    sign = -1 if len(columns) == 1 else 1  # scikit-learn negates a binary SVM's margin.
    gamma_presets = {"scale": 1 / (rows.shape[1] * rows.var()), "auto": 1 / rows.shape[1]}
    kernel = steps.Kernel(
        vectors=model.support_vectors_,
        name=model.kernel,
        gamma=gamma_presets.get(model.gamma, model.gamma),
        offset=model.coef0,
        degree=model.degree,
    )
    margins = steps.Affine(matrix=sign * np.array(columns).T, offset=sign * model.intercept_)
    return [kernel, margins, steps.PairwiseVotes()]


def _convert_forest(model: Any) -> list[Step]:
    trees = [estimator.tree_ for estimator in getattr(model, "estimators_", [model])]
    return [
        _concatenate_trees(
            [np.c_[tree.children_left, tree.children_right] for tree in trees],
            [tree.feature for tree in trees],
            [tree.threshold for tree in trees],
            [tree.value[:, 0] / len(trees) for tree in trees],
        )
    ]


def _convert_xgboost(model: Any) -> list[Step]:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster, class_count = learner["gradient_booster"]["model"], model.n_classes_
    trees, columns = booster["trees"], np.eye(class_count)[int(class_count == 2) :]
    splits = [np.array(tree["split_conditions"], np.float32) for tree in trees]
    ensemble = _concatenate_trees(
        [np.c_[tree["left_children"], tree["right_children"]] for tree in trees],
        [tree["split_indices"] for tree in trees],
        [np.nextafter(split, -np.inf) for split in splits],  # XGBoost tests <, and `Trees` <=.
        [
            np.outer(split, columns[k])
            for split, k in zip(splits, booster["tree_info"], strict=True)
        ],
    )
    origin = np.zeros((1, model.n_features_in_))
    offset = np.ravel(model.predict(origin, output_margin=True)) @ columns - ensemble(origin)[0]
    return [ensemble, steps.Affine(matrix=np.eye(class_count), offset=offset), _SOFTMAX]


def _concatenate_trees(children: list[np.ndarray], *node_fields: list[np.ndarray]) -> steps.Trees:
    """Join trees. `node_fields` are each tree's features, thresholds and values."""
    roots = np.cumsum([0, *map(len, children[:-1])])
    shifted_children = [
        np.where(indices < 0, -1, indices + root)
        for indices, root in zip(children, roots, strict=True)
    ]
    feature, threshold, values = map(np.concatenate, node_fields)
    return steps.Trees(
        roots=roots,
        children=np.concatenate(shifted_children),
        feature=feature,
        threshold=threshold,
        values=values,
    )


def _convert_dense(weights: list[np.ndarray]) -> list[Step]:
    matrix, offset, *next_weights = weights
    next_steps = [steps.Rectifier(), *_convert_dense(next_weights)] if next_weights else [_SOFTMAX]
    return [steps.Affine(matrix=matrix, offset=offset), *next_steps]


def _convert_cnn(weights: list[np.ndarray]) -> list[Step]:
    kernel, bias, *next_weights = weights
    if kernel.ndim == 2:
        return _convert_dense(weights)
    convolution = steps.PooledConvolution(kernel=kernel, bias=bias)
    return [convolution, steps.Rectifier(), *_convert_cnn(next_weights)]


def _convert_rnn(weights: list[np.ndarray]) -> list[Step]:
    layers = [
        steps.Recurrence(kernel=kernel, recurrent=recurrent, bias=bias, return_sequences=is_first)
        for (kernel, recurrent, bias), is_first in ((weights[:3], True), (weights[3:6], False))
    ]
    return [*layers, *_convert_dense(weights[6:])]
