import csv

import pytest

from learndyn.paper.tables import Formula, Table

TABLE = Table(["rule", "E_g, in %"], [["η|J|", Formula("|J|²", "|J|^2")], ["Δλ", 1 / 3]])


def test_csv_reads_back():
    rows = list(csv.reader(TABLE.formats()["csv"].splitlines()))
    assert rows == [["rule", "E_g, in %"], ["η|J|", "|J|²"], ["Δλ", "0.333333"]]


def test_a_bar_does_not_split_a_markdown_cell():
    assert TABLE.formats()["md"].splitlines()[2] == r"| η\|J\| | $\vert J\vert ^2$ |"


def test_latex_is_escaped():
    latex = TABLE.formats()["tex"]
    assert latex.isascii()
    assert r"rule & E\_g, in \% \\" in latex
    assert r"$\Delta$$\lambda$ & 0.333333 \\" in latex


def test_what_cannot_be_written_is_refused():
    with pytest.raises(ValueError, match="Formula"):
        Table(["∮"], []).formats()
    with pytest.raises(ValueError, match="2 cells"):
        Table(["a", "b"], [[1]])
