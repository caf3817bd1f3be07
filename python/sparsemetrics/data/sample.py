"""The validated data of one call, by role. Code behind a `Sample` trusts it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import _core
from .arrays import as_block, as_factor, as_labels, as_vector, check_rows, name_of
from .block import Block, Floats, Indices
from .checks import listing
from .encoder import Encoder
from .factor import Factor
from .frame import Frame
from .sources import is_frame
from .terms import Term

ROLES = (
    "outcomes",
    "regressors",
    "candidates",
    "endogenous",
    "instruments",
    "instrument_candidates",
)


@dataclass(frozen=True)
class Recipe:
    """How to make the candidates' columns and the fixed effects from new data."""

    encoder: Encoder | None = None
    effects: Sequence[Term] = ()
    fills: dict[str, float | str] = field(default_factory=dict)

    @property
    def is_positional(self) -> bool:
        """Whether a bare matrix can stand for the new data."""
        return not self.effects and (self.encoder is None or self.encoder.is_plain)


@dataclass(frozen=True)
class Sample:
    outcomes: Block
    #: Exogenous, and always in the model.
    regressors: Block
    #: Exogenous, and to be chosen among.
    candidates: Block
    endogenous: Block
    instruments: Block
    instrument_candidates: Block
    #: All positive, and never the user's own array.
    weights: Floats
    clusters: tuple[Factor, ...] = ()
    effects: tuple[Factor, ...] = ()
    intercept: bool = True
    #: The outcomes that stand for 0 and 1, in a logit.
    classes: tuple[Any, ...] = ()
    #: Folds that the user gave.
    folds: Factor | None = None
    #: Which of the user's rows these are, unless they are all of them.
    rows: Indices | None = None
    recipe: Recipe = field(default_factory=Recipe)
    notes: tuple[str, ...] = ()
    #: The argument that each role came from, where arrays were passed.
    arguments: dict[str, str] = field(default_factory=dict)
    #: Where the rows stand in for `Moments`, how many rows of the data each accounts for.
    counts: Floats | None = None
    #: Refuses missing values in the candidates, if a formula has not yet looked for them.
    check_gaps: Callable[[], object] | None = None

    @property
    def nobs(self) -> int:
        return len(self.weights) if self.counts is None else round(self.counts.sum())

    def take(self, rows: Indices) -> Sample:
        blocks: dict[str, Any] = {role: getattr(self, role).take_rows(rows) for role in ROLES}
        return replace(
            self,
            **blocks,
            weights=self.weights[rows],
            clusters=tuple(cluster.take(rows) for cluster in self.clusters),
            effects=tuple(effect.take(rows) for effect in self.effects),
            folds=None if self.folds is None else self.folds.take(rows),
            rows=rows if self.rows is None else self.rows[rows],
        )

    def require_finite(self) -> None:
        if self.check_gaps is not None and self.candidates.nonfinite(1):
            self.check_gaps()
        for role in ROLES:
            getattr(self, role).require_finite(self.arguments.get(role, "The formula"), self.rows)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Name the value behind the core's complaint, which spares clean data a pass."""
        try:
            yield
        except _core.NonFinite:
            pass
        else:
            return
        self.require_finite()
        raise ValueError("The data hold values so large that their squares overflow. Rescale them.")


