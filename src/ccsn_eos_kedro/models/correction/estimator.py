"""The GREP correction as a scikit-learn estimator."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ccsn_eos_kedro.models.correction.maps import (
    MapBasis,
    Splines,
    build_gaussian_basis,
    estimate_clock_rate,
)
from ccsn_eos_kedro.models.correction.matching import EPSILON, Matcher, get_batch_size
from ccsn_eos_kedro.models.local_lda import LocalLDA

#: Multi-start factors on the estimated clock rate, which class imbalance biases.
_INITIAL_RATE_FACTORS = np.exp(np.linspace(-0.06, 0.06, 5))
#: Prior widths of a further change of clock rate, and of a delay.
_RATE_WIDTH, _DELAY_WIDTH_MS = 0.03, 0.1
#: The number of Gaussian basis functions for the warp and the gain, and for the offset.
_SMOOTH_BASIS_SIZE, _OFFSET_BASIS_SIZE = 9, 28
#: The classifier that is trained on the mapped GREP waveforms, and labels the GR ones.
_LABELLER = LocalLDA(
    widths=(0.08, 0.25),
    ridges=(1e-5, 3e-4),
    global_share=0.003,
    components=24,
    neighbours=64,
    tuning_rows=200,
)
#: The maximum number of GR waveforms that the map is fitted to.
_MAX_GR_COUNT = 500


class GrepCorrection(BaseEstimator):
    """Map labelled GREP waveforms onto a set of unlabelled GR waveforms.

    A waveform x becomes ``(1 + gain(t)) · x(rate·t + warp(t)) + offset(t)``. The three functions
    are smooth, have Gaussian priors around zero, and vary linearly with the waveform's first
    principal component, which follows rotation. Each EOS may also have a clock rate of its own.

    The fit alternates two steps, as point-to-plane ICP registers two surfaces. Each GR waveform is
    matched to the closest affine combination of its nearest mapped GREP waveforms of one EOS. A
    Gauss-Newton step then reduces the residuals. The two sets need not have the same distribution
    of EOS or rotation rate, and GR waveforms with no good match are downweighted.

    The map has only about a hundred coefficients, so a large set is subsampled, with a fixed seed,
    to 500 GR waveforms and about 1,500 GREP waveforms of 81 samples. Labelling uses all of them.

    Parameters
    ----------
    neighbours
        The number of GREP waveforms in each combination.
    iterations
        Gauss-Newton steps from each initial rate, with one map for all waveforms, and again from
        the best result with all terms.
    warp_ms, gain, offset
        Prior widths of the three functions; `offset` is in the waveforms' unit. 0 drops a term.
    shape_dependence
        Prior width of their change with the waveform, as a fraction of the widths above.
    eos_rate
        Prior width of the clock rate of one EOS about the common rate.
    label_precision
        The probability above which an inferred label is trusted. 1 trusts none.

    Attributes
    ----------
    clock_error_, shape_error_ : float
        The residual relative errors in frequency and in shape. Each is the excess, in quadrature,
        of the error in matching GR over the leave-one-out error among the mapped waveforms.
    gr_labels_ : ndarray of shape (n_gr,)
        Each GR waveform's EOS: as given, or from a `LocalLDA` of the mapped GREP waveforms.
    gr_trusted_ : ndarray of shape (n_gr,)
        Whether that label was given, or has a probability above `label_precision`.
    """

    def __init__(
        self,
        *,
        neighbours: int,
        iterations: int,
        warp_ms: float,
        gain: float,
        offset: float,
        shape_dependence: float,
        eos_rate: float,
        label_precision: float,
    ) -> None:
        self.neighbours = neighbours
        self.iterations = iterations
        self.warp_ms = warp_ms
        self.gain = gain
        self.offset = offset
        self.shape_dependence = shape_dependence
        self.eos_rate = eos_rate
        self.label_precision = label_precision

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        *,
        gr: np.ndarray,
        times_ms: np.ndarray,
        gr_labels: np.ndarray | None = None,
    ) -> Self:
        """Learn the map from GREP waveforms `X` (n, m) with EOS `y` (n,) to `gr` (n_gr, m).

        `times_ms` (m,) is the time from bounce. If `gr_labels` (n_gr,) are known, each GR waveform
        is matched within its own EOS, which must be among `y`. An empty label is an unknown one.
        """
        X, y = validate_data(self, X, y)
        gr, classes = check_array(gr), np.unique(y)
        if len(classes) < 2:
            raise ValueError(f"y must have at least two EOS; got {classes.tolist()}")
        is_labelled = np.zeros(len(gr), bool)
        if gr_labels is not None:
            gr_labels = np.asarray(gr_labels)
            is_labelled = gr_labels != ""
            if not (is_in_grep := np.isin(gr_labels[is_labelled], y)).all():
                unknown_eos = np.unique(gr_labels[is_labelled][~is_in_grep]).tolist()
                raise ValueError(f"gr_labels has the EOS {unknown_eos}, which no GREP waveform has")
        self.times_ms_, self.classes_, self.mean_ = times_ms, classes, X.mean(0)
        _, singular_values, components = np.linalg.svd(X - self.mean_, full_matrices=False)
        self.component_ = components[0] * np.sqrt(len(X)) / (singular_values[0] + EPSILON)

        max_count, rng = get_batch_size(len(times_ms)), np.random.default_rng(0)
        grep_rows = _subsample_rows(y, max_count, rng)
        gr_rows = _subsample_rows(np.zeros(len(gr)), min(max_count, _MAX_GR_COUNT), rng)
        sample_labels = None if gr_labels is None else gr_labels[gr_rows]
        matcher = Matcher(gr[gr_rows], sample_labels, y[grep_rows], self.neighbours)
        self._register(X[grep_rows], matcher)
        mapped = self.transform(X, y)
        self._estimate_errors(mapped[grep_rows], matcher, match_within_eos=bool(is_labelled.all()))
        labels = np.full(len(gr), y[0], y.dtype) if gr_labels is None else gr_labels
        self._infer_labels(mapped, y, gr, labels, is_labelled)
        return self

    def transform(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Map GREP waveforms `X` (n, m), whose EOS are `y` (n,), to GR."""
        check_is_fitted(self)
        X, y = validate_data(self, X, y, reset=False)
        batches = gen_batches(len(X), get_batch_size(X.shape[1]))
        bases = (self._build_basis(X[rows], y[rows], all_terms=True) for rows in batches)
        return np.vstack([basis.apply(self.rate_, self.coef_) for basis in bases])

    def evaluate_map(
        self, X: np.ndarray, y: np.ndarray, times_ms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return ``rate·t + warp(t)``, ``1 + gain(t)`` and ``offset(t)`` for each waveform.

        Each has shape (n, k), at `times_ms` (k,). These may lie outside the fitted window, where
        the map decays to a linear change of the clock.
        """
        check_is_fitted(self)
        X, y = validate_data(self, X, y, reset=False)
        bases = (
            self._build_basis(X[rows], y[rows], all_terms=True, times_ms=times_ms)
            for rows in gen_batches(len(X), get_batch_size(len(times_ms)))
        )
        batches = [basis.evaluate(self.rate_, self.coef_) for basis in bases]
        warped_ms, factor, offset = map(np.vstack, zip(*batches, strict=True))
        return warped_ms, factor, offset

    def _register(self, X: np.ndarray, matcher: Matcher) -> None:
        """Fit one map for all waveforms from each initial rate, then all terms from the best."""
        common = self._build_basis(X, matcher.grep_labels, all_terms=False)
        full = self._build_basis(X, matcher.grep_labels, all_terms=True)
        fits = [
            (rate, *matcher.register(common, rate, np.zeros(common.size), self.iterations))
            for rate in estimate_clock_rate(self.times_ms_, X, matcher.gr) * _INITIAL_RATE_FACTORS
        ]
        self.rate_, common_coef, _ = min(fits, key=lambda fit: np.log(fit[2].cost).mean())
        initial_coef = full.pad_coefficients(common, common_coef)
        self.coef_, _ = matcher.register(full, self.rate_, initial_coef, self.iterations)

    def _estimate_errors(
        self, mapped: np.ndarray, matcher: Matcher, *, match_within_eos: bool
    ) -> None:
        """Set `clock_error_` and `shape_error_`, from the waveforms that `matcher` registered."""
        y = matcher.grep_labels
        labels = y if match_within_eos else None
        baseline = Matcher(mapped, labels, y, self.neighbours, leave_one_out=True)
        excess = matcher.compute_squared_errors(mapped, self.times_ms_)
        excess -= baseline.compute_squared_errors(mapped, self.times_ms_)
        self.clock_error_, self.shape_error_ = np.sqrt(excess.clip(0)).tolist()

    def _infer_labels(
        self,
        mapped: np.ndarray,
        y: np.ndarray,
        gr: np.ndarray,
        labels: np.ndarray,
        is_labelled: np.ndarray,
    ) -> None:
        """Set `gr_labels_` and `gr_trusted_`, keeping `labels` where `is_labelled`."""
        self.gr_labels_, self.gr_trusted_ = labels, is_labelled
        # Self-training: the second round also learns from the GR waveforms that the first trusts.
        for _ in range(0 if is_labelled.all() else 2):
            rows = np.vstack([mapped, gr[self.gr_trusted_]])
            labeller = clone(_LABELLER).fit(rows, np.r_[y, self.gr_labels_[self.gr_trusted_]])
            probabilities = labeller.predict_proba(gr)
            predicted = labeller.classes_[probabilities.argmax(axis=1)]
            self.gr_labels_ = np.where(is_labelled, labels, predicted)
            self.gr_trusted_ = is_labelled | (probabilities.max(axis=1) > self.label_precision)

    def _build_basis(
        self, X: np.ndarray, y: np.ndarray, *, all_terms: bool, times_ms: np.ndarray | None = None
    ) -> MapBasis:
        """Return the basis of the maps. `all_terms` adds those that depend on waveform and EOS."""
        t = self.times_ms_ if times_ms is None else times_ms
        smooth = build_gaussian_basis(self.times_ms_, _SMOOTH_BASIS_SIZE, t)
        clock = np.column_stack([_RATE_WIDTH * t, np.full_like(t, _DELAY_WIDTH_MS)])
        warp = np.hstack([clock, self.warp_ms * smooth])
        gain = self.gain * smooth
        offset = self.offset * build_gaussian_basis(self.times_ms_, _OFFSET_BASIS_SIZE, t)
        factors = [np.ones((len(X), 1))]
        if all_terms:
            # tanh bounds the extrapolation of the fitted trend to an outlier.
            factors.append(
                self.shape_dependence * np.tanh((X - self.mean_) @ self.component_)[:, None]
            )
        warps, gains, offsets = (
            [factor[:, None] * basis for factor in factors] for basis in (warp, gain, offset)
        )
        if all_terms:
            warps.append(self.eos_rate * (y[:, None] == self.classes_)[:, None] * t[:, None])
        return MapBasis(t, Splines(self.times_ms_, X), *map(np.dstack, (warps, gains, offsets)))


def _subsample_rows(labels: np.ndarray, max_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return all indices or, above `max_count`, a random sample with one quota for each label."""
    if len(labels) <= max_count:
        return np.arange(len(labels))
    classes, shuffled = np.unique(labels), rng.permutation(len(labels))
    quota = -(-max_count // len(classes))
    return np.concatenate([shuffled[labels[shuffled] == label][:quota] for label in classes])
