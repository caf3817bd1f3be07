"""Exact, fast variable selection, and inference after it."""

from ._core import VERSION as __version__
from .data.checks import SparsemetricsWarning
from .effects.api import compare_iv, double_selection, iv, lasso_iv, ols
from .effects.results import Effect, Effects, IVEffect
from .effects.weak import ConfidenceSet
from .report.tables import etable
from .selection.linear import LinearFit
from .selection.path import Path, lasso_path
from .selection.penalized import PenalizedFit, elastic_net, lasso, ridge
from .selection.rules import CV, Budget, Plugin
from .selection.stability.api import stability_selection
from .selection.stability.result import StabilityFit
from .selection.subsets.api import best_subset, stepwise
from .selection.subsets.result import SubsetFit

__all__ = [
    "CV",
    "Budget",
    "ConfidenceSet",
    "Effect",
    "Effects",
    "IVEffect",
    "LinearFit",
    "Path",
    "PenalizedFit",
    "Plugin",
    "SparsemetricsWarning",
    "StabilityFit",
    "SubsetFit",
    "__version__",
    "best_subset",
    "compare_iv",
    "double_selection",
    "elastic_net",
    "etable",
    "iv",
    "lasso",
    "lasso_iv",
    "lasso_path",
    "ols",
    "ridge",
    "stability_selection",
    "stepwise",
]
