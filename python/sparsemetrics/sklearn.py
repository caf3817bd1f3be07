"""The selectors as scikit-learn estimators. Each keeps this package's full result as `result_`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from .data.arrays import check_indexes
from .data.block import Floats, Mask
from .data.checks import check_size, flag
from .data.sample import NotBinary, Sample, from_arrays
from .data.sources import is_frame
from .selection.criteria import CRITERIA
from .selection.penalized import elastic_net, lasso, ridge
from .selection.rules import CV, as_rule
from .selection.stability.api import stability_selection
from .selection.subsets.api import best_subset

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.model_selection import check_cv
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError("sparsemetrics.sklearn needs scikit-learn 1.7 or later.") from error

__all__ = ["BestSubset", "ElasticNet", "Lasso", "LogisticLasso", "Ridge", "StabilitySelection"]


class _Adapter(BaseEstimator):  # type: ignore[misc]
    """The parameters are the function's own options, with `random_state` and `cv` added."""

    _function: ClassVar[Callable[..., Any]]
    #: The option that holds the tuning rule, if there is one.
    _rule: ClassVar[str | None] = "penalty"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """`groups` are clusters, which folds and half-samples keep whole."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        options, rule = self._options(), None
        X = self._checked(X, fitting=True)
        if getattr(y, "ndim", None) != 1:
            check_indexes([("X", X), ("y", y)])
            y = column_or_1d(y, warn=True)
        if self._rule is not None:
            rule = self._folded(options[self._rule], options.pop("cv"), X, y, groups)
            options[self._rule] = rule
        folds = rule.labels if isinstance(rule, CV) else None
        sample = self._read(X, y, sample_weight, groups, folds, options)
        if rule is None or (isinstance(rule, str) and rule.lower() in CRITERIA):
            sample = sample if sample_weight is None else _repeated(sample)
        sample = _sorted(sample) if rule is None else sample
        self.result_ = type(self)._function(sample, **self._settled(options, sample))
        self._finish()
        return self

    def _options(self) -> dict[str, Any]:
        estimator: Any = type(self)
        options = {name: getattr(self, name) for name in _parameters(estimator)}
        options["seed"] = _seed(options.pop("random_state"))
        return options

    def _checked(self, X: Any, *, fitting: bool) -> Any:
        """The package checks frames and plain matrices itself. scikit-learn converts the rest."""
        least = (2, 1 if self._rule else 2) if fitting else (1, 1)
        plain = type(X) is np.ndarray or getattr(X, "format", None) in ("csc", "csr")
        plain = plain and X.ndim == 2 and X.dtype.kind in "fiub"
        plain = plain and X.shape[0] >= least[0] and X.shape[1] >= least[1]
        if plain and not hasattr(self, "feature_names_in_"):
            if fitting:
                self.n_features_in_ = X.shape[1]
            if self.n_features_in_ == X.shape[1]:
                return X
        return validate_data(
            self,
            X,
            reset=fitting,
            skip_check_array=plain or is_frame(X),
            accept_sparse=("csc", "csr"),
            ensure_all_finite=False,
            ensure_min_samples=least[0],
            ensure_min_features=least[1],
        )

    def _read(
        self, X: Any, y: Any, weights: Any, groups: Any, folds: Any, options: dict[str, Any]
    ) -> Sample:
        sample = from_arrays(
            {"candidates": ("X", X), "outcomes": ("y", y)},
            weights,
            groups,
            intercept=flag("intercept", options.get("intercept", True)),
            logit=options.get("family") == "binomial",
            folds=folds,
        )
        if (encoder := sample.recipe.encoder) is not None and not encoder.is_plain:
            raise ValueError(
                f"Column {encoder.factors[0]!r} holds categories, but scikit-learn's estimators "
                "take numbers. Encode it first, as with OneHotEncoder."
            )
        return sample

    def _settled(self, options: dict[str, Any], sample: Sample) -> dict[str, Any]:
        return options

    def _folded(self, rule: Any, cv: Any, X: Any, y: Any, groups: Any) -> Any:
        if cv is None or not isinstance(found := as_rule(rule), CV):
            return rule
        if isinstance(cv, (int, np.integer)):
            return replace(found, folds=cv)
        folds, times = np.zeros(len(y), dtype=np.intp), np.zeros(len(y), dtype=np.intp)
        whole = True
        for fold, (train, test) in enumerate(check_cv(cv).split(X, y, groups)):
            folds[test] = fold
            times[test] += 1
            whole &= len(train) + len(test) == len(y)
        if not whole or (times != 1).any():
            raise ValueError(
                "cv must hold out each row once and train on all the others, as KFold does. "
                "For other splits, tune a numeric penalty with GridSearchCV."
            )
        return replace(found, folds=folds)

    def _finish(self) -> None:
        """Sets the attributes that follow from `result_`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


