"""The ways to choose a penalty, as records that check themselves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from ..data.checks import choice, flag, integer, number, public
from .criteria import CRITERIA
from .engine import as_lambdas

T = TypeVar("T")


def _record(cls: type[T]) -> type[T]:
    """Answer a misspelt field with the nearest one."""
    cls.__init__ = public(cls.__init__)  # type: ignore[method-assign]
    return cls


@_record
@dataclass(frozen=True, eq=False)
class CV:
    """Choose the penalty by cross-validation.

    folds: how many; or each row's fold, as labels or a column's name; or "loo" to leave one out.
    rule: "min" for the best score, or "1se" for the largest penalty within one standard error.
    lambdas: the penalties to try. A default grid grows until its best point is not its last.
    repeats: how many random splits to average.
    score: "mse", or for a logit "deviance" (its default) or "auc".
    post: score the unpenalised refit on each support instead of the penalised fit.
    """

    folds: Any = 10
    rule: str = "min"
    lambdas: Any = None
    repeats: int = 1
    score: str | None = None
    post: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", choice("rule", self.rule, ("min", "1se")))
        if self.score is not None:
            object.__setattr__(
                self, "score", choice("score", self.score, ("mse", "deviance", "auc"))
            )
        if self.lambdas is not None:
            object.__setattr__(self, "lambdas", as_lambdas(self.lambdas))
        flag("post", self.post)
        random = not hasattr(self.folds, "__len__")
        if random:
            integer("folds", self.folds, 2)
        if integer("repeats", self.repeats, 1, 1000) > 1 and not random:
            raise ValueError("repeats needs random folds, so give folds as a number.")

    @property
    def leaves_one_out(self) -> bool:
        return isinstance(self.folds, str) and self.folds == "loo"

    @property
    def labels(self) -> Any:
        """The folds that the user gave, if any: a label for each row, or a column's name."""
        return self.folds if hasattr(self.folds, "__len__") and not self.leaves_one_out else None


@_record
@dataclass(frozen=True)
class Plugin:
    """The plug-in penalty `c * z / sqrt(n)` of Belloni, Chen, Chernozhukov and Hansen (2012).

    c: the slack above the noise level.
    gamma: the chance that noise passes it. The default is 0.1 / ln(n), or of the cluster count.
    loadings: "homoskedastic", "heteroskedastic" or "cluster". The default follows `cluster=`.
    guard: keep rare columns and few clusters from lowering their own penalty.
    sqrt: use the square-root lasso.
    x_dependent: simulate z from the design, with `draws` draws, instead of bounding it.
    initial: how many of the most correlated columns give the first residuals.
    first_factor: what multiplies the penalty in the first fit.
    max_fits: the most times that loadings and fit are updated.
    residuals: "post" to take them from least squares on the support, or "lasso".
    """

    c: float = 1.1
    gamma: float | None = None
    loadings: str | None = None
    guard: bool = True
    sqrt: bool = False
    x_dependent: bool = False
    draws: int = 5000
    initial: int = 5
    first_factor: float = 0.5
    max_fits: int = 15
    residuals: str = "post"

    def __post_init__(self) -> None:
        number("c", self.c, strict=True)
        number("first_factor", self.first_factor, strict=True)
        if self.gamma is not None:
            number("gamma", self.gamma, 0, 1, strict=True)
        if self.loadings is not None:
            kinds = ("homoskedastic", "heteroskedastic", "cluster")
            object.__setattr__(self, "loadings", choice("loadings", self.loadings, kinds))
        object.__setattr__(
            self, "residuals", choice("residuals", self.residuals, ("post", "lasso"))
        )
        for name in ("guard", "sqrt", "x_dependent"):
            flag(name, getattr(self, name))
        integer("draws", self.draws, 100, 10_000_000)
        integer("initial", self.initial)
        integer("max_fits", self.max_fits, 1, 10_000)


@_record
@dataclass(frozen=True)
class Budget:
    """The constrained form: the L1 norm of a lasso, or the L2 norm of a ridge, is at most `t`.

    The norm is the one that is penalised, so by default it is of standardised coefficients.
    """

    t: float

    def __post_init__(self) -> None:
        number("The budget t", self.t, strict=True)


#: A float is a fixed penalty, and a string is the name of a criterion.
Rule: TypeAlias = CV | Plugin | Budget | float | str

_NAMED: dict[str, Rule] = {
    "plugin": Plugin(),
    "cv": CV(),
    "cv1se": CV(rule="1se"),
    "loo": CV(folds="loo"),
    **{name: name for name in CRITERIA},
}


def as_rule(penalty: Any) -> Rule:
    if isinstance(penalty, (CV, Plugin, Budget)):
        return penalty
    if isinstance(penalty, str):
        return _NAMED[choice("penalty", penalty, _NAMED)]
    if hasattr(penalty, "__len__"):
        raise TypeError(
            "penalty takes one number or a rule. For several, use lasso_path or CV(lambdas=...)."
        )
    return number("penalty", penalty)
