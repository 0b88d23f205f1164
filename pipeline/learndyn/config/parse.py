"""Check a config, key by key, and make a Sweep of it."""

import dataclasses
import functools
import itertools
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from learndyn.config import values
from learndyn.config.files import blame, read_mapping, where
from learndyn.config.functions import KINDS, Chooser
from learndyn.config.limits import MOST_POINTS, check_size, too_many_points
from learndyn.config.mistakes import Mistakes
from learndyn.config.rule_file import load_functions
from learndyn.config.searches import parse_searches
from learndyn.config.sweep import DIP_DEPTH, FIND, Sweep
from learndyn.config.tables.chooser import BUILT_IN, TableName, Tables
from learndyn.engine.curves import DIMENSIONS, Request
from learndyn.exceptions import InputError, suggest
from learndyn.functions.definition import Decorated
from learndyn.model.components import Component
from learndyn.model.parameters import ALIASES, LAST_COLUMN, PARAMETERS, SEEDS, Parameter, with_keywords
from learndyn.model.students import MOST_UNITS
from learndyn.model.teachers import fields_of
from learndyn.model.variables import BOUNDARIES, ERRORS, OUTPUTS
from learndyn.theory.solvers import solvers

# The top-level keys that hold values.
SETTINGS = {
    setting.name: setting
    for setting in (
        Parameter("time", "times to report; inf is the steady state", symbol="t", low=0, infinite=True),
        Parameter("compute", "what to compute; both by default", str, choices=("simulation", "theory")),
        Parameter("phase", "errors whose lambda_opt and lambda_ot are wanted", str, choices=(*ERRORS, "loss")),
        Parameter(
            "outputs", "P(x, y), two-time functions, the training loss, or all units' overlaps", str, choices=OUTPUTS
        ),
        Parameter("field_bins", "bins of P(x, y) along each field; 40 by default", int, low=2, high=1000),
        Parameter("field_range", "P(x, y) covers fields up to this size; 5 by default", low=0, above=True),
    )
}
# The keys of `phase`, where it is a mapping.
PHASE_SETTINGS = {
    "error": SETTINGS["phase"],
    "find": Parameter("find", "boundaries to find; lambda_opt and lambda_ot by default", str, choices=BOUNDARIES),
    "dip_depth": Parameter("dip_depth", "least depth of dip for lambda_dip; 1e-4 by default", low=1e-7, high=1e6),
}
TOP_KEYS = ("grid", *SETTINGS, "search", "rules", "cases")

Sections = list[tuple[Any, Any]]  # the grid, and then each case: its key as written, and what stands below it


def parameter_table(keywords: Iterable[str] = ()) -> dict[str, Parameter]:
    """PARAMETERS, with the solvers that exist and the keywords of the functions in use."""
    table = with_keywords(keywords)
    names = ("auto", *(engine.name for engine in solvers()))
    return table | {"solver": dataclasses.replace(table["solver"], choices=names)}


def _named(key: Any, raw: Any, name: str, to_names: Callable[[Any], Any], mistakes: Mistakes) -> dict[Any, Any]:
    """A grid or a case, with the functions or tables that one parameter has turned into names."""
    if not isinstance(raw, Mapping):
        raise InputError(f"{where(key)}{key}: must hold lines such as 'eta: 0.5', indented below it.")
    section = {}
    for written, value in raw.items():
        if values.canonical_name(written) != name:
            section[written] = value
        else:
            with mistakes.noted(), blame(written):
                section[written] = to_names(value)
    return section


def _entries(section: Mapping[Any, Any], keywords: Collection[str], mistakes: Mistakes) -> dict[str, tuple[Any, Any]]:
    """A grid's or case's (key as written, value) by dataset name."""
    entries: dict[str, tuple[Any, Any]] = {}
    for written, value in section.items():
        with mistakes.noted(), blame(written):
            name = values.canonical_name(written, keywords)
            if name in keywords and name != values.canonical_name(written, ALIASES):
                raise ValueError(f"stands for {name}, which one of your functions has as a keyword. Rename that.")
            if name in entries:
                raise ValueError(f"is the same parameter as '{entries[name][0]}'. Keep one.")
            entries[name] = written, value
    return entries


def _parameter(name: str, table: dict[str, Parameter]) -> Parameter:
    if name in TOP_KEYS and name not in table:
        raise ValueError("is not a parameter of the grid. Move it to the top level, without indentation.")
    if name not in table:
        mend = suggest(name, [*table, *ALIASES], elsewhere=TOP_KEYS)
        raise ValueError(f"is not a parameter, nor a keyword of a function in use. {mend}")
    return table[name]


