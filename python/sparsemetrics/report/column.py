"""One result as a column of a publication table, in the terms of maketables' plug-in interface."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..data.block import Floats
from ..data.labelled import table
from .markup import inert, literal

if TYPE_CHECKING:
    import pandas as pd

#: maketables takes labels from the first model only, so each key must be readable without one.
STAT_LABELS = {
    key: key.capitalize()
    for key in (
        "estimator",
        "candidates",
        "selected",
        "penalty",
        "instruments",
        "candidate controls",
        "selected controls",
        "candidate instruments",
        "selected instruments",
    )
} | {"effective F": "Effective first-stage F"}

#: A colon outside brackets joins an interaction. One beside a space or a colon is part of a name.
_PART = re.compile(r"(?:\([^()]*\)|\[[^\[\]]*\]|:[: ]+| :|[^:])+")
_LEVEL = re.compile(r"(?:C\(([^,\[]+)(?:,.*)?\)|([^\[]*[^\[ ]))\[(.+)\]")


@dataclass(frozen=True)
class Column:
    outcome: str
    terms: Sequence[str]
    #: At least b, se and p, each with an entry for every term.
    figures: Mapping[str, Floats]
    fixed_effects: Sequence[str]
    #: The rows under the coefficients, and further ones that are shown on request.
    stats: Mapping[str, object]
    extras: Mapping[str, object] = field(default_factory=dict)

    def frame(self) -> pd.DataFrame:
        return table(dict(self.figures), [_key(term)[0] for term in self.terms], "Coefficient")

    def labels(self) -> dict[str, str]:
        """Names are escaped by labels, so that `keep=` and other packages' rows still match."""
        names = [self.outcome, *self._effects()]
        names += [name for term in self.terms for name in _key(term)[1]]
        return {name: shown for name in names if (shown := literal(name)) != name}

    def fixef_string(self) -> str | None:
        return "+".join(self._effects()) or None

    def stat(self, key: str) -> object:
        value = self.stats.get(key, self.extras.get(key))
        return literal(value) if isinstance(value, str) else value

    def _effects(self) -> list[str]:
        return [inert(name, "+") for name in self.fixed_effects]


def _key(term: str) -> tuple[str, list[str]]:
    """A term's row name, and the names in it that maketables looks up among the labels."""
    parts = _PART.findall(term)
    keys, names = [], []
    for part in parts if ":".join(parts) == term else [term]:
        if level := _LEVEL.fullmatch(part):
            # A level is never looked up, so it is escaped in place.
            key = f"{part[: level.start(3)]}{literal(inert(level[3], ':'))}]"
            names.append(level[1] or level[2])
        else:
            key = inert(literal(part) if "C(" in part else part, ":[")
        keys.append(key)
        names.append(key)
    return ":".join(keys), names
