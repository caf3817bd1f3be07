"""The best trial in whole units and clusters, once its covariates are settled."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .design import SLACK, Design

#: No trial is searched for past this many units.
MOST_UNITS = 1e10


class Size(NamedTuple):
    #: How many individuals or clusters are randomised, and how many people each holds.
    units: int
    size: int
    cost: float
    mde: float


@dataclass(frozen=True)
class Brief:
    """What sampling costs, and either what may be spent or what must be detected."""

    unit_cost: float
    cluster_cost: float
    #: None if it is to be chosen, and one if individuals are randomised.
    cluster_size: int | None
    budget: float | None
    effect: float | None
    #: The intracluster correlations that the trial must cope with, if it has clusters.
    iccs: tuple[float, ...] = ()

    def adding(self, cost: float) -> Brief:
        return replace(self, unit_cost=self.unit_cost + cost)

    def _cost(self, units: Any, size: Any) -> Any:
        return units * (self.cluster_cost + size * self.unit_cost)

    def least_cost(self, design: Design) -> float:
        return float(self._cost(_fewest(design), self.cluster_size or 1))

    def best(self, design: Design) -> Size | None:
        """None if no trial is within the budget, or detects the effect."""
        if self.effect is not None:
            return self._cheapest(design, self.effect * (1 + SLACK))
        assert self.budget is not None
        return self.within(design, self.budget)

    def within(self, design: Design, budget: float) -> Size | None:
        """The trial with the least detectable effect, at the worst of `iccs`."""
        budget *= 1 + SLACK
        if self.cluster_size is not None:
            sizes = np.array([self.cluster_size], dtype=np.float64)
        else:
            # Either the clusters or their size is at most the root of the most units there can be.
            few = np.arange(1.0, math.sqrt(budget / self.unit_cost) + 1)
            sizes = np.union1d(few, np.floor((budget / few - self.cluster_cost) / self.unit_cost))
            sizes = sizes[sizes >= 1]
        units = np.floor(budget / self._cost(1, sizes))
        enough = units >= _fewest(design)
        if not enough.any():
            return None
        units, sizes = units[enough], sizes[enough]
        cases = [design._replace(icc=icc) for icc in self.iccs] or [design]
        effects = np.max([case.mde(units, sizes) for case in cases], axis=0)
        k = int(np.argmin(effects))
        return Size(
            int(units[k]), int(sizes[k]), float(self._cost(units[k], sizes[k])), float(effects[k])
        )

    def _cheapest(self, design: Design, effect: float) -> Size | None:
        """More money never detects less, so bisection finds the least that is enough."""
        low, high = 0.0, self.least_cost(design)
        while (found := self.within(design, high)) is None or found.mde > effect:
            low, high = high, 2 * high
            if high > MOST_UNITS * self.unit_cost:
                return None
        while found.cost - low > 1e3 * SLACK * found.cost:
            middle = (low + found.cost) / 2
            if (trial := self.within(design, middle)) is not None and trial.mde <= effect:
                found = trial
            else:
                low = middle
        return found


def _fewest(design: Design) -> int:
    """Enough for two in each arm, and for a degree of freedom."""
    needed = max(3 + design.covariates, 2 / min(design.treated, 1 - design.treated))
    followed = 1 - design.attrition if design.icc is None else 1
    return math.ceil(float(needed / followed) - 1e-9)
