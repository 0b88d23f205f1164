"""The phase boundaries λ_opt and λ_ot."""

from learndyn.analysis.phase.adaline import AdalinePhase

ENGINES = (AdalinePhase(),)
