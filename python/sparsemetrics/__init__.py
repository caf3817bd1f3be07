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
from .trials.compare import compare
from .trials.comparison import Comparison
from .trials.formulas import mde, power, sample_size
from .trials.plan import TrialPlan
from .trials.planning import plan_trial

__all__ = [
    "CV",
    "Budget",
    "Comparison",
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
    "TrialPlan",
    "__version__",
    "best_subset",
    "compare",
    "compare_iv",
    "double_selection",
    "elastic_net",
    "etable",
    "iv",
    "lasso",
    "lasso_iv",
    "lasso_path",
    "mde",
    "ols",
    "plan_trial",
    "power",
    "ridge",
    "sample_size",
    "stability_selection",
    "stepwise",
]
