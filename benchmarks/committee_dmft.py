"""The mean-field solver of committee machines."""

import numpy as np

from benchmarks.row import Row, best_of
from tests.theory.dmft.committees import committee, solve


def forty_steps() -> Row:
    one = committee("batch", alpha=4.0, step=0.5)
    solve(one, [1.0])
    seconds, curves = best_of(2, lambda: solve(one, np.linspace(0, 20, 41)))
    loss, uncertainty = curves["loss"][0], curves["loss_uncertainty"][0]
    assert (uncertainty <= 0.01 * loss).all()
    assert abs(loss[-1] / 0.01492 - 1) < 0.01  # an independently computed value
    return Row(
        "committee_dmft, K = M = 2, α = 4, 40 steps, loss to 1%",
        seconds,
        most_seconds=5,
        note=f"41 times; loss ± {(uncertainty / loss).max():.2%} at worst",
    )


ROWS = [forty_steps]
