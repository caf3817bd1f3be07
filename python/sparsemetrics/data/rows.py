"""Which rows of a frame a formula uses: zero weights, missing values and singletons."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from .block import Floats, Indices, Mask
from .checks import count, listing, warn
from .factor import Factor
from .frame import MISSING_LEVEL, Frame
from .sample import check_weights

POLICIES = ("error", "drop", "indicator")


class Rows:
    """Narrows `frame` to the rows in use, before any transform or level can depend on others."""

    def __init__(self, frame: Frame, weights: Floats | None) -> None:
        self.frame, self._weighted = frame, weights is not None
        frame.rows = None
        self.weights = np.ones(frame.length) if weights is None else weights.copy()
        self.notes: list[str] = []

    def settle(self, gaps: dict[str, Mask], required: Collection[str], policy: str) -> list[str]:
        """Drop rows that weigh nothing or lack a required value. Returns the columns filled in."""
        if not (gaps or self._weighted):
            return []
        used = self.weights != 0
        gaps = _among(gaps, used)
        dropped = {name: gap for name, gap in gaps.items() if policy == "drop" or name in required}
        complete = used & ~np.logical_or.reduce(list(dropped.values())) if dropped else used
        if dropped and complete.sum() < 2:
            raise ValueError(f"Fewer than two rows are complete. Missing: {_counts(dropped)}.")
        if not complete.all():
            self._keep(np.flatnonzero(complete))
        check_weights(self.weights, self.frame.rows)
        left = _among(gaps, complete)
        if left and policy == "error":
            if empty := [name for name, gap in left.items() if gap.sum() == len(self.frame)]:
                raise ValueError(f"Candidates are empty: {listing(empty)}. Leave them out.")
            lost = np.logical_or.reduce(list(left.values())).sum()
            raise ValueError(
                f"Candidates have missing values: {_counts(left)}. Dropping them would lose "
                f'{lost:,} of {len(self.frame):,} rows. Pass missing="drop" to do that, or '
                'missing="indicator" to fill them in and add a dummy for each.'
            )
        if dropped:
            rows = f"{count(int(used.sum() - complete.sum()), 'row')} of {used.sum():,}"
            self.notes.append(warn(f"Dropped {rows} with missing values: {_counts(dropped)}."))
        if left:
            self.frame.fills.update({name: self._fill(name) for name in left})
            self.notes.append(f"Filled in and flagged missing values: {_counts(left)}.")
        return list(left)

    def drop_singletons(self, effects: tuple[Factor, ...]) -> tuple[Factor, ...]:
        """Drop the rows that are alone in a fixed effect, until none is."""
        before = len(self.frame)
        while lonely := [alone for effect in effects if (alone := effect.singletons()) is not None]:
            rows = np.flatnonzero(~np.logical_or.reduce(lonely))
            if not len(rows):
                raise ValueError(
                    f"Every row is alone in a fixed effect ({listing(e.name for e in effects)}), "
                    "so no variation is left."
                )
            self._keep(rows)
            effects = tuple(effect.take(rows) for effect in effects)
        if len(self.frame) < before:
            dropped = count(before - len(self.frame), "singleton row")
            self.notes.append(f"Dropped {dropped}, each alone in a fixed effect.")
        return effects

    def _fill(self, name: str) -> float | str:
        """Numbers get their weighted mean, and a factor gets one more level."""
        values = self.frame.numbers(name)
        if values is None:
            return MISSING_LEVEL
        known = np.isfinite(values)
        return float(np.average(values[known], weights=self.weights[known])) if known.any() else 0.0

    def _keep(self, rows: Indices) -> None:
        self.frame.rows = rows if self.frame.rows is None else self.frame.rows[rows]
        self.weights = self.weights[rows]


def _among(gaps: dict[str, Mask], rows: Mask) -> dict[str, Mask]:
    return {name: inside for name, gap in gaps.items() if (inside := gap & rows).any()}


def _counts(gaps: dict[str, Mask]) -> str:
    return listing(f"{name} ({gap.sum():,})" for name, gap in gaps.items())
