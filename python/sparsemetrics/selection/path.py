"""Fits along a path of penalties."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.block import Floats, Indices
from ..data.checks import check_size, choice, count, number, public
from ..data.labelled import table
from ..result import Result
from .engine import Fits, Grid, Task, as_lambdas
from .inputs import Options, fit_notes, load
from .linear import Layout

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ..report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """Every array has one entry, or one row, for each of `lambdas`."""

    method: str
    layout: Layout
    lambdas: Floats
    #: With fixed effects, their weighted mean.
    intercept: Floats
    #: The largest violation of an optimality condition, as a share of lambda.
    kkt: Floats
    #: The share of the deviance around the intercept or fixed effects that the fit explains.
    explained: Floats
    #: The positions of the columns that are ever nonzero, and their coefficients.
    support: Indices
    values: Floats
    #: The standard deviations of those columns.
    sd: Floats
    notes: list[str]

    @staticmethod
    def of(
        method: str,
        layout: Layout,
        task: Task,
        fits: Fits,
        notes: list[str],
        order: Indices | slice = slice(None),
    ) -> Path:
        total = task.total_deviance(fits)
        explained = 1 - fits.deviance / total if total else np.zeros(len(fits.lambdas))
        per_lambda = (fits.lambdas[order], fits.intercept[order], fits.kkt[order], explained[order])
        per_column = (fits.support, fits.values[order], fits.columns.sd)
        return Path(method, layout, *per_lambda, *per_column, notes)

    @cached_property
    def coef(self) -> Floats:
        """Lambdas by columns, in the units of the data."""
        shape = (len(self.lambdas), len(self.layout.names))
        check_size("The path's coefficients", *shape, "read .support and .values instead")
        coef = np.zeros(shape)
        coef[:, self.support] = self.values
        return coef

    @property
    def df(self) -> Indices:
        """How many coefficients are nonzero."""
        return np.asarray(np.count_nonzero(self.values, axis=1))

    @property
    def names(self) -> list[str]:
        return list(self.layout.names)

    def tidy(self) -> pd.DataFrame:
        """One row for each nonzero coefficient at each lambda."""
        steps, columns = np.nonzero(self.values)
        names = np.array([self.layout.names[j] for j in self.support.tolist()], dtype=object)
        return table(
            {
                "lambda": self.lambdas[steps],
                "term": names[columns],
                "estimate": self.values[steps, columns],
            }
        )

    def summary(self) -> Summary:
        from ..report.summary import Table, roll, summarize

        order, df = np.argsort(-self.lambdas, kind="stable"), self.df
        steps = order[np.unique(np.linspace(0, len(order) - 1, 10).round().astype(int))].tolist()
        rows = [[float(self.lambdas[m]), int(df[m]), float(self.explained[m])] for m in steps]
        active = self.values[order] != 0
        entry = active.argmax(axis=0)
        size = np.abs(self.values[order[entry], np.arange(len(entry))]) * self.sd
        first = self.support[np.lexsort([-size, entry])].tolist()
        lead = "In order of entry" if entry.any() else "Largest first"
        exactness = f"Largest KKT violation: {self.kkt.max():.0e} of lambda."
        parts: list[str | Table] = [
            f"{lead}: {roll([self.layout.names[j] for j in first])}." if first else "",
            Table(["lambda", "nonzero", "explained"], rows),
            f"{self.layout.describe()} {exactness}",
        ]
        return summarize(self._title(), parts, self.notes)

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        top: int | None = None,
        terms: Any = None,
        standardize: bool = True,
    ) -> Axes:
        """Draw every coefficient against the penalty. The only kind is "path".

        top, terms: how many of the largest to name, or which.
        standardize: show coefficients per standard deviation of their column.
        """
        from .draw import path

        choice("kind", "path" if kind is None else kind, ["path"])
        return path(self, ax, top, terms, standardize)

    def _title(self) -> str:
        sizes = f"{len(self.lambdas):,} lambdas, {self.df.min():,} to {self.df.max():,}"
        columns = count(len(self.layout.names), "column")
        return f"{self.method} path of {self.layout.outcome}: {sizes} of {columns}"

    def __repr__(self) -> str:
        return f"<{self._title()}>"


def method_name(l1_ratio: float, logit: bool) -> str:
    name = {0.0: "ridge", 1.0: "lasso"}.get(l1_ratio, "elastic net")
    return f"Logit {name}" if logit else name.capitalize()


@public
def lasso_path(
    X: Any,
    y: Any = None,
    family: str = "gaussian",
    l1_ratio: float = 1.0,
    lambdas: Any = None,
    weights: Any = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    *,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    keep: Any = None,
    data: Any = None,
    missing: str = "error",
    threads: int | None = None,
) -> Path:
    """Solve the elastic net exactly at every penalty of a path.

    Takes `(X, y)` or `(formula, data)`. With s the standard deviations and f the penalty factors,
    it minimises

        RSS / 2n + lambda * sum f (l1_ratio * s|b| + (1 - l1_ratio) * (s b)^2 / (2 sd(y)))

    Without `standardize`, s and sd(y) are one. A logit has the mean negative log likelihood as its
    loss, and no sd(y).

    lambdas: the penalties, in any order. By default, `n_lambdas` of them fall evenly in logarithm
        from the first at which a column enters, to `lambda_min_ratio` of that (1e-4, or 1e-2 if
        there are more columns than rows). A ridge's grid spans its singular values.
    The other options are those of `elastic_net`.
    """
    ratio = number("l1_ratio", l1_ratio, 0, 1)
    given = None if lambdas is None else as_lambdas(lambdas)
    grid = Grid.default(n_lambdas, lambda_min_ratio) if given is None else Grid.at(given)
    sample, task = load(X, y, Options.among(locals()), ratio)
    with sample.explained():
        fits = task.path(grid)
    notes = [*sample.notes, *fit_notes(task, fits, ratio)]
    order = slice(None) if given is None else np.argsort(np.argsort(-given, kind="stable"))
    return Path.of(
        method_name(ratio, task.objective.logit), Layout.of(sample), task, fits, notes, order
    )
