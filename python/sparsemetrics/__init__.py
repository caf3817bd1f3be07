"""Exact, fast variable selection, and inference after it."""

from typing import TYPE_CHECKING

from ._core import VERSION as __version__
from .data.checks import SparsemetricsWarning
from .data.moments import Moments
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
from .simulation import designs
from .simulation.api import simulate
from .simulation.designs import Draw
from .trials.compare import compare
from .trials.comparison import Comparison
from .trials.formulas import mde, power, sample_size
from .trials.plan import TrialPlan
from .trials.planning import plan_trial

if TYPE_CHECKING:
    from .simulation.result import Simulation
else:

    def __getattr__(name: str) -> type:
        # A simulation is a pandas frame, and pandas loads only when it is needed.
        if name == "Simulation":
            from .simulation.result import Simulation

            return Simulation
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "CV",
    "Budget",
    "Comparison",
    "ConfidenceSet",
    "Draw",
    "Effect",
    "Effects",
    "IVEffect",
    "LinearFit",
    "Moments",
    "Path",
    "PenalizedFit",
    "Plugin",
    "Simulation",
    "SparsemetricsWarning",
    "StabilityFit",
    "SubsetFit",
    "TrialPlan",
    "__version__",
    "best_subset",
    "compare",
    "compare_iv",
    "designs",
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
    "simulate",
    "stability_selection",
    "stepwise",
]