class _Linear(_Adapter):
    def _finish(self) -> None:
        self.coef_, self.intercept_ = self.result_.slopes, self.result_.intercept
        if hasattr(self.result_, "lambda_"):
            self.lambda_ = self.result_.lambda_

    def _index(self, X: Any) -> Floats:
        if not hasattr(self, "result_"):
            check_is_fitted(self, "result_")
        X = self._checked(X, fitting=False)
        return np.asarray(self.result_.predict(X, kind="link", threads=self.threads))


class _Regressor(RegressorMixin, _Linear):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._index(X)


class _Penalized(_Linear):
    def __init__(
        self,
        penalty: Any = "cv",
        *,
        cv: Any = None,
        penalty_factor: Any = None,
        keep: Any = None,
        standardize: bool = True,
        intercept: bool = True,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.penalty, self.cv, self.penalty_factor, self.keep = penalty, cv, penalty_factor, keep
        self.standardize, self.intercept = standardize, intercept
        self.random_state, self.threads = random_state, threads


class Lasso(_Regressor, _Penalized):
    """`sparsemetrics.lasso`. With `standardize=False`, a numeric penalty is scikit-learn's alpha.

    cv: for a cross-validated penalty, a number of folds, a splitter or a list of splits.
    """

    _function = lasso


class Ridge(_Regressor, _Penalized):
    """`sparsemetrics.ridge`, with the parameters of `Lasso`."""

    _function = ridge


class ElasticNet(_Regressor):
    """`sparsemetrics.elastic_net`, with the parameters of `Lasso` and `l1_ratio`."""

    _function = elastic_net

    def __init__(
        self,
        penalty: Any = "cv",
        *,
        l1_ratio: Any = 0.5,
        cv: Any = None,
        penalty_factor: Any = None,
        keep: Any = None,
        standardize: bool = True,
        intercept: bool = True,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.penalty, self.cv, self.penalty_factor, self.keep = penalty, cv, penalty_factor, keep
        self.l1_ratio, self.standardize, self.intercept = l1_ratio, standardize, intercept
        self.random_state, self.threads = random_state, threads


class LogisticLasso(ClassifierMixin, _Penalized):  # type: ignore[misc]
    """`sparsemetrics.lasso(family="binomial")`, with the parameters of `Lasso`."""

    _function = lasso

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"family": "binomial"}

    def _read(self, X: Any, y: Any, *others: Any) -> Sample:
        # As an array, even a categorical has its classes in sorted order.
        check_indexes([("X", X), ("y", y)])
        labels = np.asarray(y)
        try:
            sample = super()._read(X, labels, *others)
        except NotBinary as error:
            check_classification_targets(labels)
            raise ValueError(
                f"Only binary classification is supported: {error} "
                "For more, wrap the estimator in OneVsRestClassifier."
            ) from None
        # The package tidies text, so each class is named as the first of its rows has it.
        codes = sample.outcomes.dense()[:, 0]
        first = np.array([codes.argmin(), codes.argmax()])
        self.classes_ = labels[first if sample.rows is None else sample.rows[first]]
        return sample

    def _finish(self) -> None:
        super()._finish()
        self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])

    def decision_function(self, X: Any) -> Floats:
        return self._index(X)

    def predict(self, X: Any) -> Any:
        positive = self._index(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def predict_log_proba(self, X: Any) -> Floats:
        return np.asarray(-np.logaddexp(0, np.outer(self._index(X), [1, -1])))

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class BestSubset(SelectorMixin, _Regressor):  # type: ignore[misc]
    """`sparsemetrics.best_subset`, which both predicts and, as a step of a pipeline, selects.

    all_sizes: by default only the winner is proved, except under cross-validation.
    max_size: if rows repeat and the columns could fit them all, by default half the distinct rows.
    """

    _function, _rule = best_subset, "criterion"

    def __init__(
        self,
        criterion: Any = "auto",
        *,
        max_size: int | None = None,
        keep: Any = None,
        time_limit: float | None = 60,
        all_sizes: bool | None = None,
        cv: Any = None,
        intercept: bool = True,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.criterion, self.max_size, self.keep, self.cv = criterion, max_size, keep, cv
        self.time_limit, self.all_sizes, self.intercept = time_limit, all_sizes, intercept
        self.random_state, self.threads = random_state, threads

    def _settled(self, options: dict[str, Any], sample: Sample) -> dict[str, Any]:
        if self.all_sizes is None:
            options["all_sizes"] = isinstance(as_rule(self.criterion), CV)
        # Repeated rows let a model fit perfectly by size alone, which the criteria's cap misses.
        x, y = sample.candidates, sample.outcomes.dense()[:, 0]
        if self.max_size is None and len({*y[: 2 * x.width + 2].tolist()}) <= x.width + 1:
            distinct = len(np.unique(x.times(np.random.default_rng(0).uniform(1, 2, x.width))))
            if distinct < x.rows and distinct <= x.width + 1:
                options["max_size"] = distinct // 2
        return options

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.asarray(self.coef_ != 0)


class StabilitySelection(SelectorMixin, _Adapter):  # type: ignore[misc]
    """`sparsemetrics.stability_selection`. `probability_` holds each column's frequency."""

    _function, _rule = stability_selection, None

    def __init__(
        self,
        pfer: float | None = None,
        *,
        threshold: float | None = None,
        q: int | None = None,
        assumption: str = "none",
        n_subsamples: int = 100,
        weakness: float = 1.0,
        family: str = "gaussian",
        keep: Any = None,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.pfer, self.threshold, self.q, self.assumption = pfer, threshold, q, assumption
        self.n_subsamples, self.weakness, self.family = n_subsamples, weakness, family
        self.keep, self.random_state, self.threads = keep, random_state, threads

    def _finish(self) -> None:
        self.probability_ = self.result_.probability.to_numpy()

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.asarray(self.result_.probability.index.isin(self.result_.selected))


@functools.cache
def _parameters(estimator: Any) -> list[str]:
    return list(estimator._get_param_names())


def _seed(random_state: Any) -> Any:
    """None is the default seed, since nothing in this package is random unless asked."""
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31 - 1)
    return 0 if random_state is None else random_state


def _repeated(sample: Sample) -> Sample:
    """To scikit-learn a whole-number weight is that many rows, which matters where rows count."""
    weights = sample.weights
    if (weights % 1).any():
        return sample
    remedy = "divide sample_weight by its mean if it does not count rows"
    size = int(weights.sum())
    check_size("Repeating each row by its weight", size, sample.candidates.width, remedy)
    repeated = sample.take(np.repeat(np.arange(len(weights)), weights.astype(np.intp)))
    return replace(repeated, weights=np.ones(size))


def _sorted(sample: Sample) -> Sample:
    """The rows in an order of their own, since scikit-learn wants no result to depend on it.

    Ties in the outcome are broken by an index that depends on no column's units or place.
    """
    y, x = sample.outcomes.dense()[:, 0], sample.candidates
    if len(np.unique(y)) == len(y):
        return sample.take(np.argsort(y))
    sample.require_finite()
    values = x.values if x.is_sparse else x.dense()
    slopes = values.T @ (y - y.mean()) / StandardScaler(with_mean=False).fit(values).scale_ ** 2
    return sample.take(np.lexsort((x.times(slopes), y)))
