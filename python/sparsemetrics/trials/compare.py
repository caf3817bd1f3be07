"""Runs each selector on a pilot, and again inside every fold."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.block import Indices, as_list
from ..data.checks import choice, public, quiet, warn
from ..data.sample import Sample
from ..progress import progress
from ..selection.inputs import Options, load
from ..selection.penalized import elastic_net
from ..selection.rules import CV
from ..selection.stability.api import stability_selection
from ..selection.subsets.api import best_subset, stepwise
from .comparison import Comparison, Row
from .design import Design, single
from .formulas import trial_size
from .pilot import Explained, Pilot, as_folds, as_seconds, usual_folds
from .wording import describe_icc

METHODS = ("ols", "subset", "stepwise", "cv", "cv1se", "plugin", "elastic_net", "stability")


@public
def compare(
    X: Any,
    y: Any = None,
    methods: Any = None,
    *,
    n: float | None = None,
    clusters: float | None = None,
    cluster_size: float | None = None,
    icc: float | None = None,
    treated: float = 0.5,
    attrition: float = 0.0,
    take_up: float = 1.0,
    alpha: float = 0.05,
    power: float = 0.8,
    sides: int = 2,
    sd: float = 1.0,
    keep: Any = None,
    cluster: Any = None,
    weights: Any = None,
    folds: Any = None,
    time_limit: float | None = 60,
    data: Any = None,
    missing: str = "error",
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """What each method selects in `(X, y)` or `(formula, data)`, and what a trial gains by it.

    methods: any of "ols", "subset", "stepwise", "cv", "cv1se", "plugin", "elastic_net" and
        "stability". The default is all that the data allow.
    n, clusters, cluster_size, icc: the trial, as in `mde`. The default is one like the pilot, in
        its clusters if it has any, and `icc` defaults to the pilot's.
    cluster: the pilot's clusters, which folds keep whole.
    folds: how many, or each row's fold, or a `CV`. The default is 10, drawn three times.
    time_limit: seconds for all the best-subset searches together.
    The other options are those of `mde` and `elastic_net`.
    """
    arguments = dict(locals())
    design, rule = Design.among(arguments), as_folds(folds)
    names = (
        METHODS if methods is None else [choice("methods", m, METHODS) for m in as_list(methods)]
    )
    if not names:
        raise ValueError("methods is empty. Name at least one, or leave it out for all.")
    sample, task = load(X, y, Options.among(arguments), folds=rule and rule.labels)
    with sample.explained():
        pilot = Pilot(task, rule, sample.outcomes.names[0])
        design, units, size, notes = _trial(pilot, design, arguments)
        selectors = _Selectors(pilot, replace(sample, folds=None), time_limit, threads)
        rows = {}
        with progress("Comparing") as watch, quiet():
            for done, method in enumerate(dict.fromkeys(names)):
                try:
                    columns, chosen = selectors.run(method, watch, done, len(names))
                except ValueError as error:
                    if methods is not None:
                        raise ValueError(f"Method {method!r} failed: {error}") from None
                    notes.append(f"Left out {method}: {error}")
                    continue
                explained = pilot.explained(pilot.errors(chosen))
                # What other folds' choices explain is no credit to a choice of nothing.
                credit = explained if len(columns) else Explained(0.0, 0.0, 0.0)
                rows[method] = Row(
                    [task.x.names[j] for j in columns.tolist()],
                    pilot.in_sample(columns),
                    explained,
                    float(pilot.adjusted(design, columns, credit).mde(units, size)),
                )
    if not selectors.proved:
        notes.append(
            warn(
                f"A best-subset search stopped at time_limit={time_limit:g}, so its choice is the "
                'best found and is not proved. Raise time_limit, or leave "subset" out of methods.'
            )
        )
    return Comparison(
        outcome=sample.outcomes.names[0],
        nobs=sample.nobs,
        variables=list(task.x.names),
        folds=pilot.folds,
        n=units * size,
        clusters=None if design.icc is None else units,
        icc=design.icc,
        unadjusted=float(design.mde(units, size)),
        notes=[*sample.notes, *pilot.notes(design), *notes, *selectors.notes],
        _design=design,
        _rows=rows,
    )


def _trial(
    pilot: Pilot, design: Design, arguments: dict[str, Any]
) -> tuple[Design, float, float, list[str]]:
    """The design, how many units it randomises, their size, and what was assumed."""
    names = ("n", "clusters", "cluster_size", "icc")
    given = {name: single(name, arguments[name]) for name in names if arguments[name] is not None}
    rows, clustering, notes = pilot.task.within.rows, pilot.clustering, []
    clustered = bool(given.keys() - {"n"}) if given else clustering is not None
    icc = given.pop("icc", None)
    if not given:
        given = {"n": rows}
        if clustering is not None:
            given["clusters"] = clustering.factor.count
    if clustered and icc is None:
        icc = pilot.estimable().icc()
        notes.append(describe_icc(pilot.estimable()))
    design = design._replace(icc=icc)
    return design, *trial_size(design, given), notes


class _Selectors:
    """Each method is the public function of its name, with that function's defaults."""

    def __init__(
        self, pilot: Pilot, sample: Sample, time_limit: float | None, threads: int | None
    ) -> None:
        self._pilot, self._sample, self._threads = pilot, sample, threads
        self._seconds = as_seconds(time_limit)
        self._positions = {name: j for j, name in enumerate(sample.candidates.names)}
        self._kept = np.flatnonzero(pilot.task.objective.factors == 0)
        self.proved = True
        self.notes: list[str] = []

    def run(
        self, method: str, watch: Callable[[float], None], done: int, total: int
    ) -> tuple[Indices, list[Indices]]:
        """The columns chosen in the whole pilot, and in each training set."""
        sets = [np.arange(self._sample.nobs), *self._pilot.training()]
        if method == "ols":
            every = np.arange(self._sample.candidates.width)
            return every, [every] * (len(sets) - 1)
        chosen, deadline = [], time.monotonic() + self._seconds
        for k, rows in enumerate(sets):
            seconds = max(deadline - time.monotonic(), 0) / (len(sets) - k)
            fit = self._fit(method, rows, seconds)
            if not k:
                known = {*self._sample.notes, *(note.split(": ", 1)[1] for note in self.notes)}
                self.notes += [f"{method}: {note}" for note in fit.notes if note not in known]
            selected = np.array([self._positions[name] for name in fit.selected], dtype=np.intp)
            chosen.append(np.union1d(selected, self._kept))
            watch((done + (k + 1) / len(sets)) / total)
        return chosen[0], chosen[1:]

    def _fit(self, method: str, rows: Indices, seconds: float) -> Any:
        task, sample = self._pilot.task, self._sample.take(rows)
        shared: dict[str, Any] = {"keep": self._kept, "seed": task.seed, "threads": self._threads}
        if method == "subset":
            fit = best_subset(sample, time_limit=seconds, all_sizes=False, **shared)
            self.proved &= fit.optimal
            return fit
        if method == "stepwise":
            return stepwise(sample, **shared)
        if method == "stability":
            return stability_selection(sample, **shared)
        folds = usual_folds(len(rows), sample.clusters)
        penalty = method if method == "plugin" else CV(folds, "1se" if method == "cv1se" else "min")
        mix = 0.5 if method == "elastic_net" else 1.0
        return elastic_net(sample, penalty=penalty, l1_ratio=mix, **shared)
