"""The cache key and the numbers of each point in cases/*.yaml, as the release that first had it gave them.

To pin a new engine or parameter, give it a case there and run:  python -m tests.released.pins
That adds the points that have no pin yet, and never changes one that has.
"""

import itertools
import json
from pathlib import Path

import numpy as np

from learndyn.config.parse import load
from learndyn.execution.in_process import compute_engine_plan
from learndyn.model.parameters import SEEDS
from learndyn.planning.keys import row_ids
from learndyn.planning.plan import make_plan

RELEASED = Path(__file__).with_name("cases")
PINS = RELEASED / "pins.json"
CONFIGS = sorted(RELEASED.glob("*.yaml"))


def points(config):
    """The name of each point that some engine takes, its share of the plan, and its rows there."""
    plan = make_plan(load(config))
    for part in plan.group_plans:
        axes = [values for name, values in plan.sweep.dims(part.path).items() if name not in SEEDS]
        labels = [" ".join(map(str, cell)) for cell in itertools.product(*axes)]
        for engine_plan in part.engine_plans:
            for cell, source in zip(engine_plan.cells, engine_plan.sources, strict=True):
                rows = slice(source * engine_plan.seed_count, (source + 1) * engine_plan.seed_count)
                yield f"{config.stem}/{labels[cell]}/{part.name}", engine_plan, rows


def places(config):
    """By point, its folder in the cache and its keys."""
    return {
        name: " ".join(
            [
                engine_plan.folder_name,
                *(key.hex() for key in row_ids(engine_plan.keys[rows])),
            ]
        )
        for name, engine_plan, rows in points(config)
    }


def numbers(config):
    """By point, its status and each variable's values. They are text, since JSON has no NaN."""
    computed, found = {}, {}
    for name, engine_plan, rows in points(config):
        if id(engine_plan) not in computed:
            computed[id(engine_plan)] = compute_engine_plan(engine_plan)
        arrays = {"status": computed[id(engine_plan)].status, **computed[id(engine_plan)].values}
        found[name] = {
            variable: " ".join(f"{value:.10g}" for value in np.ravel(values[rows]))
            for variable, values in sorted(arrays.items())
            if not np.isnan(values[rows]).all()
        }
    return found


if __name__ == "__main__":
    pins = json.loads(PINS.read_text())
    for config in CONFIGS:
        if new := {name: place for name, place in places(config).items() if name not in pins}:
            values = numbers(config)
            pins |= {name: {"place": place, "numbers": values[name]} for name, place in new.items()}
    lines = (f"{json.dumps(name)}: {json.dumps(pin)}" for name, pin in sorted(pins.items()))
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
