"""Centred cross-products by fold: all that a least-squares fit needs of data too large to hold.

Rows are dealt to folds in turn. Adding two samples continues the deal, by rotating the folds of
the second, so a row's fold depends on its position alone, however the data are cut.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .arrays import MOST_ROWS, as_block
from .block import Block, Floats, as_list
from .checks import check_size, choice, count, integer, listing, public, thread_count, warn
from .factor import Factor
from .frame import Frame
from .labelled import table
from .sample import ROLES, Recipe, Sample
from .sources import is_frame

_EPSILON = float(np.finfo(np.float64).eps)
#: How many partitions' moments one Dask task adds up.
_FAN_IN = 8


class Fold(NamedTuple):
    rows: int
    weight: float
    #: The outcome comes last, here and in `cross`.
    mean: Floats
    #: Weighted sums of products about the means.
    cross: Floats

    def merged(self, other: Fold) -> Fold:
        return Fold(self.rows + other.rows, *_core.merge_moments(self[1:], other[1:]))

    def stand_ins(self) -> Floats:
        """As few rows as have, at equal weights, exactly these means and cross-products."""
        size = min(self.rows, len(self.mean) + 1)
        sd = np.sqrt(np.maximum(self.cross.diagonal(), 0) / self.weight)
        # The products of a column that varies only by rounding are noise, which must not spread.
        live = np.flatnonzero(sd > 4 * _EPSILON * np.abs(self.mean))
        correlation = self.cross[np.ix_(live, live)] / self.weight / np.outer(sd[live], sd[live])
        values, vectors = np.linalg.eigh(correlation)
        # Eigenvalues at the level of rounding are zeros, so that exact dependencies stay exact.
        floor = 16 * _EPSILON * values.max(initial=0) * len(live) ** 0.5
        used = np.flatnonzero(values > floor)[::-1][: size - 1]
        root = np.zeros((size, len(self.mean)))
        root[1 : len(used) + 1, live] = (vectors[:, used] * np.sqrt(values[used])).T * sd[live]
        # A reflection that swaps the empty first row with the constant centres every column.
        normal = np.full(size, size**-0.5)
        normal[0] += 1
        root -= np.outer(normal, normal @ root / normal[0])
        return np.asarray(self.mean + size**0.5 * root)


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The sufficient statistics of a sample. Selectors take it in place of `(X, y)`."""

    outcome: str
    names: list[str]
    #: By label, each fold that has rows.
    by_fold: dict[Any, Fold]
    #: How many folds the rows are dealt to, or the column that names each row's fold.
    folds: int | str
    #: How many rows were left out for missing values.
    dropped: int = 0

    @staticmethod
    @public
    def from_frames(
        frames: Any,
        y: str,
        folds: int | str = 10,
        *,
        columns: Any = None,
        weights: str | None = None,
        missing: str = "error",
        threads: int | None = None,
    ) -> Moments:
        """Read an iterable of frames, a Dask frame or one frame, in a single pass.

        y: the name of the outcome.
        folds: how many, with row i in fold `i % folds`; or the name of a column of fold labels.
        columns: the names of the candidates, which hold numbers. The default is every other column.
        weights: the name of a column of weights. A zero removes the row.
        missing: "drop" leaves out rows with missing values, which are otherwise an error.
        """
        for argument, name in (("y", y), ("weights", "" if weights is None else weights)):
            if not isinstance(name, str):
                raise TypeError(f"{argument} must be a column's name, not {type(name).__name__}.")
        reader = _Reader(
            y,
            folds if isinstance(folds, str) else integer("folds", folds, 1, 1000),
            None if columns is None else [str(name) for name in as_list(columns)],
            weights,
            choice("missing", missing, ("error", "drop")) == "drop",
            thread_count(threads),
        )
        if hasattr(type(frames), "to_delayed"):
            total = _from_dask(frames, reader)
        else:
            frames = [frames] if is_frame(frames) or isinstance(frames, Mapping) else frames
            if not isinstance(frames, Iterable):
                raise TypeError(f"frames must be data frames, not {type(frames).__name__}.")
            total = sum(map(reader.read, frames, itertools.count()))
        if not isinstance(total, Moments) or not total.nobs:
            raise ValueError("frames has no usable rows. If it is an iterator, it may be used up.")
        for note in total._dropped():
            warn(note)
        return total

    @property
    def nobs(self) -> int:
        return sum(fold.rows for fold in self.by_fold.values())

    @property
    def total(self) -> Fold:
        """The `rows`, `weight`, `mean` and `cross` of all folds together."""
        return functools.reduce(Fold.merged, self.by_fold.values())

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        if (self.outcome, self.folds) != (other.outcome, other.folds):
            raise ValueError(
                f"Moments of y={self.outcome!r} with folds={self.folds!r} cannot be added to "
                f"those of y={other.outcome!r} with folds={other.folds!r}."
            )
        if odd := sorted({*self.names} ^ {*other.names}):
            raise ValueError(
                f"Only some of the frames have the columns {listing(map(repr, odd))}. "
                "Name those to use in columns=."
            )
        position = {name: j for j, name in enumerate(other.names)}
        order = [*(position[name] for name in self.names), len(position)]
        by_fold, dealt = dict(self.by_fold), self.nobs
        for label, fold in other.by_fold.items():
            if other.names != self.names:
                fold = fold._replace(mean=fold.mean[order], cross=fold.cross[np.ix_(order, order)])
            key = label if isinstance(self.folds, str) else (label + dealt) % self.folds
            by_fold[key] = by_fold[key].merged(fold) if key in by_fold else fold
        _check_room(len(by_fold), len(self.names))
        return replace(self, by_fold=by_fold, dropped=self.dropped + other.dropped)

    def __radd__(self, other: int) -> Moments:
        """So that `sum` works."""
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        sizes = f"{count(self.nobs, 'row')}, {count(len(self.names), 'column')}"
        return f"<Moments of {self.outcome}: {sizes}, {count(len(self.by_fold), 'fold')}>"

    def sample(self, intercept: bool) -> Sample:
        """Weighted stand-in rows, on which any least-squares fit equals that on the data."""
        if self.nobs < 2:
            raise ValueError(f"The moments are of {count(self.nobs, 'row')}, but a fit needs two.")
        folds = list(self.by_fold.values())
        parts = [fold.stand_ins() for fold in folds]
        sizes, values = np.array([len(part) for part in parts]), np.vstack(parts)
        codes = np.repeat(np.arange(len(folds), dtype=np.int32), sizes)
        candidates, encoder = as_block(
            table(dict(zip(self.names, values.T[:-1], strict=True))), "X", "x"
        )
        blocks: dict[str, Any] = dict.fromkeys(ROLES, Block.empty(len(values))) | {
            "outcomes": Block(values[:, -1:], [self.outcome]),
            "candidates": candidates,
        }
        return Sample(
            **blocks,
            weights=([fold.weight for fold in folds] / sizes)[codes],
            counts=([fold.rows for fold in folds] / sizes)[codes],
            intercept=intercept,
            folds=Factor("folds", codes, list(self.by_fold)),
            recipe=Recipe(encoder),
            notes=(*self._dropped(), *self._periodic()),
        )

    def _dropped(self) -> list[str]:
        return [f"Dropped {count(self.dropped, 'row')} with missing values."] * (self.dropped > 0)

    def _periodic(self) -> list[str]:
        """Rows that repeat a pattern, as in a panel, can fall in step with the deal."""
        if isinstance(self.folds, str):
            return []
        total = self.total
        between = sum(f.weight * (f.mean - total.mean) ** 2 for f in self.by_fold.values())
        # By chance, the folds explain about (folds - 1) / rows of a column's variance.
        chance = max(0.01, (10 * self.folds + 50) / self.nobs)
        rounding = total.weight * (16 * _EPSILON * total.mean) ** 2
        uneven = np.flatnonzero(between > chance * total.cross.diagonal() + rounding)
        if not len(uneven):
            return []
        names = [*self.names, self.outcome]
        message = (
            f"The rows repeat in step with the {self.folds} folds, which differ in "
            f"{listing(names[j] for j in uneven)}. Before cross-validating, make the moments with "
            "another number of folds, or with a column of folds."
        )
        return [warn(message)]


