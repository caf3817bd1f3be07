"""A planned trial, and the plans that it was preferred to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..data.checks import count, listing, public
from ..data.labelled import table
from ..result import Result
from .appraisal import Option
from .sizing import Size
from .wording import describe_design, describe_scale, describe_size

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ..report.summary import Summary

#: The multiples of the plan's budget or cost that `budgets` shows.
_MULTIPLES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrialPlan(Result):
    outcome: str
    #: The pilot's rows, and its outcome's standard deviation.
    nobs: int
    outcome_sd: float
    #: Whether the search proved that no modules have a smaller `objective`.
    optimal: bool
    objective: float
    #: By how much the pilot's clusters cut its rows in the objective's penalty.
    inflation: float
    #: The range of intracluster correlations that was given, or the estimate's 95% interval.
    icc_range: tuple[float, float] | None
    resamples: int
    notes: list[str]
    _chosen: Option
    _nothing: Option
    _everything: Option
    _frontier: list[Option]
    _prices: dict[str, float]
    _frequency: dict[str, float]

    @property
    def _size(self) -> Size:
        assert self._chosen.size is not None
        return self._chosen.size

    @property
    def modules(self) -> list[str]:
        """Those to measure, in the order given, with any that `keep` requires."""
        return list(self._chosen.modules)

    @property
    def covariates(self) -> list[str]:
        """All that is measured, in the order of the data. A factor is named once."""
        return list(self._chosen.covariates)

    @property
    def n(self) -> int:
        """How many people to enrol, in both arms together."""
        return self._size.units * self._size.size

    @property
    def clusters(self) -> int | None:
        return None if self.icc is None else self._size.units

    @property
    def cluster_size(self) -> int | None:
        return None if self.icc is None else self._size.size

    @property
    def icc(self) -> float | None:
        """The intracluster correlation that is planned for, or None for an individual trial."""
        icc: float | None = self._chosen.design.icc
        return icc

    @property
    def budget(self) -> float | None:
        return self._chosen.brief.budget

    @property
    def cost(self) -> float:
        return self._size.cost

    @property
    def mde(self) -> float:
        """The detectable effect, from the out-of-sample R-squared."""
        return self._size.mde

    @property
    def mde_range(self) -> tuple[float, float]:
        """The detectable effect at the two ends of `icc_range`."""
        design, size = self._chosen.design, self._size
        low, high = (
            float(design._replace(icc=icc).mde(size.units, size.size))
            for icc in self.icc_range or (None, None)
        )
        return low, high

    @property
    def r2(self) -> float:
        """Out of sample, with the search repeated in each fold. Below zero, it counts as zero."""
        return self._chosen.explained.r2

    @property
    def r2_in(self) -> float:
        return self._chosen.r2_in

    @property
    def r2_between(self) -> float | None:
        return None if self.icc is None else float(self._chosen.design.r2_between)

    @property
    def r2_within(self) -> float | None:
        return None if self.icc is None else float(self._chosen.design.r2_within)

    @property
    def frequency(self) -> pd.Series[float]:
        """The share of bootstrap samples of the pilot in which each module is chosen."""
        return self.tidy().set_index("module")["frequency"]

    @property
    def frontier(self) -> pd.DataFrame:
        """From the cheapest survey to the dearest, each that is best at some cost of a unit."""
        chosen = [option.modules == self._chosen.modules for option in self._frontier]
        return table(self._columns(self._frontier) | {"chosen": chosen})

    @property
    def alternatives(self) -> pd.DataFrame:
        """The plan, beside measuring nothing but `keep` and measuring everything."""
        options = self._alternatives()
        return table(self._columns(list(options.values())), list(options), "plan")

    @property
    def budgets(self) -> pd.DataFrame:
        """What the plan's modules would detect with less money, or more."""
        option, budgets = self._chosen, [(self.budget or self.cost) * k for k in _MULTIPLES]
        sizes = [option.brief.within(option.design, budget) for budget in budgets]
        return table({"budget": budgets} | self._sizes(sizes))

    def _alternatives(self) -> dict[str, Option]:
        return {"chosen": self._chosen, "nothing": self._nothing, "everything": self._everything}

    def _columns(self, options: Sequence[Option]) -> dict[str, Any]:
        return {
            "modules": [list(option.modules) for option in options],
            "module_cost": [option.module_cost for option in options],
            "r2_in": [option.r2_in for option in options],
            "r2": [option.explained.r2 for option in options],
            **self._sizes([option.size for option in options]),
        }

    def _sizes(self, sizes: Sequence[Size | None]) -> dict[str, Any]:
        found = [size or Size(0, 0, math.nan, math.nan) for size in sizes]
        clusters = {"clusters": [s.units for s in found], "cluster_size": [s.size for s in found]}
        return {
            **({} if self.icc is None else clusters),
            "n": [size.units * size.size for size in found],
            "cost": [size.cost for size in found],
            "mde": [size.mde for size in found],
        }

    def _modules(self) -> list[tuple[str, float, bool, float]]:
        chosen = set(self._chosen.modules)
        return [(m, cost, m in chosen, self._frequency[m]) for m, cost in self._prices.items()]

    def tidy(self) -> pd.DataFrame:
        """One row for each module: its cost, whether it is chosen, and how often in resamples."""
        names, rows = ("module", "cost", "chosen", "frequency"), self._modules()
        return table({name: [row[k] for row in rows] for k, name in enumerate(names)})

    def summary(self) -> Summary:
        from ..report.summary import Table, figure, summarize

        design = self._chosen.design
        effect = f"{figure(self.mde)} {describe_scale(design)}"
        if design.sd == 1:
            effect += f" ({figure(self.mde * self.outcome_sd)} in the pilot's units)"
        spread = ""
        if self.icc_range is not None and self.icc_range[0] < self.icc_range[1]:
            spread = "For correlations of {:.3g} to {:.3g}, it detects {:.3g} to {:.3g}.".format(
                *self.icc_range, *self.mde_range
            )
        options = self._alternatives()
        sizes = self._sizes([option.size for option in options.values()])
        plans = [
            [
                name,
                len(option.modules),
                option.module_cost,
                f"{option.explained.r2:.3f}",
                *row,
            ]
            for (name, option), *row in zip(options.items(), *sizes.values(), strict=True)
        ]
        ranked = sorted(self._modules(), key=lambda row: (not row[2], -row[3]))
        modules = [
            [
                name,
                figure(cost),
                "yes" if chosen else "",
                "-" if math.isnan(share) else f"{share:.0%}",
            ]
            for name, cost, chosen, share in ranked
        ]
        parts: list[str | Table] = [
            f"Measure {listing(self.modules, 12) or 'no module'}. Enrol "
            f"{describe_size(self.n, self.clusters)}, at a cost of {figure(self.cost)}.",
            f"Detectable effect: {effect}. {describe_design(design)} {spread}".strip(),
            Table(["", "modules", "module cost", "R2 out of sample", *sizes], plans),
            Table(["module", "cost", "chosen", "share of resamples"], modules),
            f"Pilot: {self.nobs:,} rows, in which the R-squared is {self.r2_in:.3f}. The choice of "
            f"modules is {'proved' if self.optimal else 'not proved'} optimal.",
        ]
        return summarize(f"Plan for a trial of {self.outcome}", parts, self.notes)

    @public
    def plot(
        self, kind: str | None = None, *, ax: Axes | None = None, top: int | None = None
    ) -> Axes:
        """Draw the cost-precision "frontier", the effect by "budgets", or the "modules" resampled.

        top: the most bars for modules.
        """
        from .draw import plan

        return plan(self, kind, ax, top)

    def __repr__(self) -> str:
        from ..report.summary import figure

        return (
            f"<Plan for {self.outcome}: {len(self._chosen.modules)} of "
            f"{count(len(self._prices), 'module')}, {describe_size(self.n, self.clusters)}, "
            f"cost {figure(self.cost)}, detectable effect {self.mde:.3g}>"
        )
