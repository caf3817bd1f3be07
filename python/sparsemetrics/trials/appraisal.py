"""The trial that a choice of modules buys, judged out of sample."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.block import Floats
from .design import Design
from .modules import Menu
from .pilot import Explained, Pilot
from .search import Found, Pricing, Searcher
from .sizing import Brief, Size


class Option(NamedTuple):
    """One way to run the trial."""

    modules: list[str]
    covariates: list[str]
    #: What its modules cost for one unit.
    module_cost: float
    r2_in: float
    explained: Explained
    design: Design
    brief: Brief
    #: None if no trial with these modules meets the brief.
    size: Size | None


class Appraiser:
    def __init__(self, pilot: Pilot, menu: Menu, design: Design, brief: Brief) -> None:
        """The brief's cost of a unit includes the forced modules."""
        self._pilot, self._menu, self._design, self._brief = pilot, menu, design, brief

    def fixed(self, modules: Sequence[int]) -> Option:
        """Modules that were settled without a look at the pilot."""
        return self._option(modules, self._refitted(modules))

    def searched(self, searcher: Searcher, choices: list[tuple[Found, Pricing]]) -> list[Option]:
        """Modules that a search chose, which is therefore repeated in every fold."""
        by_fold = [
            [searcher.best(problem, pricing) for _, pricing in choices]
            for problem in map(searcher.on, self._pilot.training())
        ]
        return [
            self._repeated(found, pricing, repeats)
            for (found, pricing), repeats in zip(choices, zip(*by_fold, strict=True), strict=True)
        ]

    def _repeated(self, found: Found, pricing: Pricing, repeats: Sequence[Found]) -> Option:
        pilot, refitted = self._pilot, self._refitted(found.modules)
        if not found.modules or all(other.modules == found.modules for other in repeats):
            return self._option(found.modules, refitted)
        errors = pilot.errors([self._menu.columns(other.modules) for other in repeats])
        floor, price = pricing.floor * pilot.sd**2, pricing.price(found.cost)
        repeated = pilot.explained(
            [
                _repriced(values, pricing.price(other.cost) / price, floor)
                for values, other in zip(errors, repeats, strict=True)
            ]
        )
        # Other folds' modules are no credit to these, beyond what these show themselves.
        return self._option(found.modules, Explained(*map(min, repeated, refitted)))

    def _refitted(self, modules: Sequence[int]) -> Explained:
        pilot = self._pilot
        return pilot.explained(pilot.errors([self._menu.columns(modules)] * len(pilot.held_out)))

    def _option(self, modules: Sequence[int], explained: Explained) -> Option:
        pilot, menu = self._pilot, self._menu
        columns, cost = menu.columns(modules), menu.cost(modules)
        design, brief = pilot.adjusted(self._design, columns, explained), self._brief.adding(cost)
        return Option(
            menu.names(modules),
            list(dict.fromkeys(pilot.task.x.sources[j] for j in columns.tolist())),
            cost + sum(menu.forced.values()),
            pilot.in_sample(columns),
            explained,
            design,
            brief,
            brief.best(design),
        )


def _repriced(errors: Floats, ratio: float, floor: float) -> Floats:
    """A fold that spends `ratio` times as much on a unit affords that many times fewer."""
    variance = float(np.mean(errors**2))
    if not variance:
        return errors
    return errors * math.sqrt(max(ratio + (ratio - 1) * floor / variance, 0))
