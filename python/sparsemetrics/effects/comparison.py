"""Every instrumental-variables estimator on the selected instruments and on all of them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..data.block import Floats
from ..data.labelled import table
from .equation import Equation
from .estimators import instrumental
from .pipeline import Pipeline
from .system import System

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("instruments", "count", "method", "term", "estimate", "se", "note")


def comparison(pipeline: Pipeline, methods: Sequence[str]) -> pd.DataFrame:
    with pipeline.sample.explained():
        (plan,) = pipeline.plans()
        ((selected, y),) = plan.equations
        equations = {"all": selected}
        if offered := range(pipeline.sample.instrument_candidates.width):
            everything = pipeline.roles.equation(list(plan.selection.controls), offered)
            equations = {"selected": selected, "all": everything}
        rows = [
            (label, *row)
            for label, equation in equations.items()
            for row in _rows(pipeline, equation, y, methods)
        ]
    pipeline.errors.caution()
    return table({name: [row[j] for row in rows] for j, name in enumerate(_COLUMNS)})


def _rows(
    pipeline: Pipeline, equation: Equation, y: Floats, methods: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    terms, system = equation.endogenous.names, None
    for method in methods:
        try:
            system = system or System(equation, y, pipeline.errors)
            found = instrumental(system, method, pipeline.fuller)
            figures = [(*pair, found.vcov) for pair in zip(found.coef, found.se, strict=True)]
        except ValueError as error:
            pipeline.sample.require_finite()
            figures = [(math.nan, math.nan, str(error))] * len(terms)
        size = equation.instruments.width if system is None else system.size
        for term, figure in zip(terms, figures, strict=True):
            yield size, method, term, *figure
