"""The full replica theory to t = 10, against its time limit."""

from benchmarks.row import Row, best_of
from learndyn.theory.replica import Replica
from tests.points import compute, point
from tests.theory.replica.reference import TABLE


def _slowest(mode: str) -> Row:
    engine, seconds = Replica(), {}
    for rule in ("perceptron", "adatron"):
        for alpha in (0.5, 4.0):
            p = point(mode, rule, alpha=alpha, reduction="mean" if mode == "batch" else None)
            compute(engine, p, [0.01])
            seconds[rule, alpha], curves = best_of(1, lambda p=p: compute(engine, p, [10]))
            assert abs(curves["gen_error"][0, 0] - TABLE[rule, mode, alpha][0][2]) < 1e-3
    rule, alpha = max(seconds, key=seconds.__getitem__)
    return Row(
        f"replica theory, {mode}, to t = 10",
        seconds[rule, alpha],
        most_seconds=10,
        note=f"the slowest of perceptron and AdaTron at alpha = 0.5 and 4: {rule}, alpha = {alpha:g}",
    )


def replica_online() -> Row:
    return _slowest("online")


def replica_batch() -> Row:
    return _slowest("batch")


ROWS = [replica_online, replica_batch]
