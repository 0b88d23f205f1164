"""What engines of both sides tell users. Reasons are pooled by their text."""

STEP_TOO_LONG = (
    "one step moves the weights further than init_norm, so no decay can hold their length. "
    "Lower step or eta, or use constraint: normalize"
)
UNAVERAGED = "correlation and response are those of the weights themselves, not of their average"
UNSTABLE_STEP = "no steady state: gradient descent is unstable at this step. Lower step, eta or bias_rate"
DIFFUSES = "no steady state: heat spreads the weights that no example constrains. Set weight_decay above 0"
Z_IS_OFF = "so z may be large"  # part of a simulation's caveat, which a query of z repeats
