"""Fill the marked tables of the manual from the code:  python -m docs.generate"""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import learndyn
from docs import studies
from learndyn.config.parse import parse
from learndyn.config.schema import schema
from learndyn.engine.base import CLUSTER_SHAPE, SPECTRUM, Engine
from learndyn.model.builtin_rules import RULE_FUNCTIONS
from learndyn.model.components import Component, Trait
from learndyn.model.parameters import ALIASES, ALLOWANCES, COMPONENTS, PARAMETERS, SEEDS
from learndyn.planning.engines import engines
from learndyn.planning.plan import make_plan

MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def code(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def allowed(entry: dict[str, Any]) -> str:
    """In words, the single values that an entry of the schema admits."""
    options = [entry]
    while "anyOf" in options[0]:
        options = options[0]["anyOf"]
    value = options[0]
    if "enum" in value:
        return code(value["enum"])
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = [f"{sign} {value[key]:.10g}" for key, sign in signs.items() if key in value]
    kind = {"string": "a name", "object": "a mapping"}.get(value["type"], value["type"])
    return " ".join([kind, ", ".join(bounds)]).strip() + ", or `inf`" * ({"const": "inf"} in options)


def keys() -> str:
    entries = schema()["properties"].items()
    return table(("Key", "Values", "Meaning"), ((f"`{key}`", allowed(e), e["description"]) for key, e in entries))


def parameters() -> str:
    entries = schema()["properties"]["grid"]["properties"]
    rows = []
    for name, parameter in PARAMETERS.items():
        default = entries[name].get("default", "")
        limits = [parameter.side] * (parameter.side != "both") + ([parameter.scope.text] if parameter.scope else [])
        shown = f"{default:g}" if isinstance(default, float) and math.isfinite(default) else str(default)
        names = code([name, *(alias for alias, target in ALIASES.items() if target == name)])
        rows.append((names, shown, allowed(entries[name]), entries[name]["description"], "; ".join(limits)))
    return table(("Parameter, aliases", "Default", "Values", "Meaning", "Only for"), rows)


def rules() -> str:
    return table(
        ("Rule", "Force f(x, S)"), ((f"`{name}`", rule.__doc__ or "") for name, rule in RULE_FUNCTIONS.items())
    )


def only(engine: Engine) -> str:
    """The values that an engine leaves out, of the choices that it reads."""
    own = {"labels": Trait.SINGLE_INDEX, "schedule": Trait.EXPLICIT}
    left_out = []
    for name, accepted in ((name, accepted) for name, accepted in engine.accepts.items() if name != "network"):
        for value in PARAMETERS[name].choices:
            if not COMPONENTS.get(name, {}).get(value, Component(value)).is_among(accepted):
                left_out.append(f"`{name}: {value}`")
        left_out += [f"your own `{name}`"] * (name in own and own[name] not in accepted)
    return ", ".join(left_out)


def coverage(group: str) -> str:
    always = {"mode", "rule", "margin", "init_overlap", "solver", "reduction", "N", *SEEDS, *ALLOWANCES}
    # These mean nothing unless another parameter is set, which stands for them.
    always |= {"label_column", "momentum_kind", *SPECTRUM, *CLUSTER_SHAPE}
    # An engine's summary names its network.
    always |= {"network", *(name for name, p in PARAMETERS.items() if p.scope and "network" in p.scope.text)}
    relevant = [name for name, p in PARAMETERS.items() if p.side in ("both", group) and name not in always]
    rows = [
        (f"`{e.name}`", e.summary, code(n for n in relevant if n not in e.reads), only(e), code(sorted(e.outputs)))
        for e in engines(group)
    ]
    return table(("Engine", "Method and reach", "Must be at their defaults", "Does not take", "Outputs"), rows)


@learndyn.teacher
def _square(y: float) -> float:
    return y * y


@learndyn.schedule
def _warm_up(time: float) -> float:
    return min(time, 1.0)


_POWER_LAW = {"spectrum": "power_law", "modes": 10, "spectrum_exponent": 1, "teacher_exponent": 1.5}
_COMMITTEE = {"network": "committee", "hidden": 2}
_DATA = np.random.default_rng(0).standard_normal((30, 4)), np.arange(30) % 2
MODELS: dict[str, dict[str, Any]] = {
    "A perceptron, with decay, heat, noisy labels and a bias": {
        "weight_decay": 0.1, "temperature": 0.1, "label_noise": 0.1, "bias_rate": 1,
    },
    "Finite steps": {"step": 0.1},
    "Mini-batches": {"step": 0.1, "batch_fraction": 0.5},
    "A constraint on the length": {"constraint": "normalize"},
    "Averaged weights": {"averaging_time": 0.5},
    "[Your own teacher](functions.md#teachers)": {"labels": _square},
    "[Your own schedule](functions.md), with decay": {"schedule": _warm_up, "weight_decay": 0.1},
    "The optimal schedule": {"schedule": "optimal", "constraint": "decay", "init_error": 0.3},
    "[Momentum](momentum.md)": {"momentum_time": 1},
    "[A spectrum](inputs.md#spectra)": _POWER_LAW,
    "[Clusters](inputs.md#clusters)": {"labels": "clusters"},
    "[Real data](data.md), approximately": {"data": _DATA},
    "[A committee machine](committee.md)": _COMMITTEE,
    "A committee machine with momentum": _COMMITTEE | {"momentum_time": 1},
    "A committee machine with a spectrum": _COMMITTEE | _POWER_LAW,
    "A committee machine with clusters": _COMMITTEE | {"labels": "clusters"},
    "`network: two_layer`": {"network": "two_layer"},
}  # fmt: skip
_ON_A_SET = {"mode": "batch", "alpha": 2, "reduction": "mean"}
SETTINGS: dict[str, dict[str, Any]] = {
    "On-line, α = inf": {"mode": "online"},
    "Batch, α = inf": {"mode": "batch"},
    "On-line, finite α": {"mode": "online", "alpha": 2},
    "Batch, finite α": _ON_A_SET,
    "Batch Adaline, finite α": _ON_A_SET | {"rule": "adaline"},
}


def solver_of(grid: dict[str, Any]) -> str:
    try:
        plans = make_plan(parse({"grid": {"rule": "logistic"} | grid, "time": 1, "compute": "theory"})).engine_plans()
    except learndyn.InputError:  # no such model, as with mini-batches on-line
        return ""
    return code(plan.engine.name for plan in plans) or "none"


def theories() -> str:
    rows = ([name, *(solver_of(one | model) for one in SETTINGS.values())] for name, model in MODELS.items())
    return table(("Model", *SETTINGS), rows)


TABLES = {
    "keys": keys,
    "parameters": parameters,
    "rules": rules,
    "simulators": lambda: coverage("simulation"),
    "solvers": lambda: coverage("theory"),
    "studies": studies.sections,
    "theories": theories,
}


def filled(text: str) -> str:
    return MARKED.sub(lambda found: found[1] + TABLES[found[2]]() + found[3], text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
