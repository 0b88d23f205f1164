"""What users are told about points without a value, and the caveats on some that have one."""

COLLAPSE = (
    "the weights go to 0, where a force with jumps leaves them no direction. Set margin or step above 0, "
    "or use a constraint"
)
TOO_STIFF = "the flow needs millions of steps. Use shorter times, a larger flow_tolerance, or a step above 0"
UNDERFLOW = "the weights became too small for floating point. Lower weight_decay, or use shorter times"

JUMPS = (
    "the force has jumps, so the flow is followed to first order only and its accuracy is not verified; "
    "examples that rest on a jump enter train_error by chance. Set step above 0 for dynamics with no step error"
)
RESTLESS = "the weights do not come to rest, so the values at time inf are time averages"
UNDECIDED = (
    "examples have come to rest at a field of 0, within the numerical error, which so decides whether they count in "
    "train_error. Set a margin, or use earlier times"
)
UNCONTROLLED = (
    "flow_tolerance does not steer a flow at temperature above 0, whose steps follow its fastest rate. "
    "Set step above 0 for dynamics with no step error"
)
