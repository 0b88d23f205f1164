"""Each engine's numbers at its revision. After raising a revision:  python -m tests.sweep.pins"""

import json
from pathlib import Path

import numpy as np

from learndyn.config.parse import load
from learndyn.sweep.in_process import compute_share
from learndyn.sweep.plan import make_plan

RELEASED = Path(__file__).with_name("released")
PINS = RELEASED / "pins.json"


def numbers_now():
    """By engine and revision, each variable's values as text, since JSON has no NaN."""
    numbers = {}
    for config in sorted(RELEASED.glob("*.yaml")):
        for share in make_plan(load(config)).shares():
            variables = numbers.setdefault(f"{share.engine.name}-r{share.engine.revision}", {})
            for name, values in sorted(compute_share(share).values.items()):
                variables[f"{config.stem}/{name}"] = " ".join(f"{value:.10g}" for value in np.ravel(values))
    return numbers


if __name__ == "__main__":
    pinned = json.loads(PINS.read_text()) if PINS.exists() else {}
    PINS.write_text(json.dumps({name: pinned.get(name, now) for name, now in numbers_now().items()}, indent=1) + "\n")
