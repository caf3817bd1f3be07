"""For each kind of workload, our call to time, through the interface that `form` names."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import sparsemetrics as spm

Call = Callable[[], Any]
ADAPTERS = {
    "elastic_net": "ElasticNet",
    "best_subset": "BestSubset",
    "stability_selection": "StabilitySelection",
}


def arguments(form: str, X: Any, y: Any, codes: Any = None) -> tuple[Any, Any]:
    """Frames hold each column apart, as those read from a file do. `codes` are X's factors."""
    if form in ("C order", "sparse", "scikit-learn"):
        return X, y
    if form in ("F order", "float32"):
        return np.asfortranarray(X) if form == "F order" else X.astype(np.float32), y
    import pandas as pd

    source = X if codes is None else codes
    columns = {f"v{j}": column.copy() for j, column in enumerate(source.T)}
    if form == "polars":
        import polars

        return polars.DataFrame(columns), y
    frame = pd.DataFrame(columns, copy=False)
    frame = frame if codes is None else frame.astype("category")
    return (frame, y) if form == "pandas" else ("y ~ .", frame.assign(y=y))


def unpacking(form: str, X: Any = None, y: Any = None, codes: Any = None, **_: Any) -> Call | None:
    """What a user with a frame must do before calling a peer that takes a matrix."""
    if X is None or form not in ("pandas", "polars", "formula"):
        return None
    frame = arguments("polars" if form == "polars" else "pandas", X, y, codes)[0]
    if codes is not None:
        from sklearn.preprocessing import OneHotEncoder

        return partial(OneHotEncoder().fit_transform, frame)
    return partial(frame.to_numpy)


def selector(function: str, form: str, inputs: dict[str, Any], **options: Any) -> Call:
    X, y = arguments(form, inputs["X"], inputs["y"], inputs.get("codes"))
    if form != "scikit-learn":
        return partial(getattr(spm, function), X, y, weights=inputs.get("weights"), **options)
    from sparsemetrics import sklearn

    name = ADAPTERS[function]
    if options.pop("family", None) == "binomial":
        name = "LogisticLasso"
        del options["l1_ratio"]
    return partial(getattr(sklearn, name)(**options).fit, X, y, inputs.get("weights"))


def objective(inputs: dict[str, Any]) -> dict[str, Any]:
    """Dense columns come standardised, and sparse ones are left as they are, for every tool."""
    dense = isinstance(inputs["X"], np.ndarray)
    return {"family": inputs["family"], "l1_ratio": inputs["l1_ratio"], "standardize": dense}


def path(form: str, **inputs: Any) -> Call:
    return selector("lasso_path", form, inputs, lambdas=inputs["lambdas"], **objective(inputs))


def coefficients(tool: str, result: Any, inputs: dict[str, Any]) -> Any:
    """One row for each lambda: the intercept, then the slopes."""
    return np.column_stack([result.intercept, result.coef])


def fit(form: str, **inputs: Any) -> Call:
    penalty = float(inputs["lambdas"][-1])
    return selector("elastic_net", form, inputs, penalty=penalty, **objective(inputs))


def predict(form: str, **inputs: Any) -> Call:
    first, second = arguments(form, inputs["X"], inputs["y"], inputs.get("codes"))
    return partial(fit(form, **inputs)().predict, second if form == "formula" else first)


def validation(form: str, **inputs: Any) -> Call:
    rule = spm.CV(folds=10, lambdas=inputs["lambdas"])
    return selector("elastic_net", form, inputs, penalty=rule, **objective(inputs))


def ridge(form: str, **inputs: Any) -> Call:
    rule = spm.CV(folds="loo", lambdas=np.geomspace(1e2, 1e-4, 100))
    return selector("elastic_net", form, inputs, penalty=rule, l1_ratio=0, standardize=False)


def plugin(form: str, **inputs: Any) -> Call:
    return selector("elastic_net", form, inputs, penalty="plugin", l1_ratio=1)


def subsets(form: str, all_sizes: bool = True, **inputs: Any) -> Call:
    search = selector("best_subset", form, inputs, criterion="bic", all_sizes=all_sizes)

    def proved() -> None:
        found = search()
        assert (found.result_ if form == "scikit-learn" else found).optimal

    return proved


def stepwise(form: str, size: int, **inputs: Any) -> Call:
    return selector("stepwise", form, inputs, max_size=size)


def stability(form: str, q: int, **inputs: Any) -> Call:
    halves = {} if form == "scikit-learn" else {"sampling": "half"}
    return selector("stability_selection", form, inputs, q=q, **halves)


def double_selection(form: str, X: Any, y: Any, d: Any, **_: Any) -> Call:
    first, second = arguments(form, X, y)
    if form == "formula":
        return partial(spm.ols, "y ~ d + lasso(.)", second.assign(d=d))
    return partial(spm.double_selection, first, y, d=d)


def plan(form: str, frame: Any, **_: Any) -> Call:
    names = frame.columns.drop("literacy")
    costs = dict(zip(names, np.geomspace(0.02, 2, len(names)), strict=True))
    return partial(spm.plan_trial, "literacy ~ .", frame, budget=50_000, unit_cost=20, costs=costs)


def regression(form: str, frame: Any, formula: str, **inputs: Any) -> Call:
    if form == "polars":
        import polars

        frame = polars.from_pandas(frame)
    estimator = spm.iv if formula.count("~") > 1 else spm.ols
    estimate = partial(estimator, formula, frame, cluster=inputs.get("cluster"))
    return lambda: str(estimate().summary()) if inputs.get("summary") else estimate().se
