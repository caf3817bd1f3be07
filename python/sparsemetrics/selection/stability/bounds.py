"""Bounds on the expected number of false selections, and the settings that meet them.

They are those of Meinshausen and Bühlmann (2010), and of Shah and Samworth (2013).
"""

from __future__ import annotations

import bisect
import functools
import math
from dataclasses import dataclass

import numpy as np

ASSUMPTIONS = ("none", "unimodal", "r-concave")
#: A bound within this share of its target meets it.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Bounds:
    #: How many columns there are to choose among, and how many complementary pairs.
    p: int
    pairs: int
    assumption: str

    def at(self, q: float, threshold: float) -> float:
        """The bound if half-samples select q columns. It is infinite where the theory is silent."""
        share, step = q / self.p, 1 / (2 * self.pairs)
        if q == 0:
            return 0.0
        if self.assumption == "r-concave":
            if threshold <= share:
                return math.inf
            votes = math.ceil(threshold / step - 1e-9)
            both = _largest_tail(share**2, votes - self.pairs, self.pairs, -1 / 2)
            return self.p * min(both, _largest_tail(share, votes, 2 * self.pairs, -1 / 4))
        if self.assumption == "none":
            return q * share / (2 * threshold - 1) if threshold > 0.5 else math.inf
        if threshold > 0.75:
            return q * share * 4 * (1 - threshold + step) / (1 + 2 * step)
        if (
            threshold <= 0.5 + min(share**2, step + 0.75 * share**2)
            or threshold < 0.5 + 2 * step - 1e-9
        ):
            return math.inf
        return q * share / (2 * (2 * threshold - 1 - step))

    def meets(self, q: float, threshold: float, pfer: float) -> bool:
        return self.at(q, threshold) <= pfer * (1 + _ROUNDING)

    def largest_q(self, threshold: float, pfer: float) -> int:
        q = bisect.bisect(
            range(1, self.p + 1), False, key=lambda q: not self.meets(q, threshold, pfer)
        )
        if not q:
            raise ValueError(
                self.unattainable(1, threshold, pfer) + " Raise the threshold or pfer."
            )
        return q

    def least_threshold(self, q: float, pfer: float) -> float:
        if not self.meets(q, 1.0, pfer):
            raise ValueError(self.unattainable(q, 1.0, pfer) + " Lower q or raise pfer.")
        votes = 2 * self.pairs
        if self.assumption == "none":
            return min(0.5 + max(q * q / (2 * self.p * pfer), 1e-9), 1.0)
        return (
            1
            + bisect.bisect(
                range(1, votes + 1), False, key=lambda k: self.meets(q, k / votes, pfer)
            )
        ) / votes

    def unattainable(self, q: float, threshold: float, pfer: float) -> str:
        bound = self.at(q, threshold)
        settings = f"q={q:.4g} of {self.p:,} columns and threshold={threshold:g}"
        if math.isinf(bound):
            return (
                f"With {settings}, assumption={self.assumption!r} gives no bound. "
                "It needs a threshold "
                + ("above q/p." if self.assumption == "r-concave" else "clearly above 0.5.")
            )
        return (
            f"A bound of {pfer:g} is not attainable: with {settings}, "
            f"the attainable one is {rounded_up(bound):g}."
        )


def rounded_up(value: float) -> float:
    """To three digits, so that the figure in a message can be passed back as it stands."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    return float(f"{math.ceil(value / unit * (1 - _ROUNDING)) * unit:.3g}")


@functools.lru_cache(maxsize=1024)
def _largest_tail(share: float, votes: int, trials: int, r: float) -> float:
    """The largest chance of `votes` or more, for r-concave votes with mean `share * trials`."""
    mean = share * trials
    first = math.ceil(2 * mean) + 1
    if votes < first or first >= trials:
        return 1.0
    counts, ends = np.arange(trials + 1), np.arange(first, trials + 1)[:, None]
    # For each end k, bisect for the `a` at which weights (a + i)^(1/r) on 0..k have that mean.
    low, high = np.full(ends.shape, -30.0), np.full(ends.shape, 30.0)
    for _ in range(45):
        middle = (low + high) / 2
        above = (
            np.sum(
                (np.exp(middle) + counts) ** (1 / r) * (counts - mean) * (counts <= ends),
                axis=1,
                keepdims=True,
            )
            > 0
        )
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    largest, ends = 0.0, ends[:-1]
    for mix in np.linspace(0, 1, 9):
        weights = (np.exp(mix * low[:-1] + (1 - mix) * low[1:]) + counts) ** (1 / r) * (
            counts <= ends
        )
        below = (
            (ends[:, 0] + 1 - mean)
            * weights[:, :votes].sum(axis=1)
            / np.sum((ends + 1 - counts) * weights, axis=1)
        )
        largest = max(largest, float(np.max((1 - below)[ends[:, 0] + 1 >= votes], initial=0)))
    return min(largest, 1.0)
