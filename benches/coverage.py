"""How often 95% intervals cover the truth at default settings, as a Markdown table.

python benches/coverage.py [--reps 1000] [--seed 0]
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import sparsemetrics as spm

Floats = NDArray[np.float64]
Verdicts = dict[str, bool]

EFFECT = 0.5
NAIVE = "Naive single lasso"


def unit_variance(shape: Floats) -> Floats:
    """Scales coefficients so that their sum over Toeplitz columns has a variance of one."""
    lags = np.abs(np.subtract.outer(np.arange(len(shape)), np.arange(len(shape))))
    return np.asarray(shape / np.sqrt(shape @ 0.5**lags @ shape))


FALLING = unit_variance(1 / np.arange(1.0, 201) ** 2)
FIVE_EQUAL = unit_variance(np.repeat([1.0, 0.0], [5, 195]))


def normal(rng: np.random.Generator, rows: int, columns: int, clusters: int | None) -> Floats:
    """Standard normal columns. With clusters, half of the variance is shared within each."""
    own = rng.standard_normal((rows, columns))
    if clusters is None:
        return own
    shared = rng.standard_normal((clusters, columns))[np.arange(rows) % clusters]
    return np.asarray((own + shared) / np.sqrt(2))


def toeplitz(independent: Floats) -> Floats:
    """Gives columns j and k the correlation 0.5^|j-k|."""
    columns = independent.T.copy()
    for j in range(1, len(columns)):
        columns[j] = 0.5 * columns[j - 1] + np.sqrt(0.75) * columns[j]
    return columns.T


def covers(result: Any) -> bool:
    lower, upper = result.confint().to_numpy()[0]
    return bool(lower <= EFFECT <= upper)


def controls(
    rng: np.random.Generator, rows: int, shape: Floats, clusters: int | None = None
) -> Verdicts:
    """The controls explain half of the variance of d, and half of that of y - EFFECT * d."""
    x = toeplitz(normal(rng, rows, len(shape), clusters))
    signal, (v, e) = x @ shape, normal(rng, rows, 2, clusters).T
    d = signal + v
    y = EFFECT * d + signal + e
    labels = None if clusters is None else np.arange(rows) % clusters
    single = spm.lasso(
        np.column_stack([x, d]), y, penalty="plugin", cluster=labels, keep=len(shape)
    )
    kept = x[:, np.flatnonzero(single.coef.to_numpy()[:-1])]
    naive = spm.double_selection(None, y, d=np.column_stack([d, kept]), cluster=labels)
    return {
        "Coverage": covers(spm.double_selection(x, y, d=d, cluster=labels)),
        NAIVE: covers(naive),
    }


def instruments(rng: np.random.Generator, strength: float) -> Verdicts:
    """Five of 100 instruments give a signal with sd `strength`. The errors correlate at 0.6."""
    z = toeplitz(normal(rng, 500, 100, None))
    v, e = normal(rng, 500, 2, None).T
    d = strength * (z @ FIVE_EQUAL[:100]) + v
    y = EFFECT * d + 0.6 * v + 0.8 * e
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No instrument was selected")
        result = spm.lasso_iv(None, y, d=d, Z=z)
    return {
        "Coverage": covers(result) if strength else EFFECT in result.weak_iv_set(),
        "2SLS on all instruments": covers(spm.lasso_iv(None, y, d=d, Z=z, select="none")),
    }


class Design(NamedTuple):
    name: str
    replicate: Callable[[np.random.Generator], Verdicts]
    #: The range in which coverage should lie, unless the method is known to fall short.
    expected: tuple[float, float] | None = (0.92, 0.98)


DESIGNS = [
    Design("Double selection, n=100, p=200", partial(controls, rows=100, shape=FALLING)),
    Design(
        "The same, n=500 in 100 clusters", partial(controls, rows=500, shape=FALLING, clusters=100)
    ),
    Design(
        "The same, n=500 in 20 clusters",
        partial(controls, rows=500, shape=FALLING, clusters=20),
        None,
    ),
    Design(
        "Five equal weak confounders, n=100", partial(controls, rows=100, shape=FIVE_EQUAL), None
    ),
    Design("Lasso IV, strong sparse first stage", partial(instruments, strength=1.0)),
    Design(
        "Sup-score set, irrelevant instruments", partial(instruments, strength=0.0), (0.94, 1.0)
    ),
]


def coverage(design: Design, reps: int, seed: int = 0) -> dict[str, float]:
    runs = [design.replicate(np.random.default_rng([seed, rep])) for rep in range(reps)]
    return {name: sum(run[name] for run in runs) / reps for name in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = ["Coverage", NAIVE, "2SLS on all instruments"]
    print(f"| Design | {' | '.join(columns)} |\n|---|---:|---:|---:|")
    for design in DESIGNS:
        shares = coverage(design, arguments.reps, arguments.seed)
        cells = [f"{shares[name]:.1%}" if name in shares else "" for name in columns]
        print(f"| {design.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
