"""Whatever an estimator returns, as estimates by term."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.block import Numbered
from ..data.frame import is_real
from ..data.sources import pandas_index
from ..effects.results import Effect, Effects
from ..selection.linear import LinearFit
from ..selection.plugin import upper_quantile
from ..selection.stability.result import StabilityFit

#: The term of an estimate that has no name, unless the truth has just one.
UNNAMED = "estimate"


class Reading(NamedTuple):
    terms: Sequence[str]
    estimates: Sequence[float]
    se: Sequence[float] | None = None
    #: How many standard errors an interval reaches to either side.
    critical: float = math.nan
    #: The selected columns, if the estimator selects.
    selected: Sequence[str] | None = None
    #: Whether the terms are the columns that were chosen among, as in a fit.
    candidates: bool = False


def read(result: Any, level: float) -> Reading:
    """This package's results are read without making a pandas object, which costs a small fit."""
    if isinstance(result, Effect):
        found = result.estimate
        selected = [*result.selected_controls, *result.selected_instruments]
        return Reading(
            found.names,
            found.coef.tolist(),
            found.se.tolist(),
            found.critical(level),
            selected if result.rule else None,
        )
    if isinstance(result, LinearFit):
        names = list(result.layout.names)
        return Reading(names, result.slopes.tolist(), selected=result.selected, candidates=True)
    if isinstance(result, StabilityFit):
        names = list(result.layout.names)
        return Reading(names, [math.nan] * len(names), selected=result.selected, candidates=True)
    if isinstance(result, Effects):
        raise TypeError("The estimator returned several outcomes. Return one, as result[outcome].")
    return _foreign(result, upper_quantile((1 - level) / 2))


def _foreign(result: Any, critical: float) -> Reading:
    if is_real(result) or (isinstance(result, tuple) and len(result) == 2):
        result = {UNNAMED: result}
    if isinstance(result, Mapping) and result:
        pairs = [v if isinstance(v, tuple) else (v, math.nan) for v in result.values()]
        if all(len(pair) == 2 and all(map(is_real, pair)) for pair in pairs):
            estimates, errors = np.array(pairs, dtype=np.float64).T.tolist()
            return Reading([str(name) for name in result], estimates, errors, critical)
    if hasattr(result, "coef_"):
        coef = np.ravel(result.coef_)
        names = list(getattr(result, "feature_names_in_", Numbered("x", range(len(coef)))))
        selected = [names[j] for j in np.flatnonzero(coef)]
        return Reading(names, coef.tolist(), selected=selected, candidates=True)
    coef, se = result, None
    if pandas_index(result) is None:
        for of_coef, of_se in (("coef", "se"), ("params", "bse"), ("params", "std_errors")):
            if hasattr(result, of_coef) and hasattr(result, of_se):
                parts = getattr(result, of_coef), getattr(result, of_se)
                coef, se = (part() if callable(part) else part for part in parts)
                break
    values, index = np.atleast_1d(coef), pandas_index(coef)
    if values.ndim != 1 or values.dtype.kind not in "fiub" or not len(values):
        raise TypeError(
            f"Cannot read estimates from the {type(result).__name__} that the estimator returned. "
            "Return a result, a number, a pair (estimate, se), or a mapping from terms to those."
        )
    return Reading(
        list(Numbered("x", range(len(values))) if index is None else map(str, index)),
        values.astype(np.float64).tolist(),
        None if se is None else np.array(se, dtype=np.float64, ndmin=1).tolist(),
        critical,
    )
