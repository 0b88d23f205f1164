import importlib
import json
import math
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from learndyn import InputError
from learndyn.config.files import read_mapping
from learndyn.config.parse import load, parse
from learndyn.config.values import expand_range
from learndyn.planning.plan import make_plan
from tests.commands import invoke

CLEAN = """\
# Adaline
grid:
  mode: batch
  rule: adaline
  reduction: sum
  alpha: [0.8, 2]
  weight_decay: 0.001
  temperature: {start: 0, stop: 0.5, step: 0.05}
  N: 1000
  seed: {count: 2}
time: [1, inf]
"""


BOMB = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(9))
TOML = """\
time = [1, inf]
[grid]
mode = "batch"
rule = "adaline"
reduction = "sum"
"α" = [0.8, 2]
lambda = 1e-3
T = {start = 0, stop = 0.5, step = 0.05}
N = 1000
seed = {count = 2}
"""


def loaded(tmp_path, text, encoding="utf-8"):
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    return load(tmp_path / "c.yaml")


def test_clean_file(tmp_path):
    sweep = loaded(tmp_path, CLEAN)
    assert sweep.axes["temperature"][3] == 0.15
    assert (len(sweep.axes["temperature"]), sweep.axes["seed"]) == (11, (0, 1))
    assert (sweep.fixed["weight_decay"], sweep.request.times) == (0.001, (1, math.inf))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"), ("\n", "\r"), ("\n", "  \n\n"), ("  ", "\t"), ("  ", "\u00a0\u00a0"), ("# A", "\ufeff# A"),
        ("# Adaline", "---"), ("inf]\n", "inf]\n---\n"), ("0.001", "1e-3"), ("0.001", "'1E-3'"), ("0.001", ".001"),
        ("1000", "1e3"), ("1000", "1_000"), ("1000", "01000"), ("inf", ".Inf"), ("inf", "∞"),
        ("[1, inf]", "[Infinity, 1]"), ("[0.8, 2]", "\n    - 0.8\n    - 2"),
        ("weight_decay", "λ"), ("weight_decay", "lambda"), ("temperature", "T"), ("seed", "seeds"), ("alpha", "α"),
        ("adaline", "ａｄａｌｉｎｅ"), (CLEAN, f"```yaml\n{CLEAN}```\n"),
        ("adaline", "Adaline"), ("adaline", "“adaline”"), ("[0.8, 2]", "[0.8,2,]"),
        ("  mode: batch", "  <<: {mode: batch, N: 5}"), ("{count: 2}", "[0, {start: 1, count: 1}]"),
    ],
)  # fmt: skip
def test_as_people_type_it(tmp_path, old, new):
    assert loaded(tmp_path, CLEAN.replace(old, new)) == loaded(tmp_path, CLEAN)


def complaints(tmp_path, text):
    with pytest.raises(InputError) as raised:
        loaded(tmp_path, text)
    return [line.rpartition("c.yaml, ")[2] for line in str(raised.value).splitlines()]


def test_one_message_has_every_wrong_key_in_the_order_of_the_file(tmp_path):
    text = CLEAN.replace("adaline", "adalin").replace("weight_decay", "lamda").replace("1000", "10.5")
    first, *lines = complaints(tmp_path, text.replace("time", "tiem") + "cases: {a: {eta: -1}}")
    assert first == "The config has at least 5 mistakes."
    assert [line.split(": ")[:2] for line in lines] == [
        ["line 4", "rule"], ["line 7", "lamda"], ["line 9", "N"], ["line 11", "tiem"], ["line 12", "eta"],
    ]  # fmt: skip


def test_what_only_follows_from_a_mistake_is_not_reported(tmp_path):
    (tmp_path / "r.py").write_text("import learndyn\n@learndyn.rule\ndef huber(x, label, clip=1.0): return clip\n")
    (line,) = complaints(tmp_path, "rules: r.py\n" + CLEAN.replace("adaline", "hubre\n  clip: 2"))
    assert "Did you mean 'huber'?" in line
    (line,) = complaints(tmp_path, "rules: r.py\n" + CLEAN.replace("rule: adaline", "clip: 2\n  rul: huber"))
    assert line.startswith("line 6: rul:")
    (line,) = complaints(tmp_path, "rules: r.py\n" + CLEAN.replace("N: 1000", "clip: 2"))
    assert line.startswith("line 10: clip: is not a parameter")
    (line,) = complaints(tmp_path, CLEAN + "cases: {a: &a {eta: -1}, b: *a}")
    assert line.startswith("line 12: eta:")
    (line,) = complaints(tmp_path, CLEAN.replace("grid", "gird"))
    assert "Did you mean 'grid'?" in line


