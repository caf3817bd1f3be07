"""The terms of a model, be they parsed from a formula or taken from a frame's columns."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple


class Atom(NamedTuple):
    """One factor of a term."""

    text: str
    #: "column", "category" for a column in C(), "expression", "missing" for an indicator, or "run"
    #: for columns that are each a term, which wide data could not afford to handle one by one.
    kind: str = "column"
    #: The columns that it reads. Those of an expression may include other names.
    columns: tuple[str, ...] = ()
    #: Whether it came from `.`, without the user naming it.
    implicit: bool = False


class Term(NamedTuple):
    atoms: tuple[Atom, ...]
    candidate: bool = False

    @property
    def name(self) -> str:
        return self.atoms[0].text if len(self.atoms) == 1 else ":".join(a.text for a in self.atoms)

    @property
    def is_run(self) -> bool:
        return self.atoms[0].kind == "run"

    @property
    def names(self) -> tuple[str, ...]:
        """Of the terms that it stands for."""
        return self.atoms[0].columns if self.is_run else (self.name,)


def run_of(names: Iterable[str], *, candidate: bool, implicit: bool) -> Term:
    """The terms of columns, whose names never pass through a parser."""
    return Term((Atom("", "run", tuple(names), implicit),), candidate)


def singled_out(terms: Iterable[Term], names: Set[str]) -> Iterator[Term]:
    """The same terms, with each of `names` that is in a run on its own."""
    for term in terms:
        if not (names and term.is_run) or names.isdisjoint(term.names):
            yield term
            continue
        implicit = term.atoms[0].implicit
        for alone, run in itertools.groupby(term.names, names.__contains__):
            if alone:
                yield from (Term((Atom(n, "column", (n,), implicit),), term.candidate) for n in run)
            else:
                yield run_of(run, candidate=term.candidate, implicit=implicit)


def spans(term: Term) -> list[frozenset[str]]:
    """The `identity` of each term that it stands for, unless it is penalised."""
    if term.candidate:
        return []
    return [frozenset([name]) for name in term.names] if term.is_run else [identity(term.atoms)]


def identity(atoms: Sequence[Atom]) -> frozenset[str]:
    """What tells terms apart, to which the order of factors and a plain C() make no difference."""
    return frozenset(atom.columns[0] if atom.kind == "category" else atom.text for atom in atoms)
