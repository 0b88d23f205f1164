"""A table, and its Markdown, CSV and LaTeX."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Formula:
    """Mathematics as plain text (CSV, the report) and as LaTeX without dollars (Markdown, LaTeX)."""

    text: str
    latex: str


Cell = str | float | Formula

_LATEX = {c: rf"\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "–": "--",
    "±": r"$\pm$", "×": r"$\times$", "·": r"$\cdot$", "∞": r"$\infty$", "→": r"$\to$", "≈": r"$\approx$",
    "≤": r"$\le$", "≥": r"$\ge$", "√": r"$\surd$", "²": "$^2$", "³": "$^3$", "₀": "$_0$",
}  # fmt: skip


def plain(cell: Cell) -> str:
    return cell.text if isinstance(cell, Formula) else cell if isinstance(cell, str) else f"{cell:.6g}"


def _latex_character(character: str) -> str:
    if character.isascii() or character in _LATEX:
        return _LATEX.get(character, character)
    name = unicodedata.name(character).replace("LAMDA", "LAMBDA")
    if not name.startswith("GREEK"):
        raise ValueError(f"'{character}' has no LaTeX form here. Put the cell in a Formula.")
    letter = name.split()[-1].lower()
    return rf"$\{letter.title() if 'CAPITAL' in name else letter}$"


def _latex(cell: Cell) -> str:
    return f"${cell.latex}$" if isinstance(cell, Formula) else "".join(map(_latex_character, plain(cell)))


def _markdown(cell: Cell) -> str:
    if isinstance(cell, Formula):
        return "$" + cell.latex.replace("|", r"\vert ") + "$"
    return plain(cell).replace("|", r"\|")


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


@dataclass(frozen=True)
class Table:
    """Numbers are written with six significant digits."""

    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"every row needs {len(self.header)} cells, like the header")

    def cells(self) -> list[list[str]]:
        """The header and the rows, as plain text."""
        return [[plain(cell) for cell in row] for row in (self.header, *self.rows)]

    def markdown(self) -> str:
        rule = ["---"] * len(self.header)
        return "".join(f"| {' | '.join(map(_markdown, row))} |\n" for row in (self.header, rule, *self.rows))

    def formats(self) -> dict[str, str]:
        """The text of each file, by suffix."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        latex = [rf"\begin{{tabular}}{{{'l' * len(self.header)}}}", r"\hline", head, r"\hline", *body, r"\hline"]
        return {
            "md": self.markdown(),
            "csv": to_csv(self.cells()),
            "tex": "\n".join([*latex, r"\end{tabular}", ""]),
        }
