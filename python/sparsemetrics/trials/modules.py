"""A price list read against a pilot: what each module buys, and what is always measured."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.block import Indices, as_list
from ..data.checks import listing, number, suggestion
from ..data.encoder import variables
from ..data.sample import Sample
from ..data.terms import Term, singled_out
from ..selection.engine import Task
from ..selection.inputs import Options, load, read_formula


class _Listed(NamedTuple):
    cost: float
    items: list[Any]
    #: Where the user gave it, for errors.
    argument: str


@dataclass(frozen=True)
class Menu:
    #: The columns of each module that may be bought or not, and its cost for one unit.
    offered: dict[str, list[int]]
    costs: list[float]
    #: The modules that `keep` makes certain, and all the columns that are always measured.
    forced: dict[str, float]
    kept: Indices
    #: Every module's cost, in the user's order.
    prices: dict[str, float]
    notes: list[str]

    def columns(self, chosen: Iterable[int]) -> Indices:
        members = list(self.offered.values())
        return np.union1d(self.kept, np.array([j for v in chosen for j in members[v]], np.intp))

    def cost(self, chosen: Iterable[int]) -> float:
        """For one unit, without the forced modules."""
        return float(sum(self.costs[v] for v in chosen))

    def names(self, chosen: Iterable[int]) -> list[str]:
        """With the forced modules."""
        labels = list(self.offered)
        bought = {*self.forced, *(labels[v] for v in chosen)}
        return [name for name in self.prices if name in bought]


def read(
    X: Any, y: Any, options: Options, modules: Any, costs: Any, folds: Any
) -> tuple[Sample, Task, Menu]:
    """The task leaves unpenalised what is always measured."""
    flat = None if costs is None or hasattr(costs, "items") else _flat_cost(costs)
    if modules is None and costs is None:
        raise TypeError(
            "Say what covariates cost: modules={'name': (cost, ['column', ...])}, "
            "or costs={'column': cost}, or costs= one number for each."
        )
    listed = _listed(modules, costs if flat is None else None)
    if not listed and flat is None:
        raise ValueError("modules and costs are empty. To plan without covariates, use mde().")
    keep = as_list(options.keep)
    kept_items = [item for item in keep if not (isinstance(item, str) and item in listed)]
    terms = None
    if isinstance(X, str):
        terms = _Terms(X, y, options, folds)
        X = terms.sample(listed, kept_items, everything=flat is not None)
        options = options._replace(data=None, missing="error")
    sample, task = load(X, y, options._replace(keep=None), folds=folds)

    def locate(items: list[Any], argument: str, given: Sequence[Any] = ()) -> set[int]:
        found = items if terms is None else terms.among([*items, *given], sample)
        return set(task.x.locate(found, argument).tolist())

    kept = locate([*kept_items, *(terms.fixed if terms else ())], "keep")
    own = {name: locate(entry.items, entry.argument) for name, entry in listed.items()}
    if flat is not None:
        covered = kept.union(*own.values())
        for name in dict.fromkeys(task.x.sources if terms is None else terms.columns()):
            if not covered >= (columns := locate([name], "costs")):
                _add(listed, name, _Listed(flat, [name], "costs"))
                own[name] = columns
    prices = {name: entry.cost for name, entry in listed.items()}
    forced = {name for name in listed if name in keep}
    # A kept column that has a price is paid for, through the cheapest module that holds it.
    for j in sorted(kept):
        holders = [name for name in listed if j in own[name]]
        if holders and forced.isdisjoint(holders):
            forced.add(min(holders, key=prices.__getitem__))
    kept_items += [item for name in forced for item in listed[name].items]
    kept |= locate(kept_items, "keep")
    offered = {
        name: sorted(locate(entry.items, entry.argument, kept_items) - kept)
        for name, entry in listed.items()
        if name not in forced
    }
    offered = {name: columns for name, columns in offered.items() if columns}
    usable = kept.union(*offered.values())
    unused = [name for j, name in enumerate(task.x.sources) if j not in usable]
    unused = list(dict.fromkeys([*(terms.dropped if terms else ()), *unused]))
    menu = Menu(
        offered,
        [prices[name] for name in offered],
        {name: cost for name, cost in prices.items() if name in forced},
        np.array(sorted(kept), dtype=np.intp),
        prices,
        [f"Not offered, being in no one module: {listing(unused)}."] if unused else [],
    )
    factors = np.ones(task.x.width)
    factors[menu.kept] = 0
    return sample, task.changed(factors=factors), menu


def _flat_cost(costs: Any) -> float:
    if hasattr(costs, "__len__"):
        raise TypeError("costs takes a mapping from column names to costs, or one number for all.")
    return number("costs", costs)


def _listed(modules: Any, costs: Any) -> dict[str, _Listed]:
    listed: dict[str, _Listed] = {}
    if modules is not None and not isinstance(modules, Mapping):
        raise TypeError("modules takes a mapping from each module's name to (cost, columns).")
    for name, entry in (modules or {}).items():
        argument = f"Module {name!r}"
        if not isinstance(entry, (tuple, list)) or len(entry) != 2:
            raise TypeError(
                f"{argument} must be a pair (cost, columns), not {entry!r}. "
                "To price single covariates, use costs=."
            )
        cost, items = number(f"The cost of module {name!r}", entry[0]), as_list(entry[1])
        if not items:
            raise ValueError(f"{argument} has no columns. Name some, or leave it out.")
        _add(listed, str(name), _Listed(cost, items, argument))
    for name, cost in () if costs is None else costs.items():
        _add(listed, str(name), _Listed(number(f"The cost of {name!r}", cost), [name], "costs"))
    return listed


def _add(listed: dict[str, _Listed], name: str, entry: _Listed) -> None:
    if name in listed:
        raise ValueError(f"{name!r} is priced twice in modules and costs. Rename or remove one.")
    listed[name] = entry


class _Terms:
    """A formula's terms by the columns that they read, since measuring age also buys its square."""

    def __init__(self, formula: str, y: Any, options: Options, folds: Any) -> None:
        model = self._model = read_formula(formula, y, options, folds, set())
        self._terms = list(singled_out(model.formula.regressors, {*model.frame.names}))
        #: The terms that stand outside a `lasso(...)`, and those that nobody asked for.
        self.fixed = [term.name for term in self._terms if not term.candidate]
        self.dropped: list[str] = []
        self._reads = functools.cache(lambda term: set(variables([term], self._model.frame)))

    def columns(self) -> Sequence[str]:
        return variables(self._terms, self._model.frame)

    def _made_from(self, items: Iterable[Any]) -> list[Term]:
        terms, names = self._terms, set(items)
        names = names.union(*(self._reads(term) for term in terms if term.name in names))
        return [term for term in terms if self._reads(term) <= names]

    def sample(self, listed: dict[str, _Listed], kept: list[Any], *, everything: bool) -> Sample:
        """Terms that are not on offer are never read, so their missing values lose no row."""
        terms, model = self._terms, self._model
        known = {term.name for term in terms}.union(*map(self._reads, terms))
        entries = [*listed.values(), _Listed(0.0, kept, "keep")]
        for item, argument in ((item, entry.argument) for entry in entries for item in entry.items):
            if not isinstance(item, str):
                raise TypeError(f"With a formula, {argument} takes column names, not {item!r}.")
            if item not in known:
                where = "formula's covariates" if item in self._model.frame else "columns"
                raise ValueError(
                    f"{argument} names {item!r}, which is not among the {where}."
                    + suggestion(item, sorted({*known, *(listed if argument == "keep" else ())}))
                )
        if not everything:
            wanted = self._made_from([*self.fixed, *(i for entry in entries for i in entry.items)])
            self.dropped = [term.name for term in terms if term not in wanted]
            model.formula = model.formula._replace(regressors=tuple(wanted))
        sample = model.for_selection()[0]
        # Reading may have added dummies for missing values.
        self._terms = list(singled_out(model.formula.regressors, {*model.frame.names}))
        return sample

    def among(self, items: Iterable[Any], sample: Sample) -> list[str]:
        present = set(sample.candidates.sources)
        return [term.name for term in self._made_from(items) if term.name in present]
