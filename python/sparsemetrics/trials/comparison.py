"""What each method selects, and what that is worth to a trial."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..data.checks import count, public
from ..data.labelled import table
from ..result import Result
from .design import Design
from .pilot import Explained
from .wording import describe_design, describe_scale, describe_size

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ..report.summary import Summary


class Row(NamedTuple):
    selected: list[str]
    r2_in: float
    explained: Explained
    mde: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    outcome: str
    nobs: int
    #: Every column, selected or not.
    variables: list[str]
    folds: int
    #: The trial for which effects are detectable. It has no clusters if individuals are randomised.
    n: float
    clusters: float | None
    icc: float | None
    #: The detectable effect with no covariate.
    unadjusted: float
    notes: list[str]
    _design: Design
    _rows: dict[str, Row]

    @property
    def methods(self) -> list[str]:
        return list(self._rows)

    @property
    def selected(self) -> dict[str, list[str]]:
        """The columns that each method selects, those in `keep` included."""
        return {method: list(row.selected) for method, row in self._rows.items()}

    def _scores(self) -> dict[str, Any]:
        rows = self._rows.values()
        columns = {
            "size": [len(row.selected) for row in rows],
            "r2_in": [row.r2_in for row in rows],
            "r2_out": [row.explained.r2 for row in rows],
        }
        if self.clusters is not None:
            columns["r2_between"] = [row.explained.between for row in rows]
            columns["r2_within"] = [row.explained.within for row in rows]
        return columns | {"mde": [row.mde for row in rows]}

    def scores(self) -> pd.DataFrame:
        """By method: the size, the R-squared in and out of sample, and the detectable effect."""
        return table(self._scores(), self.methods, "method")

    def inclusion(self) -> pd.DataFrame:
        """By method, whether it selects each column."""
        chosen = [set(row.selected) for row in self._rows.values()]
        grid = {name: [name in names for names in chosen] for name in self.variables}
        return table(grid, self.methods, "method")

    def table(self) -> pd.DataFrame:
        """`scores` and `inclusion` side by side."""
        scores = self.scores()
        clashes = {name: f"{name}_selected" for name in scores}
        return scores.join(self.inclusion().rename(columns=clashes))

    def tidy(self) -> pd.DataFrame:
        """One row for each method, with its scores and the list of its columns."""
        selected = list(self.selected.values())
        return table({"method": self.methods, **self._scores(), "selected": selected})

    def summary(self) -> Summary:
        from ..report.summary import Table, figure, summarize

        scores = [
            [method, len(row.selected), f"{row.r2_in:.3f}", f"{row.explained.r2:.3f}", row.mde]
            for method, row in self._rows.items()
        ]
        chosen = {m: set(row.selected) for m, row in self._rows.items() if m != "ols"}
        votes = {name: [name in names for names in chosen.values()] for name in self.variables}
        marks = [
            [name, *("x" if vote else "" for vote in votes[name])]
            for name in sorted(votes, key=lambda name: -sum(votes[name]))
            if any(votes[name])
        ]
        parts: list[str | Table] = [
            Table(["", "size", "R2 in sample", "R2 out of sample", "detectable effect"], scores),
            Table(["selected by", *chosen], marks, "table()") if marks else "",
            f"Out of sample, the selection is repeated in each of {self.folds:,} folds of "
            f"{self.nobs:,} rows. The effect is in {describe_scale(self._design)}, for "
            f"{describe_size(self.n, self.clusters)}; with no covariate it is "
            f"{figure(self.unadjusted)}. {describe_design(self._design)}",
        ]
        return summarize(self._title(), parts, self.notes)

    @public
    def plot(
        self, kind: str | None = None, *, ax: Axes | None = None, top: int | None = None
    ) -> Axes:
        """Draw the "inclusion" grid, or by method, "r2" out of sample or the effect ("mde").

        top: the most rows of the grid. Those that most methods select are kept.
        """
        from .draw import comparison

        return comparison(self, kind, ax, top)

    def _title(self) -> str:
        return (
            f"Comparison of {count(len(self._rows), 'method')} for {self.outcome}, "
            f"among {count(len(self.variables), 'column')}"
        )

    def __repr__(self) -> str:
        return f"<{self._title()}>"
