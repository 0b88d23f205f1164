"""python -m benchmarks.calibration: the bound and the estimate at T > 0, on a rule whose λ_ot is known exactly."""

import itertools

from threadpoolctl import threadpool_limits

from learndyn.analysis.phase.adaline import AdalinePhase
from tests.analysis.phase.convex.cases import flow, least_squares, phase

ALPHAS, TEMPERATURES = (0.8, 2, 5), (0.02, 0.05, 0.1, 0.2, 0.5)


def main() -> None:
    print("| α | T | Exact λ_ot | Lower bound | Estimate | Its miss, in uncertainties |\n|---|---|---|---|---|---|")
    for alpha, temperature in itertools.product(ALPHAS, TEMPERATURES):
        exact = phase(flow("adaline", alpha, temperature=temperature), engine=AdalinePhase())["lambda_ot"]
        found, estimate = phase(flow(least_squares, alpha, temperature=temperature)), "none |"
        if "lambda_ot_estimate" in found:
            value, uncertainty = found["lambda_ot_estimate"], found["lambda_ot_uncertainty"]
            estimate = f"{value:.3f} ± {uncertainty:.3f} | {(value - exact) / uncertainty:+.1f}"
        print(
            f"| {alpha} | {temperature} | {exact:.4f} | {found['lambda_ot_lower_bound']:.4f} | {estimate} |", flush=True
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