def test_reading_stops_at_eight_mistakes(tmp_path):
    first, *lines = complaints(tmp_path, CLEAN + "".join(f"key{i}: 1\n" for i in range(100)))
    assert (first, len(lines)) == ("The config has at least 8 mistakes.", 8)
    assert ["Use one of" in line for line in lines] == [True] + 7 * [False]


def test_toml_and_json(tmp_path):
    as_json = json.dumps(YAML(typ="safe").load(CLEAN), indent="\t", separators=(",", ":"))
    assert loaded(tmp_path, TOML) == loaded(tmp_path, as_json) == loaded(tmp_path, CLEAN)
    assert loaded(tmp_path, "// a: b\n" + as_json.replace("\n", "\n\t// c\n", 1)) == loaded(tmp_path, CLEAN)
    with pytest.raises(InputError, match="line 7: lamda: is not a parameter"):
        loaded(tmp_path, TOML.replace("lambda", "lamda"))
    with pytest.raises(InputError, match="is not valid TOML"):
        loaded(tmp_path, TOML.replace('"sum"', "sum"))


def test_spellings_and_lists_without_spaces(tmp_path):
    text = "grid: {mode: On-line, rule: [Hebbian, AdaTron], η: [1,2,5], λ: [0.5,1,2], φ: −0.5}\ntime: 1"
    sweep = loaded(tmp_path, text)
    assert sweep.axes == {"rule": ("hebb", "adatron"), "eta": (1, 2, 5), "weight_decay": (0.5, 1, 2)}
    assert sweep.fixed == {"mode": "online", "teacher_bias": -0.5}


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=6, unique=True), st.sampled_from(["{!r}", "{:.17e}", "'{!r}'"]))
def test_any_list_of_numbers_is_read_back_exactly(tmp_path_factory, numbers, spelling):
    text = CLEAN.replace("0.001", f"[{', '.join(map(spelling.format, numbers))}]")
    assert loaded(tmp_path_factory.getbasetemp(), text).axes["weight_decay"] == tuple(numbers)


@given(st.integers(0, len(CLEAN)), st.text(" \t\n:,-[]{}&*!|>'\"#%@?=0e.", max_size=3), st.integers(0, 3))
def test_a_slip_of_the_hand_never_gives_a_traceback(tmp_path_factory, position, typed, erased):
    path = tmp_path_factory.getbasetemp() / "slip.yaml"
    path.write_text(CLEAN[:position] + typed + CLEAN[position + erased :])
    result = invoke("plan", path)
    assert result.exit_code == 0 or (result.exit_code == 2 and "slip.yaml" in result.stderr)


def test_a_rule_files_neighbour_is_read_afresh_even_if_it_was_imported(tmp_path, monkeypatch):
    (tmp_path / "r.py").write_text("import learndyn, shape\n@learndyn.rule\ndef mine(x, label): return shape.W\n")
    (tmp_path / "shape.py").write_text("W = 1.0")
    monkeypatch.syspath_prepend(tmp_path)
    imported = importlib.import_module("shape")
    (tmp_path / "shape.py").write_text("W = 5.25")
    assert (
        "W = 5.25"
        in loaded(tmp_path, "rules: r.py\n" + CLEAN.replace("adaline", "mine")).choices["rule"]["mine"].source
    )
    assert sys.modules.pop("shape") is imported


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("name", ["größe", "é", "0.5 °C ±1 €"])
def test_as_editors_save_it(tmp_path, encoding, name):
    assert list(loaded(tmp_path, f"{CLEAN}cases: {{{name}: {{}}}}", encoding).cases) == [name]


@pytest.mark.parametrize(("comment", "encoding"), [("Łódź ťž", "cp1250"), ("学習率、", "shift_jis"), ("шаг", "cp1251")])
def test_a_comment_in_another_code_page_does_no_harm(tmp_path, comment, encoding):
    assert loaded(tmp_path, f"# {comment}\n{CLEAN}", encoding) == loaded(tmp_path, CLEAN)


def test_an_escaped_character_is_one(tmp_path):
    config = {"grid": {"mode": "online", "rule": "hebb"}, "time": 1, "cases": {"a😀": {"eta": 1}}}
    assert list(loaded(tmp_path, json.dumps(config)).cases) == ["a😀"]


