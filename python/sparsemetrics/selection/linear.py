"""A fitted linear index that predicts from new data, and holds none of the old."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..algebra.within import Within
from ..data.arrays import as_block
from ..data.block import Block, Floats, Indices
from ..data.checks import choice, count, public, thread_count
from ..data.encoder import groups
from ..data.frame import Frame
from ..data.labelled import series, table
from ..data.sample import Recipe, Sample
from ..data.sources import is_frame
from ..result import Tabular

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from ..report.column import Column
    from ..report.summary import Summary, Table

#: For each fixed effect, its levels and their values.
Effects = tuple[tuple[Sequence[Any], Floats], ...]


@dataclass(frozen=True)
class Layout:
    """What a fit knows about its data."""

    outcome: str
    names: Sequence[str]
    nobs: int
    recipe: Recipe
    #: The outcomes that stand for 0 and 1, in a logit.
    classes: tuple[Any, ...]

    @staticmethod
    def of(sample: Sample) -> Layout:
        return Layout(
            sample.outcomes.names[0],
            sample.candidates.names,
            sample.nobs,
            sample.recipe,
            sample.classes,
        )

    def index(self, new: Any, slopes: Floats, threads: int) -> tuple[Floats, Frame | None]:
        """The product of new data with `slopes`. It shows any bad value, which spares a pass."""
        stored = new.format if hasattr(type(new), "tocsr") else None
        # Reading rows, or a small matrix, as a block would take longer than SciPy's product.
        direct = stored == "csr" or (stored == "csc" and len(new.data) < 40_000)
        if direct and self.recipe.is_positional and new.shape[1:] == slopes.shape:
            index = new @ slopes
            if index.dtype == np.float64 and np.isfinite(index).all():
                return index, None
        block, frame = self._read(new)
        index = block.times(slopes, threads)
        if block.is_sparse or not np.isfinite(index).all():
            block.require_finite("X")
        return index, frame

    def _read(self, new: Any) -> tuple[Block, Frame | None]:
        """A frame is matched by name if the fit had names. Anything else is matched by position."""
        encoder, frame = self.recipe.encoder, None
        if encoder is not None and (is_frame(new) or isinstance(new, dict)):
            frame = Frame(new)
            frame.fills = self.recipe.fills
            block = encoder.encode(frame)
        elif not self.recipe.is_positional:
            raise TypeError(
                "This fit has factors, transforms or fixed effects, so predict needs a data frame."
            )
        else:
            block = as_block(new, "X", "x")[0]
            if block.width == 1 and len(self.names) == block.rows > 1 and np.ndim(new) == 1:
                block = Block(block.dense().T, self.names)
        if block.width != len(self.names):
            raise ValueError(
                f"The fit has {count(len(self.names), 'column')}, "
                f"but the new data have {block.width:,}."
            )
        return block, frame

    @property
    def fixed_effects(self) -> list[str]:
        return ["^".join(atom.text for atom in term.atoms) for term in self.recipe.effects]

    def describe(self) -> str:
        effects = ", ".join(self.fixed_effects)
        parts = [f"Rows: {self.nobs:,}.", f"Fixed effects: {effects}." if effects else ""]
        parts += [
            f"Class 1 is {self.classes[1]!r}, and class 0 is {self.classes[0]!r}."
            if self.classes
            else ""
        ]
        return " ".join(filter(None, parts))


def fixed_effects(within: Within, x: Block, values: Floats, y: Floats) -> Effects:
    """The fixed effects that go with the coefficients `values` of `x`."""
    from scipy import sparse

    left = y - x.times(values)
    mean = float(left @ within.share)
    solved = within.coefficients(sparse.csc_array((left - mean)[:, None])).toarray()[:, 0]
    solved[: within.effects[0].count] += mean
    parts = np.split(solved, np.cumsum([effect.count for effect in within.effects])[:-1])
    return tuple((effect.levels, part) for effect, part in zip(within.effects, parts, strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Tabular):
    """Coefficients, of which most are zero. They carry no standard errors, being selected."""

    method: str
    layout: Layout
    #: The positions of the nonzero coefficients, and their values.
    support: Indices
    values: Floats
    #: Zero with fixed effects, which take its place.
    intercept: float
    effects: Effects = ()
    notes: list[str] = field(default_factory=list)

    @cached_property
    def coef(self) -> pd.Series[float]:
        return series(self.slopes, self.layout.names, "coef")

    @property
    def slopes(self) -> Floats:
        """`coef` as an array."""
        dense = np.zeros(len(self.layout.names))
        dense[self.support] = self.values
        return dense

    @property
    def selected(self) -> list[str]:
        """The names of the columns with a nonzero coefficient, in the order of the data."""
        return [self.layout.names[j] for j in self.support.tolist()]

    @property
    def nobs(self) -> int:
        return self.layout.nobs

    @property
    def classes(self) -> tuple[Any, ...]:
        """For a logit, the outcomes that stand for 0 and 1."""
        return self.layout.classes

    @public
    def predict(self, new: Any, *, kind: str = "response", threads: int | None = None) -> Floats:
        """The fitted mean, which for a logit is a probability, or with kind="link" the index."""
        link = choice("kind", kind, ("response", "link")) == "link"
        index, frame = self.layout.index(new, self.slopes, thread_count(threads))
        index += self.intercept
        if frame is not None:
            for factor, (levels, values) in zip(
                groups(self.layout.recipe.effects, frame), self.effects, strict=True
            ):
                index += values[factor.recode(levels)]
        if link or not self.classes:
            return index
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(1 / (1 + np.exp(-index)))

    def tidy(self) -> pd.DataFrame:
        """The intercept and the nonzero coefficients."""
        lead = [] if self.effects else [("Intercept", self.intercept)]
        rows = [*lead, *zip(self.selected, self.values.tolist(), strict=True)]
        return table({"term": [name for name, _ in rows], "estimate": [value for _, value in rows]})

    def summary(self) -> Summary:
        from ..report.summary import summarize

        return summarize(self._title(), [self._table(), self.layout.describe()], self.notes)

    @public
    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Axes | None = None,
        top: int | None = None,
        terms: Any = None,
    ) -> Axes:
        """Bars for the `top` largest coefficients, or for `terms`. The only kind is "coef"."""
        from .draw import coefficients

        choice("kind", "coef" if kind is None else kind, ["coef"])
        return coefficients(self, ax, top, terms)

    def _column(self) -> Column:
        from ..report.column import Column

        terms, values = self.selected, self.values
        if self.intercept:
            terms, values = [*terms, "Intercept"], np.append(values, self.intercept)
        figures = {"b": values} | dict.fromkeys(("se", "t", "p"), np.full(len(terms), np.nan))
        return Column(self.layout.outcome, terms, figures, self.layout.fixed_effects, self._stats())

    def _stats(self) -> dict[str, object]:
        sizes = {"candidates": len(self.layout.names), "selected": len(self.support)}
        return {"estimator": self.method, "N": self.nobs, **sizes}

    def _title(self) -> str:
        chosen = f"{len(self.support):,} of {count(len(self.layout.names), 'column')}"
        return f"{self.method} of {self.layout.outcome}: {chosen}"

    def _table(self, sd: Floats | None = None) -> Table:
        """With the columns' standard deviations, those that move the fit most come first."""
        from ..report.summary import Table

        header, figures = ["", "estimate"], self.values[:, None]
        order = np.arange(len(self.values))
        if sd is not None:
            header, figures = [*header, "per sd"], np.column_stack([figures, self.values * sd])
            order = np.argsort(-np.abs(figures[:, 1]), kind="stable")
        names = self.selected
        rows = [[names[k], *figures[k].tolist()] for k in order.tolist()]
        lead = [] if self.effects else [["Intercept", self.intercept, ""][: len(header)]]
        return Table(header, [*lead, *rows])

    def __repr__(self) -> str:
        return f"<{self._title()}>"
