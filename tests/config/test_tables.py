"""Files as people save them give the numbers of the clean table, or a message with the place and the mend."""

import gzip
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from learndyn.config.parse import parse
from learndyn.config.tables import delimited, sheet
from learndyn.exceptions import InputError
from learndyn.model.components import Trait
from learndyn.planning.plan import make_plan

GRID = {"mode": "batch", "rule": "adaline", "reduction": "mean", "alpha": 2}
X = np.random.default_rng(0).normal(size=(24, 4)).round(4)
S = np.tile([1.0, -1.0, -1.0, 1.0], 6)
FRAME = pd.DataFrame(X, columns=["a", "b", "c", "d"]).assign(label=S.astype(int))
CLEAN = FRAME.to_csv(index=False)
WORDS = FRAME.assign(label=np.where(S > 0, "yes", "no"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sweep_of(**grid):
    return parse({"grid": GRID | grid, "time": 1})


def numbers(**grid):
    (table,) = sweep_of(**grid).tables.values()
    return table.read()


def saved(content, name="d.csv"):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def with_cell(row, column, value, frame=FRAME):
    frame = frame.astype(object)
    frame.loc[row, column] = value
    return frame


SAME = {
    "clean": CLEAN,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "aligned": FRAME.to_string(index=False),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Measurements of May\n\n" + CLEAN,
    "title from a spreadsheet": "Measurements,,,,\n,,,,\n" + CLEAN + ",,,,\n",
    "no header": FRAME.to_csv(index=False, header=False),
    "BOM and no header": "\ufeff" + FRAME.to_csv(index=False, header=False),
    "numbered header": pd.DataFrame(np.c_[X, S]).to_csv(index=False),
    "savetxt header": "# " + FRAME.to_csv(index=False, sep=" "),
    "index": FRAME.to_csv(),
    "index and no header": FRAME.to_csv(header=False),
    "row names of R": FRAME.rename(index="s{}".format).to_csv(index_label=False),
    "ids": FRAME.assign(sample_id=np.arange(24) ** 2).to_csv(index=False),
    "constant column": FRAME.assign(e=7)[[*"abecd", "label"]].to_csv(index=False),
    "text labels": WORDS.to_csv(index=False),
    "labels 0 and 1": FRAME.assign(label=(S + 1) / 2).to_csv(index=False),
    "true and false": FRAME.assign(label=S > 0).to_csv(index=False),
    "separator at each end": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("kind", SAME)
def test_a_file_as_people_save_it(kind):
    np.testing.assert_array_equal(numbers(data=saved(SAME[kind])), np.c_[X, S])


def test_every_format_and_python_object():
    WORDS.set_axis(np.arange(24) * 3).to_parquet("d.parquet")
    np.savez("d.npz", X=X, y=WORDS["label"].to_numpy(str))
    packed = saved(gzip.compress(CLEAN.encode()), "d.csv.gz")
    pairs = (X, S), [X.tolist(), S.tolist()], (FRAME[[*"abcd"]], WORDS["label"]), (X, S[:, None]), {"X": X, "y": S}
    for data in ("d.parquet", "d.npz", packed, WORDS, np.c_[X, S], *pairs):
        np.testing.assert_array_equal(numbers(data=data), np.c_[X, S])


def test_a_file_of_many_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 25)
    np.testing.assert_array_equal(numbers(data=saved(SAME["title"])), np.c_[X, S])
    with pytest.raises(InputError, match="line 21, column 'b': has no value"):
        numbers(data=saved("Title\n\n" + with_cell(17, "b", "").to_csv(index=False)))


@pytest.mark.parametrize("column", ["label", "Label", 1, -5])
def test_label_column(column):
    file = saved(FRAME[["label", *"abcd"]].to_csv(index=False))
    np.testing.assert_array_equal(numbers(data=file, label_column=column), np.c_[X, S])


def test_the_run_says_how_it_understood_the_file():
    sweep = sweep_of(data=saved("Title\n" + WORDS.assign(e=1)[[*"abcde", "label"]].to_csv()))
    assert sweep.notes == (
        "d.csv: 24 rows, from line 3; N = 4 without 1 constant column; left out as an index: column 1; "
        "the label is column 'label', +1 for 'yes' (50% of the rows) and -1 for 'no'",
    )


def test_other_numbers_are_a_real_target():
    sweep = sweep_of(data=(X, np.arange(24) % 3))
    assert Trait.CLASSES not in next(iter(sweep.tables.values())).traits
    assert "If they are classes, join them into two" in sweep.notes[1]


def test_unequal_classes_need_a_bias():
    for bias_rate, is_noted in ((0, True), (1, False)):
        notes = make_plan(sweep_of(data=(X, np.arange(24) < 6), bias_rate=bias_rate)).notes
        assert any("75% of the rows" in note and "bias_rate: 1" in note for note in notes) == is_noted


REFUSED = {
    "line 5, column 'b': has no value. Fill it in": with_cell(3, "b", "").to_csv(index=False),
    "line 5, column 'label': has no value": with_cell(3, "label", "NA", WORDS).to_csv(index=False),
    "line 5, column 'c': 'low' is not a number. Write one": with_cell(3, "c", "low").to_csv(index=False),
    "line 5, column 'c': '2²' is not a number": with_cell(3, "c", "2²").to_csv(index=False),
    "line 5, column 'a': is infinite": with_cell(3, "a", "inf").to_csv(index=False),
    "line 5, column 'a': '1,234' is ambiguous": with_cell(3, "a", "1,234").to_csv(index=False),
    "line 2, column 'b': 'red' is not .* code this column as numbers": FRAME.assign(b="red").to_csv(index=False),
    "line 5, column 'label': 'Yes' is one of 3 classes .* Join": with_cell(3, "label", "Yes", WORDS).to_csv(),
    "column 'label', is 1 in every row": FRAME.assign(label=1).to_csv(index=False),
    "line 26: has more than the table's 5 cells": CLEAN + "1,2,3,4,5,6,7\n",
    "line 26, column 'c': .* too few cells": CLEAN + "1,2\n",
    "not UTF-8.* Save it as 'CSV UTF-8'": CLEAN.replace("label", "Größe").encode("cp1252"),
    "not UTF-8.*CSV UTF-8": CLEAN.encode("utf-16"),
    "holds no table": "",
    "has 2 input columns that vary, and needs at least 3": FRAME[["a", "b", "label"]].to_csv(index=False),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_place_and_the_mend(message):
    with pytest.raises(InputError, match=f"data: d.csv.*{message}"):
        sweep_of(data=saved(REFUSED[message]))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"data": "nowhere.csv"}, "nowhere.csv: cannot be read .* Check the path"),
        ({"data": FRAME, "label_column": "lable"}, "no column 'lable' .* Did you mean 'label'"),
        ({"data": (X, S[:-1])}, "X has 24 rows and y has 23"),
        ({"data": (X.reshape(24, 2, 2), S)}, r"X has the shape \(24, 2, 2\)"),
        ({"data": (FRAME[[*"abcd"]], FRAME["label"][::-1])}, "different indexes"),
        ({"data": (np.where(X[2, 1] == X, np.nan, X), S)}, "row 3, column 2 of X: has no value"),
        ({"data": FRAME, "alpha": 6}, "alpha: 6 takes 24 rows .* Set alpha between 0.25 and 5.75"),
        ({"data": FRAME, "alpha": "inf"}, "alpha: is inf.* Set alpha between"),
        ({"data": FRAME, "N": 50}, "N: has no effect here, as it applies only to points without data"),
        ({"data": FRAME, "labels": "linear"}, "labels: has no effect"),
        ({"data": FRAME, "spectrum": ([1, 2], [1, 1])}, "spectrum: has no effect"),
        ({"label_column": "y"}, "label_column: has no effect"),
        ({"spectrum": "powerlw"}, "Did you mean 'power_law'"),
        ({"spectrum": ([1, -2], [1, 1])}, "row 2, column 'variance': -2 is negative"),
        ({"spectrum": ([1, 0], [1, 1])}, "row 2, column 'teacher_power': a mode of variance 0"),
        ({"spectrum": FRAME}, "needs one column 'variance' and one 'teacher_power'"),
        ({"spectrum": ([1, 2, 3], [1, 1, 1])}, "N: must be a multiple of the spectrum's 3 modes.* 'N: 999'"),
    ],
)
def test_bad_settings(grid, message):
    with pytest.raises(InputError, match=message):
        make_plan(sweep_of(**grid))


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_nothing_is_unpickled(tmp_path):
    np.savez("d.npz", X=X, y=np.array([Trap()] * 24))
    pickles = [saved(pickle.dumps(Trap()), name) for name in ("d.pkl", "d.csv", "d.parquet", "other.npz")]
    for file in ("d.npz", *pickles):
        with pytest.raises(InputError, match=f"{file}.*Save"):
            sweep_of(data=file)
    assert not (tmp_path / "unpickled").exists()