@pytest.mark.parametrize("text", ['a: ["x[01,02]", "1,5"] # [0,5, 1]', 'a = ["x[01,02]", "1,5"] # [0,5, 1]'])
def test_commas_in_text_are_no_decimal_commas(tmp_path, text):
    (tmp_path / "c").write_text(text)
    assert read_mapping(tmp_path / "c") == {"a": ["x[01,02]", "1,5"]}


def test_toml_has_its_lines_and_decimal_commas(tmp_path):
    with pytest.raises(InputError, match=r"line 1: \[0,5, \.\.\.] may hold decimal commas"):
        loaded(tmp_path, TOML.replace("[1, inf]", "[0,5, {start = 1, stop = 2, num = 2}]"))
    assert loaded(tmp_path, TOML.replace("[1, inf]", "[\n1,2, # a\n3,4,\n]")).request.times == (1, 2, 3, 4)
    cases = "".join(f"[cases.c{i}]\neta = {2998 - i}\n" for i in range(3000))
    with pytest.raises(InputError, match="line 6010: eta: -1 is too small"):
        loaded(tmp_path, TOML + cases)


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("seed: {count: 2}", "seeds: 8", "'seeds: 8' is one run, with the seed 8"),
        ("0.001", "[0.3, 1, 0.30000000000000004]", "weight_decay has both 0.3 and 0.30000000000000004"),
        ("seed: {count: 2}", "seed: 8", ""),
        ("0.001", "[0.3, 0.300000000001]", ""),
    ],
)
def test_what_may_be_a_slip_runs_with_a_note(tmp_path, old, new, note):
    notes = make_plan(loaded(tmp_path, CLEAN.replace(old, new))).notes
    assert [text[: len(note)] for text in notes] == [note] * bool(note)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weight_decay", "weight_decai", "line 7: weight_decai: is not a parameter"),
        ("weight_decay", "lamda", "Did you mean 'lambda'?"),
        ("rule: adaline", "rule: huber", "optimal. For your own, name its file, as in 'rules: my_rules.py'."),
        ("rule: adaline", "rule: adalin", "line 4: rule: 'adalin' is unknown. Did you mean 'adaline'?"),
        ("{start: 0, stop: 0.5, step: 0.05}", "-0.1", "line 8: temperature: -0.1 is too small. It must be at least 0"),
        ("  reduction: sum\n", "", "line 2: reduction: batch learning at finite alpha must state it"),
        ("[0.8, 2]", "inf", "line 5: reduction: 'sum' makes the force infinite"),
        ("  mode: batch\n", "", "line 2: mode: is missing"),
        ("time: [1, inf]", "", "time: is missing"),
        ("time:", "  time:", "line 11: time: is not a parameter of the grid. Move it"),
        ("  seed:", "seed:", "line 10: seed: belongs in the grid"),
        ("0.001", "0,001", "line 7: weight_decay: '0,001' is ambiguous"),
        ("[0.8, 2]", "[0,8, 2]", "line 6: [0,8, 2] may hold decimal commas"),
        ("[0.8, 2]", "0.8, 2", "Write a list as"),
        ("[0.8, 2]", "[2, 2.0]", "lists 2.0 twice"),
        ("[0.8, 2]", "[]", "is an empty list"),
        ("[0.8, 2]", "[0.8, 2", "line 6: is not valid YAML"),
        ("0.001", "", "has no value"),
        ("batch", "", "line 3: mode: has no value. Use one of: online, batch"),
        ("0.001", ".nan", "is not a number"),
        ("0.001", "inf", "Write a finite number"),
        ("0.001", "0.001\n  lambda: 1", "line 8: lambda: is the same parameter as 'weight_decay'"),
        ("N: 1000", "N: 1000\n  N: 10", "line 10: N: is given twice"),
        ("  N: 1000", "\tN: 1000", "line 9: is indented with a tab"),
        ("1000", "10.5", "is not a whole number"),
        ("step: 0.05", "step: 0.3", "do not lead from 0 to 0.5"),
        ("step: 0.05", "step: 1e-300", "the limit is"),
        ("step: 0.05", "num: 3, scale: log", "needs positive ends"),
        ("count: 2", "count: 1e12", "the limit is"),
        ("count: 2", "count: 1e6", "the grid has 22,000,000 points, and the limit is 10,000,000"),
        ("N: 1000", "margin: 1", "line 9: margin: has no effect here"),
        ("N: 1000", "hidden: 3", "line 9: hidden: has no effect here, as it applies only to network: two_layer"),
        ("N: 1000", "batch_fraction: 0.5", "Set 'step' above 0"),
        ("N: 1000", "solver: spectal", "Did you mean 'spectral'?"),
        ("# Adaline", "phase: gen_error", "init_norm: is missing"),
        ("# Adaline", "cases: {a: {seed: 1}}", "line 1: seed: a case sets no seed"),
        ("# Adaline", "cases: {a: {alpha: 1}}", "is an axis of the grid"),
        ("# Adaline", "cases: {a: {eta: [1, 2]}}", "a case takes single values"),
        ("# Adaline", "phase: gen_error\ncases: {a: {lambda: 1}}", "a case sets no weight_decay"),
        ("[1, inf]", "[0,5, 1, inf]", "may hold decimal commas"),
        ("[1, inf]", "[0,5, {start: 1, stop: 2, num: 2}]", "line 11: [0,5, ...] may hold decimal commas"),
        ("[1, inf]", "[1,\n  2,5, 3]", "line 12: [2,5, 3] may hold decimal commas"),
        ("# Adaline", 'cases: {"a\\ud83d": {}}', "line 1: 'a\\ud83d' holds half of a character"),
        ("N: 1000", "dt: 0.1", "Did you mean 'step'?"),
        ("N: 1000", "Learning-Rate: 0.1", "Did you mean 'eta'?"),
        ("N: 1000", "noise: 0.1", "Did you mean 'temperature' or 'label_noise' or 'teacher_noise' or 'input_noise'?"),
        ("N: 1000", "t: 1", "Did you mean 'time'?"),
        ("N: 1000", "tempratur: 1", "Did you mean 'temperature'?"),
        *(("N: 1000", f"{key}: 1", "Use one of: mode,") for key in ("covariance", "beta", "init_noise")),
        ("[0.8, 2]", "[0,05]", "may hold decimal commas"),
        ("stop: 0.5", "stop: 0,5", "line 8: ',5' looks like a decimal comma"),
        ("[1, inf]", "{count: 2e5}", "time: has 200,000 values, and the limit is 100,000"),
        ("1000", "1e6", "line 9: N: a training set of N × p = 8e+11 numbers is past the limit of 1e+11"),
        ("0.001", "[" * 20 + "]" * 20, "nested 22 levels deep, and the limit is 16"),
        ("0.001", "[" * 5000, "the limit is 16 levels"),
        pytest.param("# Adaline", "#" * 2**20, "bytes, and the limit is 1,048,576", id="huge"),
        ("# Adaline", BOMB, "aliases expand to 1,234,567,"),
        ("# Adaline", "cases: {a: {margin: 1}, b: {rule: adatron}}", "margin: has no effect in the case 'a'"),
        ("# Adaline", "rules: absent.py", "absent.py: cannot be read"),
        ("# Adaline", "cases: &a {b: *a}", "nested without end"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(tmp_path, old, new, message):
    (tmp_path / "c.yaml").write_text(CLEAN.replace(old, new))
    result = invoke("plan", tmp_path / "c.yaml", "--out", tmp_path / "out")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "c.yaml" in result.stderr
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", "r.py, line 1: SyntaxError"),
        ("\n1 / 0", "r.py, line 2: ZeroDivisionError"),
        ("def f(x, label): return x", "defines no rule"),
        ("import learndyn\n@learndyn.rule\ndef hebb(x, label): return x", "is the name of a built-in rule"),
    ],
)
def test_bad_rule_files(tmp_path, text, message):
    (tmp_path / "r.py").write_text(text)
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, "rules: r.py\n" + CLEAN)


def test_the_resolved_config_describes_the_same_sweep(tmp_path):
    resolved = loaded(tmp_path, CLEAN + "cases: {no: {eta: 2}, 1e3: {}}\noutputs: fields").resolved()
    assert list(json.loads(resolved)["cases"]) == ["no", "1e3"]
    assert json.loads(parse(json.loads(resolved)).resolved()) == json.loads(resolved)


@given(st.integers(-500, 500), st.integers(1, 99), st.integers(1, 60))
def test_a_stepped_range_holds_the_decimals_that_one_would_type(start, step, count):
    values = expand_range({"start": start / 100, "stop": (start + count * step) / 100, "step": step / 100})
    assert values == [(start + k * step) / 100 for k in range(count + 1)]


@given(st.integers(-8, 2), st.integers(1, 8), st.integers(1, 10))
def test_a_log_range_hits_every_power_of_ten(first, decades, density):
    spec = {"start": f"1e{first}", "stop": f"1e{first + decades}", "num": decades * density + 1, "scale": "log"}
    assert expand_range(spec)[::density] == [float(f"1e{first + k}") for k in range(decades + 1)]
