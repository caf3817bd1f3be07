"""The public names. `lazy_loader` reads this file, and imports each name on first use."""

from .data.checks import SparsemetricsWarning as SparsemetricsWarning
from .data.moments import Moments as Moments
from .effects.api import compare_iv as compare_iv
from .effects.api import double_selection as double_selection
from .effects.api import iv as iv
from .effects.api import lasso_iv as lasso_iv
from .effects.api import ols as ols
from .effects.results import Effect as Effect
from .effects.results import Effects as Effects
from .effects.results import IVEffect as IVEffect
from .effects.weak import ConfidenceSet as ConfidenceSet
from .report.tables import etable as etable
from .selection.linear import LinearFit as LinearFit
from .selection.path import Path as Path
from .selection.path import lasso_path as lasso_path
from .selection.penalized import PenalizedFit as PenalizedFit
from .selection.penalized import elastic_net as elastic_net
from .selection.penalized import lasso as lasso
from .selection.penalized import ridge as ridge
from .selection.rules import CV as CV
from .selection.rules import Budget as Budget
from .selection.rules import Plugin as Plugin
from .selection.stability.api import stability_selection as stability_selection
from .selection.stability.result import StabilityFit as StabilityFit
from .selection.subsets.api import best_subset as best_subset
from .selection.subsets.api import stepwise as stepwise
from .selection.subsets.result import SubsetFit as SubsetFit
from .simulation import designs as designs
from .simulation.api import simulate as simulate
from .simulation.designs import Draw as Draw
from .simulation.result import Simulation as Simulation
from .trials.compare import compare as compare
from .trials.comparison import Comparison as Comparison
from .trials.formulas import mde as mde
from .trials.formulas import power as power
from .trials.formulas import sample_size as sample_size
from .trials.plan import TrialPlan as TrialPlan
from .trials.planning import plan_trial as plan_trial

__version__: str