def _case_value(name: str, raw: Any, table: dict[str, Parameter], axes: Mapping[str, Any], phase: bool) -> Any:
    parameter = _parameter(name, table)
    if name in SEEDS:
        raise ValueError("a case sets no seed. Move it to the grid.")
    if name == "weight_decay" and phase:
        raise ValueError("a case sets no weight_decay when there is a 'phase', which varies it. Move it to the grid.")
    if name in axes:
        raise ValueError("is an axis of the grid, so a case cannot set it. Remove it from one of the two.")
    if values.is_axis(raw):
        raise ValueError("a case takes single values. Make several cases, or move the list to the grid.")
    return values.scalar(parameter, raw)


def _listed(setting: Parameter, raw: Any) -> tuple[Any, ...]:
    return values.axis(setting, raw if values.is_axis(raw) else [raw])


def _phase_settings(key: Any, section: Mapping[Any, Any]) -> dict[str, tuple[Any, ...]]:
    found = {}
    for name, raw in section.items():
        with blame(name):
            if name not in PHASE_SETTINGS:
                raise ValueError(f"is not a key of 'phase'. {suggest(name, PHASE_SETTINGS)}")
            setting = PHASE_SETTINGS[name]
            found[setting.name] = (values.scalar(setting, raw),) if name == "dip_depth" else _listed(setting, raw)
    with blame(key):
        if "phase" not in found:
            raise ValueError("names no error. Add 'error: gen_error' to it.")
        if "dip_depth" in found and "lambda_dip" not in found.get("find", ()):
            raise ValueError("dip_depth has no effect unless 'find' lists lambda_dip. Add that, or remove this.")
    return found


def _settings(config: Mapping[Any, Any], mistakes: Mistakes) -> dict[str, tuple[Any, ...]]:
    found: dict[str, tuple[Any, ...]] = {}
    for key, raw in config.items():
        if key == "phase" and isinstance(raw, Mapping):
            with mistakes.noted():
                found |= _phase_settings(key, raw)
            continue
        with mistakes.noted(), blame(key):
            if key in PHASE_SETTINGS:
                raise ValueError(f"belongs in 'phase'. Write 'phase: {{error: gen_error, {key}: ...}}'.")
            if key not in TOP_KEYS:
                is_parameter = values.canonical_name(key) in PARAMETERS
                raise ValueError("belongs in the grid. Indent it below 'grid:'." if is_parameter
                                 else f"is not a key of a config. {suggest(key, TOP_KEYS, PARAMETERS)}")  # fmt: skip
            if key.startswith("field_"):
                found[str(key)] = (values.scalar(SETTINGS[key], raw),)
            elif key in SETTINGS:
                found[str(key)] = _listed(SETTINGS[key], raw)
    return found


def _check_search(sweep: Sweep, path: str) -> None:
    for name in {*sweep.group(path).variables, "method"}.intersection(sweep.given()):
        if sweep.belongs(name, path):
            raise sweep.error(name, "is also the name of a result of each search. Rename this keyword.")
    if sweep.compute == ("simulation",) and (lack := sweep.why_not_estimated(path)):
        raise sweep.error(path, f"from simulation alone needs {lack}. Add that, or the theory.")


def _with_units(sweep: Sweep) -> Sweep:
    """With the `teacher_hidden` that the teachers set, if they agree, and room for the overlaps of every point."""
    teachers = sweep.choices["labels"].values()
    fields = {fields_of(cast(Component, one)) for one in teachers}
    if len(fields) == 1 and min(fields) > 1 and "teacher_hidden" not in (*sweep.given(), *sweep.keywords):
        sweep = dataclasses.replace(sweep, fixed=sweep.fixed | {"teacher_hidden": min(fields)})
    if "overlaps" not in sweep.request.outputs:
        return sweep
    for name in sweep.keywords.keys() & DIMENSIONS.keys():
        raise sweep.error("outputs", f"overlaps have the dimension '{name}', which is also your keyword. Rename that.")
    K, M = (min(max(sweep.values_of(name)), MOST_UNITS) for name in ("hidden", "teacher_hidden"))
    return dataclasses.replace(sweep, request=dataclasses.replace(sweep.request, units=(K, max(M, *fields, 1))))


