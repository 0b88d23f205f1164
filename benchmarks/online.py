"""On-line perceptron learning against a NumPy loop, and users' functions against the built-in ones."""

import numpy as np
from numba import njit

from benchmarks.row import Row, best_of, race
from learndyn.model.rules import rule
from learndyn.simulation import problem
from learndyn.simulation.online import draws, packed
from learndyn.simulation.online.chain import Chain
from learndyn.simulation.online.examples import Examples
from learndyn.simulation.online.weights import Weights
from tests.points import compute, point
from tests.simulation.online.plain import order_of_examples
from tests.simulation.own_functions import cosine, huber, squared
from tests.structured import CLUSTERS, POWER_LAW

BLOCK = 100  # examples drawn at once by the baselines: a block stays in the cache
SEEDS = 16


def _learn(J, B, inputs, labels=None):
    """The perceptron rule on a block of inputs, whose labels take one matrix product."""
    rate = 1 / len(J)
    for xi, S in zip(inputs, np.sign(inputs @ B).tolist() if labels is None else labels, strict=True):
        if S * J.dot(xi) <= 0:
            J += (rate * S) * xi


def _error(J, B):
    return np.arccos(J @ B / np.linalg.norm(J)) / np.pi


def _fresh_loop(p, time):
    random, B = np.random.default_rng(0), problem.teacher(p)
    J = problem.start(p, B)
    for _ in range(time * p.N // BLOCK):
        if p.inputs == "gaussian":
            _learn(J, B, random.standard_normal((BLOCK, p.N)))
        else:
            _learn(J, B, problem.unpack(random.bit_generator.random_raw((BLOCK, -(-p.N // 64))), p.N))
    return _error(J, B)


def _ours(engine, points, time):
    """The work of simulating points to a time, which gives their gen_error."""
    compute(engine, points, [0.01])
    return lambda: compute(engine, points, [time])["gen_error"][:, 0]


def _against_fresh_loop(engine, inputs, time):
    points = [point("online", "perceptron", inputs=inputs, seed=seed) for seed in range(SEEDS)]
    (ours, errors), (baseline, error) = race(7, _ours(engine, points, time), lambda: _fresh_loop(points[0], time))
    assert abs(error - errors.mean()) < 4 * errors.std(ddof=1)
    return ours / SEEDS, baseline


@njit
def _draw_normals(key, count):
    total = 0.0
    for k in range(count):
        total += draws.normal(draws.word(key, k))
    return total


@njit
def _look_up(block, vectors, out, count):
    for _ in range(count // packed.BLOCK):
        packed.fields(block, vectors, out)


@njit
def _read(vector, count):
    total = 0
    for repeat in range(count):
        vector[0] = repeat
        for i in range(len(vector)):
            total ^= vector[i]
    return total


def _nanoseconds_each(count, function, *arguments):
    function(*arguments, 1)
    return 1e9 * best_of(5, lambda: function(*arguments, count))[0] / count


def _binary_limits(N, vectors):
    """What the fields alone cost here, and in any kernel that reads the weights at every step."""
    weights, count = tuple(packed.padded(np.ones(N)) for _ in range(vectors)), 10**8 // N
    fields = _nanoseconds_each(count, _look_up, packed.empty_block(N), weights, np.empty((2, packed.BLOCK)))
    reading = _nanoseconds_each(count, _read, packed.padded(np.ones(vectors * N)).view(np.int64))
    return f"the fields alone take {fields:.0f} ns, and reading the weights once at cache bandwidth {reading:.0f} ns"


def gaussian_fresh():
    time = 100
    ours, baseline = _against_fresh_loop(Chain(), "gaussian", time)
    large = best_of(5, _ours(Chain(), point("online", "perceptron", N=100_000), time))[0]
    note = (
        f"to t = {time}; {ours / (time * 1000) * 1e9:.1f} ns a step, and {large / (time * 100_000) * 1e9:.1f} ns at "
        f"N = 100,000; a step's two normal numbers alone take "
        f"{2 * _nanoseconds_each(10**7, _draw_normals, np.uint64(1)):.1f} ns"
    )
    return Row("On-line perceptron, Gaussian, α = inf, N = 1000", ours, baseline, "NumPy loop", 700, note=note)


def binary_fresh():
    time = 1000  # for which the baseline takes about as long as with Gaussian inputs
    ours, baseline = _against_fresh_loop(Weights(), "binary", time)
    note = f"to t = {time}; {ours / (time * 1000) * 1e9:.0f} ns a step; {_binary_limits(1000, vectors=2)}"
    return Row("On-line perceptron, binary, α = inf, N = 1000", ours, baseline, "NumPy loop", 30, note=note)


def binary_set():
    """The baseline gets the same set and order of examples for free; our time includes drawing the set."""
    p, time = point("online", "perceptron", inputs="binary", alpha=2.0, N=10_000), 20
    examples = Examples(p)
    inputs, B = problem.inputs(p), examples.B
    order = order_of_examples(p, time * p.N)
    labels = np.sign(inputs @ B)[order].tolist()

    def loop():
        J = problem.start(p, B)
        _learn(J, B, (inputs[mu] for mu in order.tolist()), labels)
        return _error(J, B)

    (ours, (our_error,)), (baseline, error) = race(4, _ours(Weights(), p, time), loop)
    assert abs(error - our_error) < 1e-10
    assert examples.words.nbytes < 50e6
    note = (
        f"to t = {time}; the set takes {examples.words.nbytes / 1e6:.0f} MB, against {inputs.nbytes / 1e6:.0f} MB; "
        f"{ours / (time * p.N) * 1e9:.0f} ns a step; {_binary_limits(p.N, vectors=1)}"
    )
    return Row("On-line perceptron, binary, α = 2, N = 10,000", ours, baseline, "NumPy loop", 8, note=note)


@rule
def my_perceptron(x, label):
    return label if label * x <= 0 else 0.0


def users_rule():
    """On the chain, where the rule is the largest part of a step."""
    works = (_ours(Chain(), point("online", one), 10_000) for one in (my_perceptron, "perceptron"))
    (ours, errors), (baseline, built_in) = race(9, *works)
    assert errors == built_in
    note = "both are compiled apart from the kernel, and called through an address"
    return Row("A user's copy of `perceptron`, on-line", ours, baseline, "built-in rule", 1 / 1.5, note=note)


@rule(output="linear")
def clipped(x, label, clip=1.0):
    """`huber` without a loss of its own."""
    return min(max(label - x, -clip), clip)


def own_functions(work, engine, mode, horizon, decays=(0.1,), **parameters):
    """The dearest of a user's teacher, schedule and loss, against a user's rule alone. There are 20 times."""
    cases = {
        "rule": {},
        "teacher": {"labels": squared},
        "schedule": {"schedule": cosine, "ramp": horizon / 10, "period": horizon},
        "loss": {"rule": huber},
    }

    def run(case):
        base = point(mode, **{"rule": clipped, "labels": "linear"} | parameters | case)
        points, times = [base._replace(weight_decay=decay) for decay in decays], horizon * np.arange(1, 21) / 20
        assert not compute(engine, points, times).status.any()
        return lambda: compute(engine, points, times)

    baseline, *seconds = (best for best, _ in race(7, *map(run, cases.values())))
    note = ", ".join(f"{name} {each / baseline:.2f}×" for name, each in zip(list(cases)[1:], seconds, strict=True))
    return Row(
        f"A user's teacher, schedule or loss: {work}", max(seconds), baseline, "a user's rule", 1 / 1.5, note=note
    )


def own_chain():
    return own_functions("`chain`, N = 1000, one long run to t = 1000", Chain(), "online", 1000)


def own_chain_short():
    """Here measuring is a large part of the work."""
    return own_functions("`chain`, N = 1000, 16 short runs to t = 20", Chain(), "online", 20, np.linspace(0, 1, 16))


def own_weights():
    return own_functions("`weights`, binary, N = 1000, to t = 100", Weights(), "online", 100, inputs="binary")


def own_weights_on_set():
    return own_functions(
        "`weights`, α = 2, N = 1000, to t = 20", Weights(), "online", 20, np.linspace(0, 1, 4), alpha=2
    )


def structured_inputs():
    """`weights` runs them all. A rule whose force never vanishes does the same work on every kind of input."""
    methods = {
        "Gaussian, α = inf": {},
        "binary, α = inf": {"inputs": "binary"},
        "Gaussian, α = 2": {"alpha": 2.0},
        "binary, α = 2": {"inputs": "binary", "alpha": 2.0},
    }
    kinds = {"white": {}, "50 modes": POWER_LAW, "1000 modes": POWER_LAW | {"modes": 1000}, "clusters": CLUSTERS}
    found = {}
    for method, settings in methods.items():
        points = (point("online", "logistic", weight_decay=0.1, **settings, **kind) for kind in kinds.values())
        white, *others = (best for best, _ in race(7, *(_ours(Weights(), p, 50) for p in points)))
        found |= {f"{kind}, {method}": (each, white) for kind, each in zip(list(kinds)[1:], others, strict=True)}
    ratios = {case: ours / white for case, (ours, white) in found.items()}
    worst = max(ratios, key=ratios.get)
    note = f"the dearest of {len(found)} cases is {worst}; the median costs {np.median(list(ratios.values())):.2f}×"
    return Row("On-line logistic with a spectrum or clusters, N = 1000", *found[worst], "white", 1 / 1.5, note=note)


ROWS = [gaussian_fresh, binary_fresh, binary_set, users_rule, structured_inputs]
ROWS += [own_chain, own_chain_short, own_weights, own_weights_on_set]
