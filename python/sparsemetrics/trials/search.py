"""The exact search over modules.

At the best cluster size, variance times cost is proportional to `RSS * (a + sqrt(b + cost))^2`. So
the modules that detect the least for a budget are also the cheapest for an effect, whatever the
budget or the effect, and the sample can be sized afterwards.
"""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import numpy as np

from .. import _core
from ..data.block import Floats, Indices
from ..selection.criteria import Criteria
from ..selection.folds import by_appearance, coarsest
from ..selection.subsets.problem import Problem, ranking_weights
from .design import Design
from .modules import Menu
from .pilot import Pilot
from .sizing import Brief

#: BIC admits a column of noise about 3% of the time at this many rows, and more often with fewer.
_FEWEST_ROWS = 100
#: The frontier runs between units that cost this multiple of all modules, and its inverse of any.
_EXTREME = 1e6
#: A plan at an end of the frontier is priced this many times past the point where it takes over.
_BEYOND = 4.0


class Pricing(NamedTuple):
    a: float
    b: float
    #: The variance that no covariate lowers, as a multiple of the outcome's.
    floor: float = 0.0

    @staticmethod
    def of(brief: Brief, design: Design, between: bool) -> Pricing:
        """`between` says whether covariates are credited between clusters as they are within."""
        if design.icc is None:
            return Pricing(0.0, brief.unit_cost)
        odds = design.icc / (1 - design.icc) * (1 - design.attrition)
        if (size := brief.cluster_size) is None:
            return Pricing(math.sqrt(odds * brief.cluster_cost) * between, brief.unit_cost)
        return Pricing(
            0.0, brief.unit_cost + brief.cluster_cost / size, 0 if between else odds * size
        )

    def price(self, cost: float) -> float:
        return (self.a + math.sqrt(self.b + cost)) ** 2


class Found(NamedTuple):
    #: Positions among the modules on offer.
    modules: tuple[int, ...]
    #: The penalised RSS as a share of the outcome's sum of squares, plus the pricing's floor.
    variance: float
    cost: float
    proved: bool
    #: Whether the rows are so few that the modules may fit by their number alone.
    crowded: bool = False

    def objective(self, pricing: Pricing) -> float:
        return self.variance * pricing.price(self.cost)


class Searcher:
    """Searches of a pilot and of parts of it, which share one time limit."""

    def __init__(self, pilot: Pilot, menu: Menu, seconds: float) -> None:
        self._pilot, self._menu, self._deadline = pilot, menu, time.monotonic() + seconds
        every = menu.columns(range(len(menu.costs)))
        clustering, offered = pilot.clustering, np.setdiff1d(every, menu.kept)
        self.inflation = 1.0 if clustering is None else clustering.inflation(every, offered)
        self.whole = Problem.of(pilot.task, menu.offered)
        #: Whether every search so far was finished.
        self.proved = True

    def on(self, rows: Indices) -> Problem:
        return Problem.of(self._pilot.task.take(rows), self._menu.offered)

    def _penalties(self, problem: Problem) -> Floats:
        """What multiplies the RSS, by rank."""
        criteria = Criteria(problem.rows, problem.width, problem.total, problem.base)
        most = min(criteria.cap, problem.df)
        usual = ranking_weights(criteria, criteria.resolve("auto"), most)[0]
        rows = problem.rows / self.inflation
        return np.maximum(usual, max(rows, _FEWEST_ROWS) ** (np.arange(most + 1) / rows))

    def best(self, problem: Problem, pricing: Pricing, time_share: float = 0.1) -> Found:
        menu, pilot = self._menu, self._pilot
        total = pilot.total * problem.rows / pilot.task.within.rows
        if not menu.costs:
            return Found((), problem.total / total + pricing.floor, 0.0, True)
        slope = self._penalties(problem) / total
        seconds = max(self._deadline - time.monotonic(), 0) * time_share
        ranking = problem.winner(
            (slope, np.full(len(slope), float(pricing.floor))),
            min(len(menu.costs), _core.MAX_SUBSET_SIZE),
            None if math.isinf(seconds) else seconds,
            (menu.costs, pricing.a, pricing.b),
        )
        model = ranking.models[0]
        self.proved &= ranking.proved
        variance = float(slope[model.rank] * model.rss + pricing.floor)
        crowded = len(slope) - 1 < problem.width and model.rank >= len(slope) - 1
        chosen = tuple(model.variables)
        return Found(chosen, variance, menu.cost(chosen), ranking.proved, crowded)

    def frontier(self, floor: float) -> list[tuple[Found, Pricing]]:
        """Each choice that is best at some cost of a unit, with such a cost, the cheapest first.

        With `a` at zero a choice's objective is a line in `b`. Searching where two lines cross
        either finds one below both, or proves that they are neighbours.
        """
        prices = [cost for cost in self._menu.costs if cost] or [1.0]
        ends = min(prices) / _EXTREME, sum(prices) * _EXTREME
        cheapest, dearest = (self.best(self.whole, Pricing(0.0, b, floor)) for b in ends)
        done, waiting, turns = [cheapest], [dearest], []
        while waiting:
            left, right = done[-1], waiting[-1]
            if right.cost <= left.cost or right.variance >= left.variance:
                waiting.pop()
                continue
            saved = right.variance * right.cost - left.variance * left.cost
            crossing = Pricing(0.0, max(saved / (left.variance - right.variance), ends[0]), floor)
            found = self.best(self.whole, crossing)
            lower = found.objective(crossing) < left.objective(crossing) * (1 - 1e-12)
            if lower and left.cost < found.cost < right.cost:
                waiting.append(found)
            else:
                done.append(waiting.pop())
                turns.append(crossing.b)
        edges = np.array([turns[0] / _BEYOND**2, *turns, turns[-1] * _BEYOND**2] if turns else ends)
        middles = np.sqrt(edges[:-1] * edges[1:]).tolist()
        return [(found, Pricing(0.0, b, floor)) for found, b in zip(done, middles, strict=True)]

    def resampled(self, pricing: Pricing, rng: np.random.Generator) -> Found:
        """The choice in a bootstrap sample of the rows, or of whole clusters."""
        task = self._pilot.task
        cluster, rows = coarsest(task.clusters), np.arange(task.within.rows)
        units = rows if cluster is None else by_appearance(cluster).codes
        count = int(units.max()) + 1
        draws = np.bincount(rng.integers(count, size=count), minlength=count)
        return self.best(self.on(np.repeat(rows, draws[units])), pricing)