def _with_tables(sweep: Sweep, tables: Tables) -> Sweep:
    """With the table of every spectrum, and of every data set with each label that it gets."""
    keys = []
    for case in sweep.cases.values() or [{}]:
        given = {name: (value,) for name, value in (sweep.fixed | case).items()} | sweep.axes
        given = {name: some for name, some in given.items() if name not in sweep.keywords}
        keys += [TableName("spectrum", name) for name in given.get("spectrum", ())]
        pairs = itertools.product(given.get("data", ()), given.get("label_column", [LAST_COLUMN]))
        keys += [TableName("data", *pair) for pair in pairs]
    found = {}
    for key in (key for key in keys if key.name not in BUILT_IN[key.parameter]):
        try:
            found[key] = tables.get(key)
        except ValueError as error:
            raise sweep.error(key.parameter, str(error)) from None
    notes = [note for key in found for note in tables.notes.get(key, ())]
    return dataclasses.replace(sweep, tables=found, notes=(*sweep.notes, *notes))


def _check_whole(sweep: Sweep, settings: Mapping[str, Any]) -> None:
    """What can be told only from several keys together."""
    required = {"mode": "Add 'mode: online' or 'mode: batch'.", "rule": "Add one, such as 'rule: perceptron'."}
    if sweep.phase and sweep.find != ("lambda_opt",):
        required["init_norm"] = "The phase boundaries depend on the start: add it (Wong, Li & Tong use 'init_norm: 0')."
    for name, mend in required.items():
        in_every_case = sweep.cases and all(name in case for case in sweep.cases.values())
        if not (name in sweep.axes or name in sweep.fixed or in_every_case):
            raise sweep.error(name, f"is missing from the grid. {mend}")
    for name, parameter in reversed(sweep.parameters.items()):
        if parameter.replaces and sweep.is_given_with(name, parameter.replaces):
            raise sweep.error(name, f"is another spelling of {parameter.replaces}, which is set too. Keep one.")
    for name in ("field_bins", "field_range"):
        if name in settings and "fields" not in sweep.request.outputs:
            raise sweep.error(name, "has no effect without 'outputs: [fields]'. Add that, or remove this.")
    if sweep.phase and "theory" not in sweep.compute and not {"weight_decay", "seed"} <= sweep.axes.keys():
        raise sweep.error("phase", "from simulation alone needs axes weight_decay and seed. Add them, or the theory.")
    for path in sweep.searches:
        _check_search(sweep, path)
    check_size(sweep)


def _doubts(grid: Mapping[str, Any], fixed: Mapping[str, Any], axes: Mapping[str, Any]) -> Iterator[str]:
    if "seed" in fixed and grid["seed"][0] == "seeds" and (seed := fixed["seed"]) > 1:
        yield f"'seeds: {seed}' is one run, with the seed {seed}. For {seed} runs, write 'seeds: {{count: {seed}}}'"
    for name, axis in axes.items():
        for low, high in itertools.pairwise(sorted(axis) if isinstance(axis[0], float) else ()):
            if high - low < 1e-10 * abs(high) and values.label(low) == values.label(high):
                yield f"{name} has both {low!r} and {high!r}, which are equal to 12 digits: merge takes them as one"
                break


def _functions_of_file(config: Mapping[Any, Any], file: Path | None) -> dict[str, Decorated]:
    if "rules" not in config:
        return {}
    with blame(next(key for key in config if key == "rules")):
        if not isinstance(config["rules"], str | os.PathLike) or not config["rules"]:
            raise ValueError("must name one Python file, as in 'rules: my_rules.py'.")
        path = Path(str(config["rules"]).replace("\\", "/")).expanduser()
        return load_functions(file.parent / path if file else path)


def _with_names(
    sections: Sections, choosers: Mapping[str, Chooser], tables: Tables, mistakes: Mistakes
) -> tuple[Sections, list[str]]:
    """The grid and the cases with their functions and tables turned into names, and those functions' keywords."""
    keywords: list[str] = []
    namers: dict[str, Callable[[Any], Any]] = {name: chooser.names for name, chooser in choosers.items()}
    for name, to_names in (namers | {name: functools.partial(tables.names, name) for name in BUILT_IN}).items():
        if name not in keywords:  # a rule may have had a keyword `activation` before we had the parameter
            sections = [(key, _named(key, raw, name, to_names, mistakes)) for key, raw in sections]
            keywords = [
                word for chooser in choosers.values() for used in chooser.used.values() for word in used.keywords
            ]
    return sections, keywords


