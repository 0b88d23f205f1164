"""N = inf solvers. A module that defines `ENGINES` is found by the planner."""
