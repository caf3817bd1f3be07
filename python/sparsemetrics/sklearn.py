"""The selectors as scikit-learn estimators. Each keeps this package's full result as `result_`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from .data.arrays import as_vector
from .data.block import Block, Floats, Mask, as_list
from .data.checks import check_size
from .data.sample import check_weights
from .selection.criteria import CRITERIA
from .selection.penalized import elastic_net, lasso, ridge
from .selection.rules import CV, as_rule
from .selection.stability.api import stability_selection
from .selection.subsets.api import best_subset

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
    from sklearn.feature_selection import SelectorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("sparsemetrics.sklearn needs scikit-learn 1.6 or later.") from error

__all__ = ["BestSubset", "ElasticNet", "Lasso", "LogisticLasso", "Ridge", "StabilitySelection"]

_SPARSE = ("csc", "csr")


class _Adapter(BaseEstimator):  # type: ignore[misc]
    """The parameters are the function's own options, with `random_state` and `cv` added."""

    _function: ClassVar[Callable[..., Any]]
    #: The option that holds the tuning rule, if there is one.
    _rule: ClassVar[str | None] = "penalty"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """`groups` are clusters, which folds and half-samples keep whole."""
        options = self.get_params(deep=False)
        logit = is_classifier(self) or options.get("family") == "binomial"
        least = {"ensure_min_samples": 2, "ensure_min_features": 1 if self._rule else 2}
        X, y = validate_data(self, X, y, accept_sparse=_SPARSE, y_numeric=not logit, **least)
        if is_classifier(self):
            y, options["family"] = self._encode(y), "binomial"
        options["seed"] = _seed(options.pop("random_state"))
        if self._rule is not None:
            rule = options[self._rule]
            options[self._rule] = self._folded(rule, options.pop("cv"), X, y, groups)
            if isinstance(rule, str) and rule.lower() in CRITERIA:
                X, y, sample_weight, groups = _repeated(X, y, sample_weight, groups)
        else:
            X, y, sample_weight, groups = _sorted(*_repeated(X, y, sample_weight, groups))
        self.result_ = type(self)._function(
            X, y, weights=sample_weight, cluster=groups, **self._settled(options, X)
        )
        self._finish()
        return self

    def _settled(self, options: dict[str, Any], X: Any) -> dict[str, Any]:
        """scikit-learn hands on arrays, so the names in the options become positions."""
        if not hasattr(self, "feature_names_in_"):
            return options
        columns = Block(np.empty((0, self.n_features_in_)), list(self.feature_names_in_))
        options["keep"] = columns.locate(as_list(options["keep"]), "keep")
        given: Any = options.get("penalty_factor")
        if hasattr(given, "items"):
            options["penalty_factor"] = {
                int(columns.locate(name, "penalty_factor")[0]): factor
                for name, factor in given.items()
            }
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
        result = self.result_
        if hasattr(self, "feature_names_in_"):
            layout = replace(result.layout, names=list(self.feature_names_in_))
            self.result_ = replace(result, layout=layout)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


class _Linear(_Adapter):
    def _finish(self) -> None:
        super()._finish()
        self.coef_ = np.zeros(self.n_features_in_)
        self.coef_[self.result_.support] = self.result_.values
        self.intercept_ = self.result_.intercept
        if hasattr(self.result_, "lambda_"):
            self.lambda_ = self.result_.lambda_

    def _index(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=_SPARSE, reset=False)
        return np.asarray(X @ self.coef_.ravel() + self.intercept_)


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

    def _encode(self, y: Any) -> Any:
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(
                f"Only binary classification is supported. The type of the target is {kind}. "
                "Wrap the estimator in OneVsRestClassifier."
            )
        self.classes_ = np.unique(y)
        return y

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

    def _settled(self, options: dict[str, Any], X: Any) -> dict[str, Any]:
        if self.all_sizes is None:
            options["all_sizes"] = isinstance(as_rule(self.criterion), CV)
        # Repeated rows let a model fit perfectly by size alone, which the criteria's cap misses.
        distinct = len(np.unique(X.toarray() if hasattr(X, "toarray") else X, axis=0))
        if self.max_size is None and distinct < X.shape[0] and distinct <= X.shape[1] + 1:
            options["max_size"] = distinct // 2
        return super()._settled(options, X)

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
        super()._finish()
        self.probability_ = self.result_.probability.to_numpy()

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.asarray(self.result_.probability.index.isin(self.result_.selected))


def _seed(random_state: Any) -> Any:
    """None is the default seed, since nothing in this package is random unless asked."""
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31 - 1)
    return 0 if random_state is None else random_state


def _repeated(X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Any, ...]:
    """To scikit-learn a whole-number weight is that many rows, which matters where rows count."""
    if sample_weight is None:
        return X, y, None, groups
    weights = as_vector(sample_weight, "sample_weight")
    check_weights(weights)
    if len(weights) != len(y) or (weights % 1).any():
        return X, y, weights, groups
    remedy = "divide sample_weight by its mean if it does not count rows"
    check_size("Repeating each row by its weight", int(weights.sum()), X.shape[1], remedy)
    return _take(np.repeat(np.arange(len(y)), weights.astype(np.intp)), X, y, None, groups)


def _sorted(X: Any, y: Any, weights: Any, groups: Any) -> tuple[Any, ...]:
    """The rows in an order of their own, since scikit-learn wants no result to depend on it."""
    key = X @ np.random.default_rng(0).uniform(1, 2, X.shape[1])
    return _take(np.lexsort((np.unique(y, return_inverse=True)[1], key)), X, y, weights, groups)


def _take(rows: Any, X: Any, y: Any, *others: Any) -> tuple[Any, ...]:
    check_consistent_length(y, *others)
    return X[rows], y[rows], *(None if part is None else np.asarray(part)[rows] for part in others)