def parse(config: Mapping[Any, Any], file: Path | None = None, tables: Tables | None = None) -> Sweep:
    """Check a config given as a mapping. Its paths are relative to `file`, or else to the working folder."""
    tables = tables or Tables(file.parent if file else Path())
    keys = {str(key): key for key in config}
    start = f"{file}, line 1: " if file else ""
    with Mistakes() as mistakes:
        settings = _settings(config, mistakes)
        from_file = _functions_of_file(config, file)
        if "grid" not in config and not mistakes.found:  # else it may be misspelt
            raise InputError(f"{start}grid: is missing. Add it, with the parameters indented below.")
        listed = config.get("cases", {})
        if not isinstance(listed, Mapping) or ("cases" in config and not listed):
            raise InputError(f"{where(keys['cases'])}cases: must hold lines such as 'noisy: {{label_noise: 0.1}}'.")
        sections = [(keys.get("grid"), config.get("grid", {}))]
        sections += [(name, {} if raw == "" else raw) for name, raw in listed.items()]
        choosers = {name: Chooser(kind, from_file) for name, kind in KINDS.items()}
        sections, keywords = _with_names(sections, choosers, tables, mistakes)
        grid, *of_cases = (_entries(raw, keywords, mistakes) for _, raw in sections)

        table = parameter_table(keywords)
        table |= {name: dataclasses.replace(table[name], choices=(*one.used,)) for name, one in choosers.items()}
        table["spectrum"] = dataclasses.replace(table["spectrum"], choices=())  # a file may have any name
        # These are unknown, too, when it is only the name or the key of their function that is misspelt.
        unused = {word for function in from_file.values() for word in function.keywords} - table.keys()
        places = {name: where(key) for name, key in keys.items()}
        axes, fixed = {}, {}
        for name, (key, raw) in grid.items():
            places[name] = where(key)
            with mistakes.noted(may_follow=name in unused), blame(key):
                if values.is_axis(raw):
                    axes[name] = values.axis(_parameter(name, table), raw)
                else:
                    fixed[name] = values.scalar(_parameter(name, table), raw)
            if (count := math.prod(map(len, axes.values()))) > MOST_POINTS**2:  # too many for either side: read no more
                raise InputError(f"{where(key)}{key}: {too_many_points(count)}")
        cases: dict[str, dict[str, Any]] = {}
        for case, section in zip(map(str, listed), of_cases, strict=True):
            cases[case] = {}
            for name, (key, raw) in section.items():
                places.setdefault(name, where(key))
                with mistakes.noted(may_follow=name in unused), blame(key):
                    cases[case][name] = _case_value(name, raw, table, axes, "phase" in settings)
        with mistakes.noted(may_follow=bool(unused)):
            searches = parse_searches(keys["search"], config["search"], table) if "search" in config else {}

    if searches:
        places |= {path: where(name) for path, name in zip(searches, config["search"], strict=True)}
    if "time" not in settings:
        if not searches or settings.keys() - {"compute"} or "simulation" in settings.get("compute", ()):
            raise InputError(f"{start}time: is missing. Add the times to report, such as 'time: [1, 2, 5]'.")
        settings |= {"time": (), "compute": ()}  # only the searches are wanted

    fields = {name: settings[name][0] for name in ("field_bins", "field_range") if name in settings}
    errors = config.get("phase", [])
    written = {"time": config.get("time", []), "error": errors["error"] if isinstance(errors, Mapping) else errors}
    sweep = Sweep(
        axes=axes,
        fixed=fixed,
        cases=cases,
        choices={name: chooser.used for name, chooser in choosers.items()},
        request=Request(tuple(sorted(settings["time"])), frozenset(settings.get("outputs", ())), **fields),
        compute=tuple(sorted(settings.get("compute", SETTINGS["compute"].choices))),
        phase=settings.get("phase", ()),
        find=tuple(name for name in BOUNDARIES if name in settings.get("find", FIND)),
        dip_depth=settings.get("dip_depth", [DIP_DEPTH])[0],
        searches=searches,
        scalars=frozenset(dim for dim, raw in written.items() if not values.is_axis(raw)),
        places=places,
        notes=tuple(_doubts(grid, fixed, axes | {"time": settings["time"] or (0,)})),
    )
    sweep = _with_tables(_with_units(sweep), tables)
    _check_whole(sweep, settings)
    return sweep


def load(file: Path) -> Sweep:
    """Read and check a config file."""
    return parse(read_mapping(file), file)
