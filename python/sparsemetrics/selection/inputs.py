"""`(X, y)` or `(formula, data)` as a task for any selector."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..algebra.within import Within
from ..data.arrays import as_vector
from ..data.block import Block, Floats, as_list
from ..data.checks import choice, flag, integer, listing, thread_count
from ..data.model import Model, Reading
from ..data.moments import Moments
from ..data.sample import Sample, from_arrays
from ..data.sources import pandas_index
from .engine import Columns, Fits, Grid, Objective, Task


class Options(NamedTuple):
    """The keywords that the selectors share."""

    data: Any = None
    family: str = "gaussian"
    weights: Any = None
    penalty_factor: Any = None
    keep: Any = None
    cluster: Any = None
    standardize: bool = True
    intercept: bool = True
    missing: str = "error"
    seed: int = 0
    threads: int | None = None

    @property
    def logit(self) -> bool:
        return choice("family", self.family, ("gaussian", "binomial")) == "binomial"

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> Options:
        return Options(**{name: arguments[name] for name in Options._fields if name in arguments})


def load(
    X: Any, y: Any, options: Options, l1_ratio: float = 1.0, folds: Any = None
) -> tuple[Sample, Task]:
    """`folds` is a label for each row, or with a formula, a column's name.

    `X` may be a `Sample`, so that a selector can be repeated on parts of data that were read once.
    """
    logit, keep = options.logit, as_list(options.keep)
    intercept = flag("intercept", options.intercept)
    if isinstance(X, Sample):
        sample = X
    elif isinstance(X, str):
        model = read_formula(X, y, options, folds, {name for name in keep if isinstance(name, str)})
        sample, kept_terms = model.for_selection()
        keep += kept_terms
        if logit and sample.effects:
            raise ValueError(
                "A logit cannot absorb fixed effects. "
                "Add them as C(...) terms, and name those in keep=."
            )
    elif isinstance(X, Moments):
        _check_moments(y, options, folds, logit=logit)
        sample = X.sample(intercept)
    else:
        if options.data is not None or options.missing != "error":
            raise TypeError("data= and missing= go with a formula, such as 'y ~ .'.")
        inputs = {"candidates": ("X", X), "outcomes": ("y", y)}
        sample = from_arrays(
            inputs, options.weights, options.cluster, intercept=intercept, logit=logit, folds=folds
        )
    x = sample.candidates
    if sample.outcomes.width != 1:
        raise ValueError(
            f"Selection takes one outcome, but got {sample.outcomes.width}: "
            f"{listing(sample.outcomes.names, 4)}."
        )
    if not x.width:
        raise ValueError("There are no columns to choose among.")
    factors = _factors(options.penalty_factor, x)
    if keep:
        factors[x.locate(keep, "keep")] = 0
    objective = Objective(
        factors, l1_ratio, logit, flag("standardize", options.standardize), sample.intercept
    )
    outcome = np.ascontiguousarray(sample.outcomes.dense()[:, 0])
    within = Within.of(sample, thread_count(options.threads))
    seed = integer("seed", options.seed)
    return sample, Task(
        x, outcome, within, objective, sample.clusters, seed, sample.folds, sample.counts
    )


def read_formula(formula: str, data: Any, options: Options, folds: Any, kept: set[str]) -> Model:
    """Every regressor is a candidate, but for those `kept` or outside a `lasso(...)`."""
    if data is not None and options.data is not None:
        raise TypeError("A formula takes its data once: as the second argument, or as data=.")
    given = options.weights, options.cluster, options.missing, options.logit, options.intercept
    reading = Reading(*given, folds, thread_count(options.threads))
    return Model(formula, options.data if data is None else data, reading, selecting=kept)


def _check_moments(y: Any, options: Options, folds: Any, *, logit: bool) -> None:
    if y is not None or options.data is not None:
        raise TypeError(
            "Moments hold their own outcome, so they take no y or data. "
            'Name the other arguments, as in penalty="bic".'
        )
    if logit:
        raise ValueError("A logit needs the rows, which Moments do not keep. Pass (X, y).")
    settled = {
        "weights": options.weights is not None,
        "cluster": options.cluster is not None,
        "folds": folds is not None,
        "missing": options.missing != "error",
    }
    for name in filter(settled.get, settled):
        remedy = "a folds column that keeps clusters whole" if name == "cluster" else f"{name}="
        raise ValueError(
            f"{name}= needs the rows, which Moments do not keep. Give Moments.from_frames {remedy}."
        )


def _factors(given: Any, x: Block) -> Floats:
    factors = np.ones(x.width)
    index = pandas_index(given)
    if isinstance(given, Mapping) or (index is not None and index.dtype.kind not in "iu"):
        for name, factor in given.items():
            factors[x.locate(name, "penalty_factor")] = as_vector([factor], "penalty_factor")
    elif given is not None:
        factors = as_vector(given, "penalty_factor").copy()
        if len(factors) != x.width:
            raise ValueError(
                f"penalty_factor has {len(factors):,} values, but there are {x.width:,} columns."
            )
    if given is not None and not (factors >= 0).all():
        j = int(np.argmin(factors >= 0))
        raise ValueError(
            f"penalty_factor must be zero or more, but for {x.names[j]!r} it is {factors[j]:g}."
        )
    return factors


def column_notes(x: Block, columns: Columns, l1_ratio: float) -> list[str]:
    """Name the columns that could not enter, or only together."""
    notes, name = [], x.names.__getitem__
    if columns.constant:
        cause = "constant or explained by the unpenalised terms"
        notes.append(f"Left at 0, being {cause}: {listing(columns.constant, text=name)}.")
    if columns.twins:
        sets = listing(
            columns.twins,
            text=lambda twins: " = ".join(map(name, twins[:6])) + " = ..." * (len(twins) > 6),
        )
        fate = "only the first can enter" if l1_ratio == 1 else "they share their coefficient"
        notes.append(f"Duplicate columns, up to scale; at equal penalties {fate}: {sets}.")
    return notes


def survey_notes(task: Task) -> list[str]:
    """For a method that is no lasso: one that selects nothing still finds what is degenerate."""
    return fit_notes(task, task.path(Grid(count=1)), 1.0)


def fit_notes(task: Task, fits: Fits, l1_ratio: float) -> list[str]:
    flat = [
        "The outcome is constant, or explained by the unpenalised terms, so nothing is selected."
    ]
    notes = flat if fits.null_deviance == 0 else []
    if (worst := fits.kkt.max()) > 1e-7:
        notes.append(
            f"Rounding error leaves a KKT violation of up to {worst:.0e} of lambda, which is tiny "
            "for these columns. Coefficients of nearly dependent columns are then uncertain."
        )
    return notes + column_notes(task.x, fits.columns, l1_ratio)