def from_arrays(
    inputs: dict[str, tuple[str, Any]],
    weights: Any,
    cluster: Any,
    *,
    intercept: bool = True,
    logit: bool = False,
    folds: Any = None,
) -> Sample:
    """`inputs` gives the argument's name and its value for each role that has one."""
    if any(isinstance(value, str) for value in (weights, folds, *cluster_list(cluster))):
        raise TypeError(
            "Without a formula, weights, cluster and folds take one value for each row, not a name."
        )
    blocks: dict[str, Any] = {}
    recipe, labels = Recipe(), None
    for role, (label, value) in inputs.items():
        if role == "outcomes" and logit:
            labels = as_labels(value, label)
            blocks[role] = Block(np.empty((len(labels.codes), 0)), ())
        elif label in ("y", "d"):
            blocks[role] = _responses(value, label)
        else:
            blocks[role], encoder = as_block(
                value, label, label.lower(), candidate=role.endswith("candidates")
            )
            recipe = Recipe(encoder) if role == "candidates" else recipe
    vector = None if weights is None else as_vector(weights, "weights").copy()
    dimensions = cluster_list(cluster)
    clusters = tuple(as_factor(dimension, "cluster") for dimension in dimensions)
    split = None if folds is None else as_factor(folds, "folds")
    rows = check_rows(
        [
            *((label, blocks[role].rows, value) for role, (label, value) in inputs.items()),
            ("weights", vector, weights),
            ("folds", split, folds),
            *(("cluster", *pair) for pair in zip(clusters, dimensions, strict=True)),
        ]
    )
    used, classes = None, tuple[Any, ...]()
    if vector is not None:
        check_weights(vector)
        used = None if vector.all() else np.flatnonzero(vector)
    if labels is not None:
        # Only rows that carry weight decide what the classes are.
        y = np.zeros(rows)
        y[slice(None) if used is None else used], classes = binary(
            labels if used is None else labels.take(used), used
        )
        blocks["outcomes"] = Block(y[:, None], [labels.name])
    blocks = dict.fromkeys(ROLES, Block.empty(rows)) | blocks
    sample = Sample(
        **blocks,
        weights=np.ones(rows) if vector is None else vector,
        clusters=clusters,
        intercept=intercept,
        classes=classes,
        folds=split,
        recipe=recipe,
        arguments={role: label for role, (label, _) in inputs.items()},
    )
    return sample if used is None else sample.take(used)


def _responses(value: Any, label: str) -> Block:
    """Outcomes or treatments, which must be numbers. A lone one is named for its argument."""
    block, _ = as_block(value, label, label, candidate=False)
    if block.terms is not None and list(block.terms) != list(block.names):
        text = next(
            term for term, name in zip(block.terms, block.names, strict=True) if term != name
        )
        raise ValueError(f"{label} must hold numbers, but its column {text!r} holds categories.")
    if block.width == 0:
        raise ValueError(f"{label} has no columns.")
    lone = block.width == 1 and not is_frame(value)
    return Block(block.dense(), [name_of(value, label)] if lone else block.names)


def cluster_list(cluster: Any) -> list[Any]:
    """One entry for each dimension of clustering: a name, or a label for every row."""
    if cluster is None:
        return []
    if is_frame(cluster):
        found = [cluster[name] for name in Frame(cluster).labels]
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        found = list(cluster.T)
    elif (
        isinstance(cluster, (list, tuple))
        and len(cluster) <= 3
        and all(hasattr(entry, "__len__") for entry in cluster)
    ):
        found = list(cluster)
    else:
        found = [cluster]
    check_dimensions(len(found))
    return found


def check_dimensions(dimensions: int) -> None:
    if dimensions > 2:
        raise ValueError(f"cluster takes one or two dimensions, not {dimensions}.")


def check_weights(weights: Floats, rows: Indices | None = None) -> None:
    Block(weights[:, None], ["weights"]).require_finite("weights", rows)
    if weights.min(initial=0) < 0:
        lowest = int(weights.argmin())
        row = lowest if rows is None else rows[lowest]
        raise ValueError(f"weights must not be negative, but row {row} has {weights[lowest]:g}.")
    if np.count_nonzero(weights) < 2:
        raise ValueError("The weights are zero in all rows, or in all but one.")


class NotBinary(ValueError):
    """The outcome of a logit does not have two classes."""


def binary(outcome: Factor, rows: Indices | None) -> tuple[Floats, tuple[Any, ...]]:
    """The outcome as 0 and 1, and the classes that those stand for."""
    sizes = [x if isinstance(x, float) else 0.0 for x in outcome.levels]
    if outcome.codes.min() < 0 or not all(map(math.isfinite, sizes)):
        values = np.array([*sizes, np.nan])[outcome.codes]
        Block(values[:, None], [outcome.name]).require_finite(outcome.name, rows)
    if outcome.count != 2:
        raise NotBinary(
            f'family="binomial" needs exactly two classes, but {outcome.name} has '
            f"{outcome.count:,}: {listing(outcome.levels, 5)}."
        )
    return outcome.codes.astype(np.float64), tuple(outcome.levels)
