"""Sentences that the results of planning share."""

from __future__ import annotations

from .clustering import Clustering
from .design import Design


def describe_size(n: float, clusters: float | None) -> str:
    if clusters is None:
        return f"{n:,.0f} units, randomised individually"
    return f"{clusters:,.0f} clusters of {n / clusters:,.5g} ({n:,.0f} units)"


def describe_design(design: Design) -> str:
    parts = [
        f"{100 * design.power:g}% power",
        f"a {'one' if design.sides == 1 else 'two'}-sided test at {100 * design.alpha:g}%",
        f"{100 * design.treated:.3g}% treated",
    ]
    if design.attrition:
        parts.append(f"{100 * design.attrition:.3g}% attrition")
    if design.take_up < 1:
        parts.append(f"{100 * design.take_up:.3g}% take-up")
    if design.icc is not None:
        parts.append(f"an intracluster correlation of {design.icc:.3g}")
    return f"It assumes {', '.join(parts[:-1])} and {parts[-1]}."


def describe_scale(design: Design) -> str:
    return "standard deviations" if design.sd == 1 else "units of the outcome"


def describe_icc(clustering: Clustering) -> str:
    low, high = clustering.interval()
    return (
        f"The intracluster correlation, {clustering.icc():.3f}, is estimated from "
        f"{clustering.factor.count:,} clusters, with a 95% interval of {low:.3f} to {high:.3f}. "
        "Pass icc= if more is known."
    )
