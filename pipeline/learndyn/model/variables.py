"""The table of quantities that engines report."""

import enum
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Variable:
    """A reported quantity. `dims` follow the grid's axes; `output` names the request that it needs."""

    long_name: str
    symbol: str = ""  # LaTeX, without dollars
    dims: tuple[str, ...] = ("time",)
    output: str = ""
    flags: type[enum.IntEnum] | None = None  # what the values stand for, if they are no quantities

    @property
    def attributes(self) -> dict[str, Any]:
        """The variable's attributes in a dataset, by the CF conventions."""
        if self.flags is None:
            return {"long_name": self.long_name}
        meanings = " ".join(flag.name.lower() for flag in self.flags)
        return {"long_name": self.long_name, "flag_values": list(map(int, self.flags)), "flag_meanings": meanings}


class Mechanism(enum.IntEnum):
    """What sets λ_ot. The numbers are part of the formats of stores and cache."""

    BAND_EDGE = 0
    OUTLIER = 1
    NULL_SPACE = 2
    HEAT = 3
    DIP = 4


# Every `simulation` and `theory` group has these.
OBSERVABLES = {
    "Q": Variable("squared length of the weights", "Q"),
    "R": Variable("overlap of the weights with the teacher", "R"),
    "bias": Variable("student's bias", r"\theta"),
    "gen_error": Variable("generalization error", r"E_\mathrm{g}"),
    "train_error": Variable("training error", r"E_\mathrm{t}"),
    "test_error": Variable("error on training examples with input noise", r"E_\mathrm{test}"),
    "loss": Variable("loss on fresh examples", r"\mathcal{L}"),
}
# These follow from R and Q, so the cache does not hold them.
OVERLAPS = {
    "overlap": Variable("cosine of the angle between student and teacher", r"R/\sqrt{Q}"),
    "abs_overlap": Variable("size of the cosine between student and teacher", r"|R|/\sqrt{Q}"),
}
# Whatever has a mean over seeds and an uncertainty in the theory.
QUANTITIES = {
    **OBSERVABLES,
    "train_loss": Variable("loss on the training set", r"\mathcal{L}_\mathrm{t}"),
    **OVERLAPS,
    "specialization": Variable("specialization of the hidden units", "s"),
    "head": Variable("mean weight of the second layer", r"\bar a"),
    "Q_matrix": Variable("overlap of two hidden units", "Q_{kl}", ("time", "unit", "other_unit"), "overlaps"),
    "R_matrix": Variable(
        "overlap of a hidden unit with a teacher's", "R_{km}", ("time", "unit", "teacher_unit"), "overlaps"
    ),
    "head_weights": Variable("weight of the second layer", "a_k", ("time", "unit"), "overlaps"),
}
ERRORS = ("gen_error", "train_error", "test_error")
SPREADS = ("Q", "R", "gen_error")

PHASE = {
    "lambda_opt": Variable("weight decay with the least steady-state error", r"\lambda_\mathrm{opt}", ()),
    "lambda_opt_uncertainty": Variable("standard error of lambda_opt", dims=()),
    "lambda_ot": Variable("largest weight decay with overtraining", r"\lambda_\mathrm{ot}", ()),
    "lambda_ot_estimate": Variable("lambda_ot extrapolated to infinite time", r"\hat\lambda_\mathrm{ot}", ()),
    "lambda_ot_uncertainty": Variable("standard error of lambda_ot, or else of lambda_ot_estimate", dims=()),
    "lambda_ot_mechanism": Variable("what sets lambda_ot", dims=(), flags=Mechanism),
    "lambda_ot_lower_bound": Variable("largest weight decay at which a dip was resolved", dims=()),
    "dip_threshold": Variable("least depth of dip that lambda_ot_lower_bound resolves", dims=()),
    "lambda_dip": Variable("largest weight decay with a dip deeper than dip_depth", r"\lambda_\mathrm{dip}", ()),
    "lambda_dip_uncertainty": Variable("standard error of lambda_dip", dims=()),
    "error_opt": Variable("steady-state error at lambda_opt", r"E_\mathrm{opt}", ()),
    "early_stopping_gain": Variable("error_opt less the least error at any time, at lambda_opt", dims=()),
    "early_stopping_time": Variable("time of the least error, at lambda_opt", "t^*", ()),
}
BOUNDARIES = ("lambda_opt", "lambda_ot", "lambda_dip")  # what `phase` can be asked to find

VARIABLES = {
    **QUANTITIES,
    "time_reached": Variable("time of the step nearest to the time asked for", "t"),
    **{
        f"{name}_uncertainty": Variable(f"standard error of the {v.long_name}", dims=v.dims)
        for name, v in QUANTITIES.items()
    },
    **{
        f"{name}_spread": Variable(
            f"sqrt(N) times the seed-to-seed standard deviation of the {OBSERVABLES[name].long_name}",
            rf"\sqrt{{N}}\,\sigma({OBSERVABLES[name].symbol})",
        )
        for name in SPREADS
    },
    "rate_min": Variable("slowest relaxation rate of the band", r"k_\mathrm{min}", ()),
    "rate_max": Variable("fastest relaxation rate of the band", r"k_\mathrm{max}", ()),
    "rate_decay": Variable("relaxation rate of the modes that no example constrains", r"k_0", ()),
    "rate_bias": Variable("relaxation rate of the isolated bias mode", r"\tilde\lambda", ()),
    "correlation": Variable("correlation J(t).J(s)", "C(t, s)", ("time", "waiting_time"), "two_time"),
    "response": Variable("response of J(t) to a field at s", "G(t, s)", ("time", "waiting_time"), "two_time"),
    "field_density": Variable("density of the fields over the training set", "P(x, y)", ("time", "x", "y"), "fields"),
    "correlation_uncertainty": Variable("standard error of the correlation", dims=("time", "waiting_time")),
    "response_uncertainty": Variable("standard error of the response", dims=("time", "waiting_time")),
    "field_density_uncertainty": Variable("standard error of the density of the fields", dims=("time", "x", "y")),
    **PHASE,
}  # fmt: skip
OUTPUTS = ("fields", "two_time", "train_loss", "overlaps")


def output_for(name: str) -> str:
    """What `outputs` must list for a variable to be there, if anything."""
    return "" if name not in VARIABLES else name if name in OUTPUTS else VARIABLES[name].output