class _Reader(NamedTuple):
    outcome: str
    folds: int | str
    columns: list[str] | None
    weights: str | None
    drop: bool
    threads: int

    def read(self, data: Any, number: int) -> Moments:
        if not is_frame(data) and not isinstance(data, Mapping):
            raise TypeError(f"frames must hold data frames, but one is a {type(data).__name__}.")
        try:
            return self._read(Frame(data))
        except ValueError as error:
            raise ValueError(f"In frame {number} (frames count from 0): {error}") from None

    def _read(self, frame: Frame) -> Moments:
        roles = [name for name in (self.outcome, self.weights, self.folds) if isinstance(name, str)]
        others = [name for name in frame.names if name not in roles]
        names = others if self.columns is None else self.columns
        frame.require([*roles, *names])
        if not names or len({*names, self.outcome}) <= len(names):
            raise ValueError("columns must name at least one column, each once, and not y.")
        dropped = self._narrow(frame, [*roles, *names]) if frame.length else 0
        if not len(frame):
            return Moments(self.outcome, names, {}, self.folds, dropped)
        if isinstance(self.folds, str):
            split = frame.factor(self.folds)
        else:
            codes = np.arange(len(frame), dtype=np.int32) % self.folds
            split = Factor("folds", codes, range(self.folds))
        _check_room(split.count, len(names))
        x, y = _numbers(frame, names), _numbers(frame, [self.outcome])
        weights = np.ones(len(frame))
        if self.weights is not None:
            weights = np.ascontiguousarray(_numbers(frame, [self.weights]).dense()[:, 0])
        outcome = np.ascontiguousarray(y.dense()[:, 0])
        found = _core.moments(x.for_core(), outcome, weights, split.for_core(), self.threads)
        sizes = np.bincount(split.codes, minlength=split.count).tolist()
        by_fold = {
            label: Fold(size, *moments)
            for label, size, moments in zip(split.levels, sizes, found, strict=True)
            if moments is not None
        }
        if not all(np.isfinite(fold.cross).all() for fold in by_fold.values()):
            for block in (x, y):
                block.require_finite("It", frame.rows)
            raise ValueError("It holds values so large that their squares overflow. Rescale them.")
        return Moments(self.outcome, names, by_fold, self.folds, dropped)

    def _narrow(self, frame: Frame, names: list[str]) -> int:
        """Leave out rows without weight, and those with missing values, which are counted."""
        if frame.length > MOST_ROWS:
            raise ValueError(f"It has more than {MOST_ROWS:,} rows. Split it.")
        used, dropped = np.ones(frame.length, dtype=bool), 0
        if self.weights is not None:
            weights = _numbers(frame, [self.weights]).dense()[:, 0]
            if (bad := (weights < 0) | np.isinf(weights)).any():
                raise ValueError(
                    f"weights must be finite and not negative, but row {bad.argmax()} has "
                    f"{weights[bad.argmax()]:g}."
                )
            used = weights != 0
        for name, gap in frame.gaps(tuple(dict.fromkeys(names)), self.threads).items():
            if (lost := gap & used).any() and not self.drop:
                raise ValueError(
                    f"Column {name!r} has a missing value in row {lost.argmax()}. Fill it in, or "
                    'pass missing="drop".'
                )
            used, dropped = used & ~gap, dropped + int(lost.sum())
        frame.rows = None if used.all() else np.flatnonzero(used)
        return dropped


def _numbers(frame: Frame, names: list[str]) -> Block:
    remedy = "Leave it out of columns=, or give every frame the same dummies for it."
    return frame.numeric(tuple(names), remedy)


def _check_room(folds: int, columns: int) -> None:
    what = f"The cross-products of {count(folds, 'fold')}"
    check_size(what, folds * (columns + 1), columns + 1, "use fewer folds or columns")


def _from_dask(frame: Any, reader: _Reader) -> Any:
    """Only moments leave the workers. A fixed tree adds them in order, for a repeatable sum."""
    from dask import delayed

    # Dask already runs a partition on every core.
    read = delayed(reader._replace(threads=reader.threads or 1).read)
    parts = [read(part, number) for number, part in enumerate(frame.to_delayed())]
    while len(parts) > 1:
        parts = [delayed(sum)(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0].compute()
