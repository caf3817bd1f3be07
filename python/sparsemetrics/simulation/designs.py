"""Ready-made data-generating processes. Each function returns a `draw` for `simulate`."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..data.block import Floats
from ..data.checks import choice, flag, integer, number, public

__all__ = ["Draw", "many_controls", "many_instruments", "sparse_linear"]


@dataclass(frozen=True, eq=False, repr=False)
class Draw:
    """One sample, with what `simulate` needs to score an estimator on it."""

    X: Any = None
    y: Any = None
    d: Any = None
    Z: Any = None
    #: The true value of each term.
    truth: Mapping[str, float] | float | None = None
    #: The columns that should be selected. For a fit, the default is those whose truth is not 0.
    support: Collection[str] | None = None
    #: New rows, on which a fit's prediction error is measured.
    X_test: Any = None
    y_test: Any = None

    def __repr__(self) -> str:
        parts = ((name, getattr(self, name)) for name in ("X", "y", "d", "Z", "X_test"))
        shapes = (f"{name} {np.shape(value)}" for name, value in parts if value is not None)
        return f"<Draw: {', '.join(shapes)}>"


Design: TypeAlias = Callable[[np.random.Generator], Draw]


@public
def sparse_linear(
    n: int = 120,
    k: int = 100,
    *,
    signals: int = 5,
    coef: float = 1.0,
    noise: float = 1.0,
    rho: float = 0.0,
    n_test: int | None = None,
) -> Design:
    """`y = coef * (x0 + ... + x4) + noise * e`, among `k` standard normal columns.

    signals: how many of the first columns matter.
    rho: columns i and j have the correlation `rho^|i-j|`.
    n_test: how many new rows measure prediction error. The default is `n`.
    """
    n, k = integer("n", n, 2), integer("k", k, 1)
    beta = np.zeros(k)
    beta[: integer("signals", signals, 0, k)] = number("coef", coef, -math.inf)
    return partial(
        _linear,
        n=n,
        n_test=n if n_test is None else integer("n_test", n_test),
        beta=beta,
        noise=number("noise", noise),
        rho=_correlation("rho", rho),
        truth={f"x{j}": value for j, value in enumerate(beta.tolist())},
    )


@public
def many_controls(
    n: int = 100,
    p: int = 200,
    *,
    effect: float = 0.5,
    r2_d: float = 0.5,
    r2_y: float = 0.5,
    signals: int | None = None,
    rho: float = 0.5,
    heteroskedastic: bool = False,
) -> Design:
    """A treatment confounded by `p` controls, after Belloni, Chernozhukov and Hansen (2014).

    `d = X a + v` and `y = effect * d + X b + e`, where a and b fall as `1 / j^2`.

    r2_d, r2_y: the shares of the variance of d, and of `y - effect * d`, that X explains.
    signals: instead, this many of the first controls have equal coefficients, and the rest none.
    rho: controls i and j have the correlation `rho^|i-j|`.
    heteroskedastic: the variances of v and e grow with the controls' index, and average one.
    """
    p, rho = integer("p", p, 1), _correlation("rho", rho)
    shape = (
        1 / np.arange(1.0, p + 1) ** 2
        if signals is None
        else 1.0 * (np.arange(p) < integer("signals", signals, 1, p))
    )
    return partial(
        _controls,
        n=integer("n", n, 2),
        shape=_unit_variance(shape, rho),
        strengths=(_signal("r2_d", r2_d), _signal("r2_y", r2_y)),
        effect=number("effect", effect, -math.inf),
        rho=rho,
        heteroskedastic=flag("heteroskedastic", heteroskedastic),
        support=frozenset(f"x{j}" for j in np.flatnonzero(shape * (r2_d + r2_y))),
    )


@public
def many_instruments(
    n: int = 250,
    p: int = 100,
    *,
    effect: float = 1.0,
    concentration: float = 180.0,
    pattern: str = "exponential",
    signals: int = 5,
    endogeneity: float = 0.6,
    rho: float = 0.5,
) -> Design:
    """A treatment with `p` instruments, after Belloni, Chen, Chernozhukov and Hansen (2012).

    `d = Z a + v` and `y = effect * d + e`, where v and e are standard normal.

    concentration: `n * var(Z a) / var(v)`. Thirty is weak, and zero is irrelevant.
    pattern: "exponential" for a falling as `0.7^j`, or "cutoff" for `signals` equal coefficients.
    endogeneity: the correlation of v and e.
    rho: instruments i and j have the correlation `rho^|i-j|`.
    """
    n, p, rho = integer("n", n, 2), integer("p", p, 1), _correlation("rho", rho)
    shape = (
        0.7 ** np.arange(float(p))
        if choice("pattern", pattern, ("exponential", "cutoff")) == "exponential"
        else 1.0 * (np.arange(p) < integer("signals", signals, 1, p))
    )
    first_stage = _unit_variance(shape, rho) * math.sqrt(number("concentration", concentration) / n)
    return partial(
        _instruments,
        n=n,
        first_stage=first_stage,
        effect=number("effect", effect, -math.inf),
        endogeneity=_correlation("endogeneity", endogeneity),
        rho=rho,
        support=frozenset(f"z{j}" for j in np.flatnonzero(first_stage)),
    )


def _linear(
    rng: np.random.Generator,
    n: int,
    n_test: int,
    beta: Floats,
    noise: float,
    rho: float,
    truth: dict[str, float],
) -> Draw:
    def rows(size: int) -> tuple[Floats, Floats]:
        x = _columns(rng, size, len(beta), rho)
        return x, _index(x, beta) + noise * rng.standard_normal(size)

    x, y = rows(n)
    x_test, y_test = rows(n_test) if n_test else (None, None)
    return Draw(x, y, truth=truth, X_test=x_test, y_test=y_test)


def _controls(
    rng: np.random.Generator,
    n: int,
    shape: Floats,
    strengths: tuple[float, float],
    effect: float,
    rho: float,
    heteroskedastic: bool,
    support: frozenset[str],
) -> Draw:
    x = _columns(rng, n, len(shape), rho)
    index, errors = _index(x, shape), rng.standard_normal((2, n))
    if heteroskedastic:
        errors *= np.abs(1 + index) / math.sqrt(2)
    d = strengths[0] * index + errors[0]
    y = effect * d + strengths[1] * index + errors[1]
    return Draw(x, y, d, truth={"d": effect}, support=support)


def _instruments(
    rng: np.random.Generator,
    n: int,
    first_stage: Floats,
    effect: float,
    endogeneity: float,
    rho: float,
    support: frozenset[str],
) -> Draw:
    z = _columns(rng, n, len(first_stage), rho)
    v, e = _columns(rng, n, 2, endogeneity).T
    d = _index(z, first_stage) + v
    return Draw(None, effect * d + e, d, z, truth={"d": effect}, support=support)


def _columns(rng: np.random.Generator, rows: int, columns: int, rho: float) -> Floats:
    """Standard normal columns, of which i and j have the correlation `rho^|i-j|`."""
    x = rng.standard_normal((columns, rows))
    if rho:
        x[1:] *= math.sqrt(1 - rho**2)
    # Doubling the lag unrolls the recursion x[j] += rho * x[j-1] in a few whole-array steps.
    lag = 1
    while lag < columns and abs(rho) ** lag > 1e-17:
        x[lag:] += rho**lag * x[:-lag]
        lag *= 2
    return x.T


def _index(x: Floats, coef: Floats) -> Floats:
    """Not BLAS, whose last digits depend on its threads, and so on the number of workers."""
    return np.asarray(np.einsum("ij,j->i", x, coef))


def _unit_variance(shape: NDArray[Any], rho: float) -> Floats:
    """Scales coefficients so that their index over correlated columns has a variance of one."""
    lags = np.abs(np.arange(1 - len(shape), len(shape)))
    variance = np.sum(np.correlate(shape, shape, "full") * rho**lags)
    return np.asarray(shape / math.sqrt(variance))


def _signal(name: str, r2: float) -> float:
    """The standard deviation of a signal that explains `r2` beside a unit error."""
    if number(name, r2, 0, 1) == 1:
        raise ValueError(f"{name} must be below 1.")
    return math.sqrt(r2 / (1 - r2))


def _correlation(name: str, value: float) -> float:
    return number(name, value, -1, 1, strict=True)
