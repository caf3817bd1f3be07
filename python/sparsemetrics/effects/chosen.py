"""The record of what the lassos of one outcome chose, and of what they could not choose."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..data.block import Block
from ..data.checks import listing
from .learner import Lasso


@dataclass(frozen=True)
class Selected:
    """The selection among controls, or among instruments, by name."""

    candidates: int
    #: For each selected column, the variables whose lassos chose it.
    chosen_by: dict[str, list[str]]


class Selection:
    """Built from pairs of a variable's name and a lasso of it. A split gives one for each fold."""

    def __init__(
        self,
        on_controls: Sequence[tuple[str, Lasso]],
        first: Sequence[tuple[str, Lasso]],
        lead: int,
    ) -> None:
        """The `first` stages had `lead` candidate instruments ahead of the candidate controls."""
        self._on_controls = [lasso for _, lasso in on_controls]
        self._first = [lasso for _, lasso in first]
        #: For each chosen candidate's position, in order, the variables that it predicts.
        self.controls = _by_position([*_picks(on_controls, 0), *_picks(first, lead)])
        self.instruments = _by_position(pick for pick in _picks(first, 0) if pick[0] < lead)

    @property
    def rule(self) -> str:
        rules = dict.fromkeys(lasso.rule for lasso in self._on_controls + self._first)
        return " and ".join(filter(None, rules))

    def notes(self, controls: Block, instruments: Block) -> list[str]:
        notes = [note for lasso in self._on_controls + self._first for note in lasso.notes]
        notes += _unusable("controls", controls, self._on_controls)
        notes += _unusable("instruments", instruments, self._first)
        return list(dict.fromkeys(notes))


def named(candidates: Block, chosen: dict[int, list[str]]) -> Selected:
    return Selected(candidates.width, {candidates.names[j]: by for j, by in chosen.items()})


def _picks(lassos: Sequence[tuple[str, Lasso]], start: int) -> list[tuple[int, str]]:
    return [
        (j - start, name) for name, lasso in lassos for j in lasso.support.tolist() if j >= start
    ]


def _by_position(picks: Iterable[tuple[int, str]]) -> dict[int, list[str]]:
    chosen: dict[int, list[str]] = {}
    for position, name in sorted(dict.fromkeys(picks), key=lambda pick: pick[0]):
        chosen.setdefault(position, []).append(name)
    return chosen


def _unusable(kind: str, candidates: Block, lassos: Sequence[Lasso]) -> list[str]:
    """Names what is constant or duplicated in every lasso, and not just within some fold."""
    if not lassos or not (lassos[0].constant or lassos[0].twins):
        return []
    names, notes = candidates.names, []
    constant = set.intersection(*(set(lasso.constant) for lasso in lassos))
    twins = set.intersection(*(set(map(tuple, lasso.twins)) for lasso in lassos))
    if flat := [names[j] for j in sorted(constant) if j < len(names)]:
        notes.append(
            f"Candidate {kind} that are constant or explained by unpenalised terms: "
            f"{listing(flat, 4)}."
        )
    if sets := [" = ".join(names[j] for j in t[:4]) for t in sorted(twins) if max(t) < len(names)]:
        notes.append(f"Duplicate candidate {kind}, of which the first is used: {listing(sets, 4)}.")
    return notes
