"""The detectable effect of a two-arm trial. Every figure may be an array."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import as_floats
from ..data.block import Floats
from ..data.checks import integer

#: A figure within this share of its target meets it, so that rounding never costs a unit.
SLACK = 1e-12

#: The interval in which each argument must lie.
_RANGES = {
    "n": "(0, inf)",
    "clusters": "(0, inf)",
    "cluster_size": "[1, inf)",
    "effect": "(-inf, inf)",
    "icc": "[0, 1]",
    "r2": "[0, 1)",
    "r2_between": "[0, 1]",
    "r2_within": "[0, 1)",
    "covariates": "[0, inf)",
    "treated": "(0, 1)",
    "attrition": "[0, 1)",
    "take_up": "(0, 1]",
    "alpha": "(0, 1)",
    "power": "(0, 1)",
    "sd": "(0, inf)",
}


def figures(name: str, value: Any) -> Floats:
    """An argument as an array whose entries are all in its range."""
    values, interval = as_floats(value, name), _RANGES[name]
    low, high = map(float, interval[1:-1].split(","))
    valid = (values >= low if interval[0] == "[" else values > low) & (
        values <= high if interval[-1] == "]" else values < high
    )
    if not valid.all():
        bad = float(values[~valid].flat[0])
        hint = " Give it as a share, not a percentage." if high == 1 < bad <= 100 else ""
        raise ValueError(f"{name} must be in {interval}, not {bad:g}.{hint}")
    return values


def single(name: str, value: Any) -> float:
    values = figures(name, value)
    if values.ndim:
        raise TypeError(f"{name} takes one number here. For a grid, use mde().")
    return float(values)


class Design(NamedTuple):
    """All but the size. Randomising individuals is randomising clusters of one, with no `icc`."""

    treated: Any = 0.5
    attrition: Any = 0.0
    take_up: Any = 1.0
    alpha: Any = 0.05
    power: Any = 0.8
    sd: Any = 1.0
    sides: int = 2
    icc: Any = None
    r2_between: Any = 0.0
    r2_within: Any = 0.0
    #: Those that cost a degree of freedom.
    covariates: Any = 0

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> Design:
        """The options of a call that takes one number for each, and finds the rest in a pilot."""
        names = ("treated", "attrition", "take_up", "alpha", "power", "sd")
        given: dict[str, Any] = {name: single(name, arguments[name]) for name in names}
        design = Design(**given, sides=integer("sides", arguments["sides"], 1, 2))
        design.require_power()
        return design

    def require_power(self) -> None:
        if np.any(self.power <= self.alpha):
            raise ValueError("power must be above alpha, which a test reaches with no effect.")

    def df(self, units: Any) -> Any:
        """`units` are what is randomised. Attrition loses people, and never a whole cluster."""
        followed = units * (1 - self.attrition) if self.icc is None else units
        return followed - 2 - self.covariates

    def testable(self, units: Any) -> Any:
        return self.df(units) >= 1 - 1e-9

    def se(self, units: Any, size: Any) -> Any:
        """The standard error of the effect on those whom assignment moves to take the treatment."""
        icc = 0.0 if self.icc is None else self.icc
        within = (1 - icc) * (1 - self.r2_within) / (size * (1 - self.attrition))
        variance = (icc * (1 - self.r2_between) + within) / units
        return self.sd * np.sqrt(variance / (self.treated * (1 - self.treated))) / self.take_up

    def mde(self, units: Any, size: Any = 1) -> Any:
        """NaN where the test has no degree of freedom."""
        df = np.where(self.testable(units), self.df(units), np.nan)
        return (_t(self.power, df) - _t(self.alpha / self.sides, df)) * self.se(units, size)

    def chance(self, effect: Any, units: Any, size: Any) -> Any:
        """The power at which `effect` is the detectable effect."""
        from scipy.special import stdtr

        df = self.df(units)
        with np.errstate(divide="ignore"):
            return stdtr(
                df, np.abs(effect) / self.se(units, size) + _t(self.alpha / self.sides, df)
            )


def _t(share: Any, df: Any) -> Any:
    from scipy.special import stdtrit

    return stdtrit(df, share)
