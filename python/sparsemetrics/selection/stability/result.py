"""How often each column is selected, and which are stable."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data.block import Floats, Indices
from ...data.checks import count, public
from ...data.labelled import series, table
from ...result import Result
from ..linear import Layout

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ...report.summary import Summary

_SHAPES = {
    "none": "",
    "unimodal": " It also assumes that their selection frequencies are unimodal.",
    "r-concave": " It also assumes that their selection frequencies are r-concave.",
}


@dataclass(frozen=True, eq=False, repr=False)
class StabilityFit(Result):
    layout: Layout
    threshold: float
    #: How many columns a half-sample selects: at most, or with given lambdas, on average.
    q: float
    #: The bound attained on the expected number of false selections, and on the chance of any.
    bound: float
    assumption: str
    #: How many columns each half-sample selected.
    sizes: Indices
    lambdas: Floats
    #: The positions of the columns that are ever selected, and by lambda, how often they are.
    support: Indices
    frequencies: Floats
    #: The positions of the unpenalised columns.
    kept: Indices
    notes: list[str]

    @cached_property
    def _probability(self) -> Floats:
        probability = np.zeros(len(self.layout.names))
        probability[self.support], probability[self.kept] = self.frequencies.max(axis=0), 1.0
        return probability

    @cached_property
    def probability(self) -> pd.Series[float]:
        """Each column's largest selection frequency along the path. A kept column has one."""
        return series(self._probability, self.layout.names, "probability")

    @cached_property
    def _stable(self) -> Indices:
        return np.flatnonzero(self._probability >= self.threshold - 1e-12)

    @property
    def selected(self) -> list[str]:
        """The columns whose probability reaches the threshold, in the order of the data."""
        return [self.layout.names[j] for j in self._stable.tolist()]

    @property
    def path(self) -> pd.DataFrame:
        """By lambda, the selection frequency of each column that is ever selected."""
        names = [self.layout.names[j] for j in self.support.tolist()]
        return table(
            dict(zip(names, self.frequencies.T, strict=True)), self.lambdas.tolist(), "lambda"
        )

    def tidy(self) -> pd.DataFrame:
        """The columns that are ever selected, the most frequent first."""
        order = np.argsort(-self._probability, kind="stable")[: np.count_nonzero(self._probability)]
        names = [self.layout.names[j] for j in order.tolist()]
        return table(
            {
                "term": names,
                "probability": self._probability[order],
                "selected": np.isin(order, self._stable),
            }
        )

    def summary(self) -> Summary:
        from ...report.summary import Table, summarize

        leading = self.tidy().head(len(self._stable) + 5).itertuples(index=False)
        rows = [
            [term, f"{probability:.2f}", "stable" * chosen] for term, probability, chosen in leading
        ]
        parts: list[str | Table] = [
            Table(["", "probability", ""], rows),
            f"Expected false selections: at most {self.bound:.3g}, with threshold "
            f"{self.threshold:.3g} and q = {self.q:.3g} on {len(self.sizes):,} half-samples. "
            + self.layout.describe(),
            "The bound assumes that the noise columns are exchangeable: each is equally likely to "
            "be selected. A proxy of a true signal breaks that, and may be selected as well."
            + _SHAPES[self.assumption],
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
    ) -> Axes:
        """Draw each column's frequency by penalty ("path"), or its "probability" as a bar.

        top, terms: how many of the most frequent columns to name, or which.
        """
        from ..draw import stability

        return stability(self, kind, ax, top, terms)

    def _title(self) -> str:
        columns = count(len(self.layout.names), "column")
        return f"Stability selection of {self.layout.outcome}: {len(self._stable):,} of {columns}"

    def __repr__(self) -> str:
        return f"<{self._title()}>"