def test_too_large_a_table_is_refused_before_it_is_parsed(monkeypatch):
    sheet.check_size(70_000, 785)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (200_000, 784)})
    with zipfile.ZipFile("d.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    with pytest.raises(InputError, match="200,000 rows of 784 columns, and the limit is 100,000,000 numbers"):
        sweep_of(data="d.npz")
    FRAME.to_parquet("d.parquet")
    monkeypatch.setattr(sheet, "MOST_NUMBERS", 100)
    monkeypatch.delattr(sheet.Sheet, "fill")
    for file in (saved(CLEAN), "d.parquet"):
        with pytest.raises(InputError, match=r"24 rows of 5 columns.* Keep at most 20 rows"):
            sweep_of(data=file)


def test_a_spectrum_in_every_form():
    table = pd.DataFrame({"variance": [4.5, 1.5, 0.25], "teacher_power": [0.5, 0.25, 0.0]})
    texts = table.to_csv(), table.iloc[:, ::-1].to_csv(), table.to_csv(index=False, header=False)
    texts += table.to_csv(index=False, sep=";", decimal=","), table.to_csv().replace("teacher_power", "Teacher power")
    files = [saved(text, f"{number}.csv") for number, text in enumerate(texts)]
    for spectrum in (*files, table, table.to_dict("list"), table.to_numpy(), tuple(table.to_numpy().T)):
        np.testing.assert_array_equal(numbers(spectrum=spectrum), table)


def test_several_tables_are_an_axis():
    assert sweep_of(data=["none", saved(CLEAN)]).axes["data"] == ("none", "d.csv")
    assert sweep_of(data={"all": FRAME, "half": FRAME[:12]}).axes["data"] == ("all", "half")
    assert [table.shape for table in sweep_of(data=[(X, S), (X[:12], S[:12])]).tables.values()] == [(24, 5), (12, 5)]


def test_a_path_is_relative_to_the_config(tmp_path):
    (tmp_path / "study").mkdir()
    saved(CLEAN, "study/d.csv")
    assert parse({"grid": GRID | {"data": "d.csv"}, "time": 1}, tmp_path / "study/sweep.yaml").has_data


@pytest.mark.parametrize("grid", [{}, {"momentum": 0.5}, {"momentum_time": 2}, {"data": "d.csv", "label_column": 5}])
def test_the_resolved_config_has_one_spelling_and_nothing_that_data_set(grid):
    saved(CLEAN)
    sweep = sweep_of(step=0.1, **grid)
    config = json.loads(sweep.resolved())
    assert len(config["grid"].keys() & {"momentum", "momentum_time"}) == 1
    assert ("N" in config["grid"]) == ("data" not in grid)
    first, again = (make_plan(one).engine_plans("simulation")[0].keys for one in (sweep, parse(config)))
    assert first == again
