"""The paper's protocol as a plain script, parallelised over every core with joblib.

This module imports nothing from the project. It receives the same arrays, splits and grids.
"""

import os
import time
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
warnings.simplefilter("ignore")


def build_classical_model(name, seed):
    """Return a classical model with the published values."""
    return {
        "rf": RandomForestClassifier(min_samples_split=5, random_state=seed),
        "svm": SVC(C=10, kernel="poly", degree=4),
        "nb": GaussianNB(),
        "lr": LogisticRegression(C=100, l1_ratio=1, solver="saga", max_iter=300, random_state=seed),
        "knn": KNeighborsClassifier(3, weights="distance", metric="euclidean"),
        "xgb": XGBClassifier(
            n_estimators=100,
            max_depth=5,
            learning_rate=0.2,
            subsample=0.8,
            colsample_bytree=0.8,
            reg_alpha=0.01,
            reg_lambda=0.01,
            random_state=seed,
            n_jobs=1,
        ),
    }[name]


def fit_network(
    name,
    X,
    y,
    train,
    validation,
    test,
    seed,
    max_epochs=None,
    stop_early=True,
    epoch_end_times=None,
):
    """Train the CNN or RNN with Keras's ``fit``; return its predictions and its epoch count.

    Without `stop_early`, every epoch runs. The CPU time after each epoch is appended to the list
    `epoch_end_times`.
    """
    import keras
    import tensorflow as tf
    from keras import layers

    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    if name == "cnn":
        epochs, patience, body = 100, 20, []
        for filters in (32, 64, 128):
            body += [layers.Conv1D(filters, 3, activation="relu"), layers.MaxPooling1D(2)]
        body += [
            layers.Flatten(),
            *(layers.Dense(units, activation="relu") for units in (512, 256)),
        ]
    else:
        epochs, patience = 200, 40
        body = [layers.SimpleRNN(64, return_sequences=True), layers.SimpleRNN(128)]
        body += [layers.Dense(64, activation="relu")]
    head = layers.Dense(int(y.max()) + 1, activation="softmax")
    model = keras.Sequential([keras.Input((X.shape[1], 1)), *body, head])
    model.compile("adam", "sparse_categorical_crossentropy")
    X = X[..., None].astype("float32")
    # Given arrays, Keras 3.16 repeats one shuffled order. The protocol shuffles each epoch.
    batches = tf.data.Dataset.from_tensor_slices((X[train], y[train])).shuffle(len(train)).batch(32)
    patience = patience if stop_early else epochs
    callbacks = [keras.callbacks.EarlyStopping(patience=patience, restore_best_weights=True)]
    if epoch_end_times is not None:
        callbacks.append(
            keras.callbacks.LambdaCallback(
                on_epoch_end=lambda *_: epoch_end_times.append(time.process_time())
            )
        )
    history = model.fit(
        batches,
        validation_data=(X[validation], y[validation]),
        epochs=max_epochs or epochs,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )
    return model.predict(X[test], verbose=0).argmax(axis=1), len(history.epoch)


def fit_model(name, X, y, train, validation, test, seed, **options):
    """Return one model's predictions for the test rows, and its epoch count."""
    if name in ("cnn", "rnn"):
        return fit_network(name, X, y, train, validation, test, seed, **options)
    return build_classical_model(name, seed).fit(X[train], y[train]).predict(X[test]), 0


def fit_models(tasks, **options):
    """Run `fit_model` on each tuple of its arguments."""
    return Parallel(n_jobs=-1)(delayed(fit_model)(*task, **options) for task in tasks)


def search_grid(name, grid, X, y, fold_count, seed):
    """Return the best mean accuracy on a grid, in per cent. Invalid cells fail and are ignored."""
    searches = [(build_classical_model(name, seed), grid)]
    if name == "lr":
        searches = []
        penalties = {"l1": {"l1_ratio": [1]}, "l2": {}, "none": {"C": [np.inf]}}
        for penalty, overrides in penalties.items():
            cells = {"C": grid["C"], "max_iter": grid["max_iter"], "l1_ratio": [0]} | overrides
            solvers = ["saga"] if penalty == "l1" else ["lbfgs", "saga"]
            searches.append((build_classical_model(name, seed), cells | {"solver": solvers}))
            if penalty != "none":
                binary_model = build_classical_model(name, seed).set_params(solver="liblinear")
                binary_cells = {f"estimator__{key}": values for key, values in cells.items()}
                searches.append((OneVsRestClassifier(binary_model), binary_cells))
    options = {"n_jobs": -1, "return_train_score": True, "refit": False}
    folds = StratifiedKFold(fold_count, shuffle=True, random_state=seed)
    return 100 * max(
        GridSearchCV(model, cells, cv=folds, **options).fit(X, y).best_score_
        for model, cells in searches
    )


def read_wide(path):
    """Return the samples from -2 to 6 ms of the paper's wide file."""
    samples = pd.read_csv(path).iloc[:, :-5]
    times = samples.columns.astype(float)
    return samples.loc[:, (times > -2.01) & (times < 6.01)].to_numpy()
