"""What a worker does: draw, estimate and score, with one row for each estimator and term."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..data.checks import WORKER, Worker, listing
from ..data.frame import is_real
from ..data.sources import pandas_index
from .designs import Draw
from .reading import UNNAMED, Reading, read

_OF_TERM = ("estimate", "se", "lower", "upper", "truth", "selected")
OF_FIT = ("n_selected", "true_selected", "false_selected", "prediction_error")
#: The table's columns and their types. Objects are text or None.
COLUMNS: dict[str, type] = {
    "replication": np.int64,
    "estimator": object,
    "term": object,
    **dict.fromkeys((*_OF_TERM, *OF_FIT), np.float64),
    "warning": object,
    "error": object,
}
Rows: TypeAlias = dict[str, NDArray[Any]]
Truth: TypeAlias = Mapping[str, float] | float | None

_BLANK = (None, *[math.nan] * len(_OF_TERM))
_UNKNOWN = Draw()


def stream(seed: int, replication: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(replication,)))


def as_truth(truth: Any) -> Truth:
    if truth is None or isinstance(truth, Mapping):
        return truth
    if is_real(truth):
        return float(truth)
    if pandas_index(truth) is not None:
        return dict(truth.items())
    if isinstance(truth, (np.ndarray, list, tuple)) and np.ndim(truth) == 1:
        return {f"x{j}": value for j, value in enumerate(truth)}
    raise TypeError(
        "truth must be a mapping from terms to numbers, a vector, a number, or a function of the "
        f"data that returns one of those, not {type(truth).__name__}."
    )


def take(rows: Rows, index: NDArray[Any]) -> Rows:
    return {name: column[index] for name, column in rows.items()}


def succeeded(rows: Rows) -> NDArray[np.bool_]:
    return np.array([error is None for error in rows["error"]], dtype=bool)


def join(parts: Sequence[Rows]) -> Rows:
    """The parts in order of replication. Each replication lies in one part."""
    rows = {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
    order = np.argsort(rows["replication"], kind="stable")
    return {name: rows.pop(name)[order] for name in COLUMNS}


@dataclass(frozen=True)
class Study:
    draw: Callable[[np.random.Generator], Any]
    estimators: dict[str, Callable[[Any], Any]]
    seed: int
    truth: Truth | Callable[[Any], Any]
    terms: frozenset[str] | None
    level: float
    #: For each fit that does not set its own.
    threads: int

    def run(self, replications: NDArray[np.int64]) -> tuple[Rows, float]:
        """The rows, and the seconds that one replication took."""
        start, worker = time.perf_counter(), Worker(self.threads, [])
        token = WORKER.set(worker)
        try:
            rows = [row for r in replications.tolist() for row in self._replicate(r, worker)]
        finally:
            WORKER.reset(token)
        columns = zip(COLUMNS.items(), zip(*rows, strict=True), strict=True)
        found: Rows = {name: np.array(column, dtype=kind) for (name, kind), column in columns}
        return found, (time.perf_counter() - start) / len(replications)

    def _replicate(self, replication: int, worker: Worker) -> list[tuple[Any, ...]]:
        failed = (*_BLANK, *[math.nan] * len(OF_FIT))
        try:
            data = self.draw(stream(self.seed, replication))
            known = data if isinstance(data, Draw) else _UNKNOWN
            truth = self.truth(data) if callable(self.truth) else self.truth
            truth = as_truth(known.truth if truth is None else truth)
        except Exception as error:
            message = f"In the draw: {_describe(error)}"
            return [(replication, name, *failed, None, message) for name in self.estimators]
        rows = []
        for name, estimator in self.estimators.items():
            worker.warnings.clear()
            try:
                scores, failure = self._score(estimator(data), truth, known), None
            except Exception as error:
                scores, failure = [failed], _describe(error)
            warning = " ".join(dict.fromkeys(worker.warnings)) or None
            rows += [(replication, name, *score, warning, failure) for score in scores]
        return rows

    def _score(self, result: Any, truth: Truth, known: Draw) -> list[tuple[Any, ...]]:
        found = read(result, self.level)
        if isinstance(truth, Mapping) and len(truth) == 1 and found.terms == [UNNAMED]:
            found = found._replace(terms=list(truth))
        named = truth if isinstance(truth, Mapping) else _of_lone_term(truth, found)
        chosen = set(found.selected or ())
        errors = found.se or [math.nan] * len(found.terms)
        of_terms: list[tuple[Any, ...]] = [
            (
                term,
                estimate,
                se,
                estimate - found.critical * se,
                estimate + found.critical * se,
                float(named.get(term, math.nan)),
                float(term in chosen) if found.candidates else math.nan,
            )
            for term, estimate, se in zip(found.terms, found.estimates, errors, strict=True)
            if self.terms is None or term in self.terms
        ]
        of_fit = (*_selections(found, named, known), _prediction_error(result, known))
        return [(*of_term, *of_fit) for of_term in of_terms or [_BLANK]]


def _of_lone_term(truth: float | None, found: Reading) -> dict[str, float]:
    if truth is None:
        return {}
    terms = [term for term in found.terms if term != "Intercept"] or found.terms
    if len(terms) > 1:
        raise ValueError(f"truth is one number, but the terms are {listing(terms)}. Map each name.")
    return {terms[0]: truth}


def _selections(found: Reading, truth: Mapping[str, float], known: Draw) -> tuple[float, ...]:
    """How many columns are selected, how many of them rightly, and how many wrongly."""
    if found.selected is None:
        return math.nan, math.nan, math.nan
    size, support = len(found.selected), known.support
    if support is None and found.candidates and not truth.keys().isdisjoint(found.terms):
        support = {term for term, value in truth.items() if value}
    if support is None:
        return size, math.nan, math.nan
    right = sum(name in support for name in found.selected)
    return size, right, size - right


def _prediction_error(result: Any, known: Draw) -> float:
    if known.X_test is None or not hasattr(result, "predict"):
        return math.nan
    gaps = np.ravel(known.y_test) - np.ravel(result.predict(known.X_test))
    return float(np.mean(gaps**2))


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
