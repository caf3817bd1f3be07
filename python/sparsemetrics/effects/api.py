"""The estimators that users call, on formulas and on arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Block, as_list, stack
from ..data.checks import choice, flag, public, thread_count
from ..data.model import Model, Reading
from ..data.sample import Sample, from_arrays
from .comparison import comparison
from .estimators import METHODS
from .pipeline import Options, Pipeline
from .results import Effects

if TYPE_CHECKING:
    import pandas as pd


@public
def ols(
    formula: str,
    data: Any,
    *,
    targets: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    penalty: Any = "plugin",
    selection: str = "double",
    post: bool = True,
    standardize: bool = True,
    folds: Any = 5,
    repeats: int | None = None,
    small_sample: bool = True,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Least squares, as in `"y ~ treat + lasso(x1 + x2) | strata"`.

    Returns an `Effect`, or for several outcomes, a mapping from each to its own.

    targets: the terms that get inference. The default is every term outside `lasso(...)`.
    vcov: "iid", "HC0" to "HC3", "CRV1" or "CRV3". The default is HC1, or CRV1 with `cluster`.
    cluster: a column's name or labels, or a list of two.
    weights: a column's name, or one for each row. A zero removes the row.
    penalty: any rule of `lasso`, or a mapping from a variable to the rule of its own lasso.
    selection: "double" (double selection), "partial" (partialling out) or "crossfit".
    post: whether the last two take residuals from least squares on the selected columns.
    standardize: as in `lasso`. The plug-in rule does not depend on it.
    folds, repeats: of cross-fitting. Folds may be labels. Random ones are repeated five times.
    small_sample: False drops every correction factor, and uses normal quantiles.
    missing: "drop" or "indicator", for candidates with missing values.
    """
    arguments = dict(locals())
    return _run(_read(arguments, instrumented=False), Options.among(arguments))


