"""Turns terms into columns, and remembers how, so that new data get the same columns.

The factors of a term are crossed as integer codes. So however many dummies it has, a term stores
one entry per row for each of its numeric columns, and only combinations that occur get a column.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .block import Block, Floats, stack
from .checks import check_size
from .factor import Factor, cross, indicators
from .frame import Frame
from .terms import Atom, Term, identity, singled_out, spans


@dataclass
class Encoder:
    terms: Sequence[Term]
    #: Whether the model has a constant, from an intercept or from fixed effects.
    intercept: bool = True
    #: Terms that other parts of the model already span, as sets of their factors' names.
    spanned: Collection[frozenset[str]] = ()
    _learnt: bool = False
    _states: dict[str, Any] = field(default_factory=dict)
    _levels: dict[str, Sequence[Any]] = field(default_factory=dict)
    #: For each term with factors, the combinations of their codes that have a column.
    _cells: dict[str, list[tuple[int, ...]]] = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        """Whether each term was one numeric column of the data, as it stands."""
        atoms = (term.atoms for term in self.terms)
        return not self._levels and all(
            len(a) == 1 and a[0].kind in ("run", "column") for a in atoms
        )

    @property
    def factors(self) -> list[str]:
        return list(self._levels)

    def encode(self, frame: Frame) -> Block:
        """The first call learns levels and transforms. Later calls apply them."""
        terms = list(singled_out(self.terms, frame.irregular.union(frame.fills, self._levels)))
        if len(terms) == 1 and terms[0].is_run and terms[0].names:
            self._learnt = True
            return frame.block(terms[0].names)
        frame.require(variables(terms, frame))
        blocks = [Block.empty(len(frame))]
        values: dict[str, Block | Factor] = {}
        contrasts: dict[str, Any] = {}
        spanned = {*self.spanned, *([frozenset[str]()] if self.intercept else [])}
        entries = 0
        for term in terms:
            if term.is_run:
                spanned.update(spans(term))
                blocks += [frame.block(term.names)] if term.names else []
                continue
            for atom in term.atoms:
                if atom.text not in values:
                    values[atom.text], contrasts[atom.text] = self._evaluate(atom, frame)
            parts = [
                self._code(term, atom, values[atom.text], contrasts[atom.text], spanned)
                for atom in term.atoms
            ]
            entries += math.prod(part.width for part in parts if isinstance(part, Block))
            check_size("The formula's columns", len(frame), entries, "use fewer terms")
            blocks.append(self._multiply(term, parts))
            spanned.update(spans(term))
            if not term.candidate and len(parts) == 1 and isinstance(values[term.name], Factor):
                spanned.add(frozenset())
        self._learnt = True
        return stack(blocks)

    def _evaluate(self, atom: Atom, frame: Frame) -> tuple[Block | Factor, Any]:
        value, contrasts = evaluate(atom, frame, self._states, as_factor=atom.text in self._levels)
        if isinstance(value, Block):
            return value, None
        if self._learnt and atom.text not in self._levels:
            raise ValueError(
                f"{atom.text} held numbers in the fit, but now holds {value.levels[0]!r}."
            )
        if atom.text not in self._levels:
            self._levels[atom.text] = value.levels
            return value, contrasts
        levels = self._levels[atom.text]
        return Factor(atom.text, value.recode(levels), levels), contrasts

    def _code(
        self,
        term: Term,
        atom: Atom,
        value: Block | Factor,
        contrasts: Any,
        spanned: set[frozenset[str]],
    ) -> Block | _Dummies:
        """Candidates keep every level, so that no base level steers the selection."""
        if isinstance(value, Block):
            return value
        if term.candidate:
            reduced = len(term.atoms) == 1 and value.count == 2 and self.intercept
        else:
            reduced = identity([other for other in term.atoms if other is not atom]) in spanned
        if contrasts is None or not reduced:
            mark = "T." if reduced else ""
            return _Dummies(value, int(reduced), f"{atom.text}[{mark}")
        try:
            coding = contrasts.get_coding_matrix(list(value.levels), reduced_rank=True)
            pattern = contrasts.get_factor_format(list(value.levels), reduced_rank=True)
        except Exception as error:
            raise ValueError(f"Cannot apply the contrasts in {atom.text!r}: {error}") from error
        check_size(
            f"The columns of {atom.text}",
            len(value.codes),
            coding.shape[1],
            "use default contrasts",
        )
        names = [pattern.format(name=atom.text, field=label) for label in coding.columns]
        return Block(coding.to_numpy(dtype=np.float64)[value.codes], names)

    def _multiply(self, term: Term, parts: list[Block | _Dummies]) -> Block:
        dummies = [part for part in parts if isinstance(part, _Dummies)]
        numeric = [part for part in parts if isinstance(part, Block)]
        if dummies:
            found = cross(
                [Factor("", part.factor.codes, range(part.factor.count)) for part in dummies]
            )
            combinations = [(k,) for k in found.levels] if len(dummies) == 1 else found.levels
            cells = self._cells.setdefault(
                term.name,
                [
                    cell
                    for cell in combinations
                    if all(k >= part.first for k, part in zip(cell, dummies, strict=True))
                ],
            )
            # Rows of any other combination go to one more column, which is cut off.
            column = {cell: j for j, cell in enumerate(cells)}
            codes = np.array(
                [column.get(cell, len(cells)) for cell in combinations], dtype=np.int32
            )[found.codes]
        blocks = [Block.empty(len(dummies[0].factor) if dummies else numeric[0].rows)]
        for picks in itertools.product(*(range(part.width) for part in numeric)):
            product: Floats | None = None
            for part, j in zip(numeric, picks, strict=True):
                # A product that is not finite is named later, with its row and column.
                with np.errstate(over="ignore", invalid="ignore"):
                    product = part.dense()[:, j] * (1.0 if product is None else product)
            labels = iter([part.names[j]] for part, j in zip(numeric, picks, strict=True))
            if not dummies:
                assert product is not None
                blocks.append(
                    Block(product[:, None], [":".join(label for [label] in labels)], [term.name])
                )
                continue
            positions = iter(zip(*cells, strict=True))
            texts = [
                next(labels) * len(cells)
                if isinstance(part, Block)
                else part.labels(next(positions, ()))
                for part in parts
            ]
            names = [":".join(pieces) for pieces in zip(*texts, strict=True)]
            blocks.append(
                Block(indicators(codes, len(cells), product), names, [term.name] * len(names))
            )
        return stack(blocks)


@dataclass(frozen=True)
class _Dummies:
    factor: Factor
    #: The first level that gets a column.
    first: int
    prefix: str

    def labels(self, positions: Sequence[int]) -> list[str]:
        labels = [f"{self.prefix}{level}]" for level in self.factor.levels]
        return [labels[k] for k in positions]


def evaluate(
    atom: Atom, frame: Frame, states: dict[str, Any], *, as_factor: bool = False
) -> tuple[Block | Factor, Any]:
    """The atom's numeric columns, or its factor and any contrasts."""
    if atom.kind == "expression":
        from . import expression

        result = expression.evaluate(atom.text, atom.columns, frame, states)
        if isinstance(result, expression.Coded):
            return result.factor, result.contrasts
        result.require_finite("The formula", frame.rows)
        if as_factor and result.width != 1:
            raise ValueError(f"{atom.text} gives {result.width} columns, so it cannot be a factor.")
        return (Factor.of(atom.text, result.dense()[:, 0]) if as_factor else result), None
    name = atom.columns[0]
    if atom.kind == "missing":
        return Block(frame.was_missing(name)[:, None], [atom.text]), None
    value = (
        frame.factor(name)
        if as_factor or atom.kind == "category"
        else frame.variable(name, named=not atom.implicit)
    )
    if not isinstance(value, Factor):
        return Block(value[:, None], [atom.text]), None
    if value.codes.min(initial=0) < 0:
        raise ValueError(
            f"Column {name!r} has a missing value in row {value.codes.argmin()} "
            "(rows count from 0)."
        )
    return value, None


def groups(terms: Sequence[Term], frame: Frame) -> tuple[Factor, ...]:
    """Each term as one factor, whatever the types of its columns."""
    crossed = []
    for term in terms:
        factors = [evaluate(atom, frame, {}, as_factor=True)[0] for atom in term.atoms]
        crossed.append(cross([factor for factor in factors if isinstance(factor, Factor)]))
    return tuple(crossed)


def variables(terms: Iterable[Term], frame: Frame) -> tuple[str, ...]:
    """The columns that the terms read, in order and without repeats."""
    names: list[str] = []
    for term in terms:
        for atom in term.atoms:
            if atom.kind != "expression":
                names += atom.columns
                continue
            from .expression import is_builtin

            names += [name for name in atom.columns if name in frame or not is_builtin(name)]
    return tuple(dict.fromkeys(names))
