"""The best models of each size, and the one that is chosen among them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data.block import Floats
from ...data.checks import listing, public
from ...data.labelled import table
from ..criteria import LABELS, Criteria
from ..linear import LinearFit
from .problem import Model, Ranking

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ...report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SubsetFit(LinearFit):
    """The chosen model. A size counts variables, with a factor as one, and not those in `keep`."""

    size: int
    #: "cv", or the name of a criterion.
    criterion: str
    #: Whether the search proved that nothing is better. Stepwise selection never does.
    optimal: bool
    #: At most this share of any size's RSS, or of the winner's objective, may be left to gain.
    gap: float
    #: The variables on offer.
    variables: list[str]
    #: What is known of each size that was searched.
    rankings: dict[int, Ranking]
    #: By size, the held-out mean squared error and its standard error.
    cv: tuple[Floats, Floats] | None
    _members: list[list[int]]
    _kept: list[int]
    _criteria: Criteria

    @property
    def rss(self) -> Floats:
        """The least RSS of each size from 0, or NaN for a size that was not searched."""
        return np.array([np.nan if model is None else model.rss for model in self._best()])

    @property
    def subsets(self) -> list[Any]:
        """The columns of the best model of each size from 0, or None if it was not searched."""
        return [None if model is None else self._names(model) for model in self._best()]

    def _best(self) -> list[Model | None]:
        return [
            self.rankings[k].models[0] if k in self.rankings else None
            for k in range(max(self.rankings) + 1)
        ]

    def _names(self, model: Model) -> list[str]:
        columns = sorted([*self._kept, *(j for v in model.variables for j in self._members[v])])
        return [self.layout.names[j] for j in columns]

    def scores(self) -> pd.DataFrame:
        """By size: the RSS, the R-squared net of what is always in, and every criterion."""
        return table(
            self._scores([ranking.models[0] for ranking in self.rankings.values()])
            | self._held_out(),
            list(self.rankings),
            "size",
        )

    def inclusion(self) -> pd.DataFrame:
        """By size, whether each variable that is ever in the best model is in it."""
        chosen = [set(ranking.models[0].variables) for ranking in self.rankings.values()]
        grid = {
            self.variables[v]: [v in variables for variables in chosen]
            for v in sorted(set().union(*chosen))
        }
        return table(grid, list(self.rankings), "size")

    def table(self) -> pd.DataFrame:
        """`inclusion` and `scores` side by side."""
        inclusion = self.inclusion()
        scores = self.scores().rename(
            columns=lambda name: f"{name}_score" if name in inclusion else name
        )
        return inclusion.join(scores)

    def models(self) -> pd.DataFrame:
        """The `top` models of each size, the best first."""
        rows = [
            (k, place, model)
            for k, ranking in self.rankings.items()
            for place, model in enumerate(ranking.models, 1)
        ]
        models = [model for *_, model in rows]
        labels = {"size": [row[0] for row in rows], "place": [row[1] for row in rows]}
        return table(
            labels | {"columns": [self._names(model) for model in models]} | self._scores(models)
        )

    def _scores(self, models: list[Model]) -> dict[str, Any]:
        criteria, rss = self._criteria, np.array([model.rss for model in models])
        k = criteria.base + np.array([model.rank for model in models])
        with np.errstate(invalid="ignore"):
            values = {name: criteria.value(name, rss, k) for name in LABELS}
        return {"rss": rss, "r2": 1 - rss / criteria.total if criteria.total else 0 * rss, **values}

    def _held_out(self) -> dict[str, Any]:
        return {} if self.cv is None else dict(zip(("cv", "cv_se"), self.cv, strict=True))

    def summary(self) -> Summary:
        from ...report.summary import Table, summarize

        rule = LABELS.get(self.criterion, "cross-validation")
        proof = "proved optimal" if self.optimal else "not proved optimal"
        scores = self.scores()
        near = [k for k in self.rankings if abs(k - self.size) <= 3]
        rows = [
            [
                f"{k}{' *' * (k == self.size)}",
                f"{max(scores['r2'][k], 0):.4f}",
                float(scores[self.criterion][k]),
                self._change(k),
            ]
            for k in near
        ]
        parts: list[str | Table] = [
            self._table(),
            f"Size {self.size}, chosen by {rule} and {proof}. {self.layout.describe()}",
        ]
        if len(rows) > 1:
            parts.append(
                Table(["size", "R-squared", LABELS.get(self.criterion, "CV error"), "change"], rows)
            )
        return summarize(self._title(), parts, self.notes)

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        top: int | None = None,
        terms: Any = None,
        criteria: Any = None,
    ) -> Axes:
        """Draw the "criteria" by size, the "inclusion" grid, or the chosen "coef" as bars.

        top: the most rows of the grid, or bars.
        terms: which bars to draw.
        criteria: the columns of `scores()` to draw, which must share a scale.
        """
        from ..draw import subsets

        return subsets(self, kind, ax, top, terms, criteria)

    def _change(self, size: int) -> str:
        """How the best model of this size differs from that of the size before."""
        if size - 1 not in self.rankings:
            return ""
        before, after = (set(self.rankings[k].models[0].variables) for k in (size - 1, size))
        changes = [
            f"{sign}{self.variables[v]}"
            for sign, moved in (("+", after - before), ("-", before - after))
            for v in sorted(moved)
        ]
        return listing(changes, 3)