@public
def iv(
    formula: str,
    data: Any,
    *,
    method: str = "2sls",
    fuller: float = 1.0,
    targets: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    penalty: Any = "plugin",
    selection: str = "double",
    post: bool = True,
    standardize: bool = True,
    folds: Any = 5,
    repeats: int | None = None,
    small_sample: bool = True,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Instrumental variables, as in `"y ~ x + lasso(w1 + w2) | state | d ~ lasso(z1 + z2)"`.

    Returns an `IVEffect`, or for several outcomes, a mapping from each to its own.

    method: "2sls", "liml", "fuller", "gmm" (two-step) or "ujive".
    fuller: Fuller's constant.
    vcov: as in `ols`, or "bekker". By default, LIML and Fuller report the larger of Bekker's
        many-instrument error and the sandwich.
    The other options are those of `ols`.
    """
    arguments = dict(locals())
    return _run(_read(arguments, instrumented=True), Options.among(arguments))


@public
def double_selection(
    X: Any,
    y: Any,
    *,
    d: Any,
    keep: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    penalty: Any = "plugin",
    selection: str = "double",
    post: bool = True,
    standardize: bool = True,
    intercept: bool = True,
    folds: Any = 5,
    repeats: int | None = None,
    small_sample: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """The effect of `d` on `y`, with controls selected from `X`. Both may have several columns.

    keep: the names or positions of columns of X that are always controlled for.
    The other options are those of `ols`.
    """
    options = Options.among(locals())
    inputs = {"outcomes": ("y", y), "regressors": ("d", d)}
    if X is not None:
        inputs["candidates"] = ("X", X)
    sample = from_arrays(
        inputs, weights, cluster, intercept=flag("intercept", intercept), folds=options.fold_labels
    )
    treatments = slice(sample.regressors.width)
    return _run([_keeping(sample, keep)], options._replace(targets=treatments))


@public
def lasso_iv(
    X: Any,
    y: Any,
    *,
    d: Any,
    Z: Any,
    select: str = "instruments",
    method: str = "2sls",
    fuller: float = 1.0,
    keep: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    penalty: Any = "plugin",
    selection: str = "double",
    post: bool = True,
    standardize: bool = True,
    intercept: bool = True,
    folds: Any = 5,
    repeats: int | None = None,
    small_sample: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """The effect of the endogenous `d` on `y`, with instruments `Z` and controls `X` or None.

    select: among "instruments", "controls", "both" or "none".
    keep: the names, or the positions in X, of controls or instruments that are always used.
    The other options are those of `iv`.
    """
    options = Options.among(locals())
    among = choice("select", select, ("instruments", "controls", "both", "none"))
    inputs = {"outcomes": ("y", y), "endogenous": ("d", d)}
    role = "instrument_candidates" if among in ("instruments", "both") else "instruments"
    inputs[role] = ("Z", Z)
    if X is not None:
        inputs["candidates" if among in ("controls", "both") else "regressors"] = ("X", X)
    sample = from_arrays(
        inputs, weights, cluster, intercept=flag("intercept", intercept), folds=options.fold_labels
    )
    return _run([_keeping(sample, keep)], options._replace(targets=slice(0)))


@public
def compare_iv(
    formula: str,
    data: Any,
    *,
    methods: Any = tuple(METHODS),
    vcov: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    penalty: Any = "plugin",
    small_sample: bool = True,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Each estimator on the selected instruments and on all of them, as one table.

    A method that is not defined for a set of instruments has NaN there, and the reason in `note`.
    """
    arguments = dict(locals())
    names = [choice("Each of methods", method, METHODS) for method in as_list(methods)]
    sample, *others = _read(arguments | {"folds": 5}, instrumented=True)
    if others or sample.outcomes.width > 1:
        raise ValueError("compare_iv takes one outcome.")
    options = Options.among(arguments)._replace(targets=slice(0))
    return comparison(Pipeline(sample, options, list(sample.outcomes.names)), names)


def _read(arguments: dict[str, Any], *, instrumented: bool) -> list[Sample]:
    formula, folds = arguments["formula"], Options(folds=arguments["folds"]).fold_labels
    if not isinstance(formula, str):
        on_arrays = "lasso_iv" if instrumented else "double_selection"
        raise TypeError(f"The first argument must be a formula. For arrays, use {on_arrays}().")
    given = {name: arguments[name] for name in ("weights", "cluster", "missing")}
    reading = Reading(**given, folds=folds, threads=thread_count(arguments["threads"]))
    model = Model(formula, arguments["data"], reading)
    targets = arguments.get("targets", ())
    for name in model.formula.repeated:
        if targets is None or name in as_list(targets):
            raise ValueError(
                f"{name!r} is both a target and, inside lasso(...), one of its own candidate "
                "controls. Remove it from one place."
            )
    if bool(model.formula.endogenous) != instrumented:
        raise ValueError(
            "iv() needs a last part `| endogenous ~ instruments` in its formula."
            if instrumented
            else "This formula has instruments. Use iv() for it."
        )
    return model.for_effects()


def _keeping(sample: Sample, keep: Any) -> Sample:
    """Moves the columns that `keep` names from the candidates to those that are always used."""
    wanted = as_list(keep)
    if not wanted:
        return sample
    instruments = {*sample.instrument_candidates.names, *sample.instrument_candidates.sources}
    moved: dict[str, Any] = {}
    for source, target in (("candidates", "regressors"), ("instrument_candidates", "instruments")):
        block: Block = getattr(sample, source)
        kept = block.locate(
            [name for name in wanted if (name in instruments) == (target == "instruments")], "keep"
        )
        moved[source] = block.take(np.setdiff1d(np.arange(block.width), kept))
        moved[target] = stack([getattr(sample, target), block.take(kept)])
    return replace(sample, **moved)


def _run(samples: list[Sample], options: Options) -> Any:
    outcomes = [name for sample in samples for name in sample.outcomes.names]
    effects = [
        effect for sample in samples for effect in Pipeline(sample, options, outcomes).results()
    ]
    return (
        effects[0] if len(effects) == 1 else Effects({effect.outcome: effect for effect in effects})
    )
