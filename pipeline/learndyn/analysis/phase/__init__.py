"""The phase boundaries λ_opt, λ_ot and λ_dip."""

from learndyn.analysis.phase.adaline import AdalinePhase
from learndyn.analysis.phase.convex.engine import ConvexPhase
from learndyn.analysis.phase.convex.reach import why_no_boundary
from learndyn.analysis.phase.dip import DipPhase
from learndyn.analysis.phase.from_curves import estimate_from_curves
from learndyn.analysis.phase.general import GeneralPhase

__all__ = ["ENGINES", "estimate_from_curves"]

ENGINES = (AdalinePhase(), ConvexPhase(), GeneralPhase(why_no_boundary), DipPhase())
