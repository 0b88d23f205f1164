"""What a Sheet's columns mean: the inputs and the label of a data set, or the two columns of a spectrum."""

import dataclasses
import re
import unicodedata

import numpy as np

from learndyn.config.tables.formats import ARRAYS
from learndyn.config.tables.sheet import Sheet, quoted
from learndyn.exceptions import suggest
from learndyn.model.components import Tabulated, Trait
from learndyn.model.parameters import LAST_COLUMN, PARAMETERS

LEAST_ROWS = 5
_MOST_CODES = 20  # so few whole numbers may be classes
_LEAST_SHUFFLED = 20  # fewer values of a real input may be 0, 1, 2, ... in some order by chance
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|idx|#|unnamed: \d+(\.\d+)?|level_\d|row[ _.]?names?)|.*[a-z]I[Dd]")
_LABEL_NAME = re.compile(r"(?i)labels?|targets?|class|y")


def _some(items: list[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + ", ..." * (len(items) > most)


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _are_serial(values: np.ndarray) -> bool:
    """Whether they are whole numbers of which no two are equal. The first few settle it for most columns."""
    return all(_are_whole(part) and len(np.unique(part)) == len(part) for part in (values[:300], values))


def _counts_rows(values: np.ndarray) -> bool:
    if not (np.isfinite(values[:20]).all() and _are_serial(values) and np.ptp(values) == len(values) - 1):
        return False
    return len(values) >= _LEAST_SHUFFLED or bool((np.diff(values) == 1).all())


def _is_named_as_id(sheet: Sheet, column: int) -> bool:
    """An index has no heading in the files of pandas and R."""
    if column == 0 and not sheet.names[0] and any(sheet.names[:-1]):
        return True
    if not _ID_NAME.fullmatch(sheet.names[column]):
        return False
    return column in sheet.words or _are_whole(np.nan_to_num(sheet.numbers[:, column]))


def _names_rows(sheet: Sheet, column: int) -> bool:
    words = sheet.text(column).tolist()
    return column in sheet.words and len(set(words)) == len(words) and all(word[:1].isalpha() for word in words)


def _filled_columns(sheet: Sheet) -> list[int]:
    """Those with a name or a cell. A spreadsheet saves the empty ones beside a table too."""
    has_numbers = ~np.isnan(sheet.numbers).all(axis=0)
    is_saved = sheet.unit == "line"
    return [c for c, name in enumerate(sheet.names) if name or has_numbers[c] or c in sheet.words or not is_saved]


def _label_column(sheet: Sheet, wanted: str, columns: list[int]) -> int:
    if sheet.has_label:
        if wanted not in (LAST_COLUMN, "y"):
            raise ValueError(f"has its label in y, so label_column cannot be {quoted(wanted)}. Remove label_column.")
        return columns[-1]
    if wanted == LAST_COLUMN:
        return next((column for column in reversed(columns) if not _is_named_as_id(sheet, column)), columns[-1])
    wanted = unicodedata.normalize("NFC", wanted)
    found = [c for c in columns if sheet.names[c] == wanted]
    found = found or [c for c in columns if sheet.names[c].casefold() == wanted.casefold()]
    if len(found) > 1:
        raise ValueError(f"has {len(found)} columns called {quoted(wanted)}. Rename all but the label.")
    count = len(sheet.names)
    if not found and re.fullmatch(r"-?[1-9]\d{0,8}", wanted) and abs(int(wanted)) <= count:
        found = [int(wanted) - 1 if int(wanted) > 0 else count + int(wanted)]
    if not found:
        names = [name for name in sheet.names if name and name.isprintable()]
        mend = suggest(wanted, names) if names else ""
        if not mend.startswith("Did you mean"):
            shown = names if len(names) <= 8 else [*names[:3], "...", *names[-3:]]
            mend = f"Give its number, from 1 to {count}" + f", or one of the names {', '.join(shown)}" * bool(names)
            mend += "."
        raise ValueError(f"has no column {quoted(wanted)} to be the label_column. {mend}")
    return found[0]


def _class_order(label: float | str) -> tuple[int, float, str, str]:
    """Numbers come before text, and text goes by the alphabet. The later class is +1."""
    return (0, label, "", "") if isinstance(label, float) else (1, label == "+", label.casefold(), label)


def _labels(sheet: Sheet, column: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """±1 and the names of the two classes, or a real target and no names."""
    numbers, words = sheet.numbers[:, column], sheet.text(column)
    is_word = words != ""
    if (bad := ~is_word & ~np.isfinite(numbers)).any():
        raise sheet.bad_cell(int(bad.argmax()), column)
    distinct = np.unique(numbers[~is_word])
    if len(distinct) > 2 and not is_word.any():
        return numbers, ()
    classes = sorted([*distinct.tolist(), *set(words[is_word])], key=_class_order)
    names = [quoted(one) if isinstance(one, str) else f"{one + 0:.12g}" for one in classes]
    elsewhere = "" if sheet.has_label else ", or name another label_column"
    if len(classes) == 1:
        raise ValueError(
            f"the label, {sheet.column(column)}, is {names[0]} in every row. Add another class{elsewhere}."
        )
    members = [words == one if isinstance(one, str) else numbers == one for one in classes[:_MOST_CODES]]
    if len(classes) == 2:
        return np.where(members[1], 1.0, -1.0), tuple(names)
    if 2 * is_word.sum() < len(words) and len(distinct) >= 2:
        raise sheet.bad_cell(int(is_word.argmax()), column)
    rarest = min(range(len(members)), key=lambda number: members[number].sum())
    raise sheet.error(
        int(members[rarest].argmax()),
        column,
        f"{names[rarest]} is one of {len(classes):,} classes ({_some(names)}), and a label has two. "
        f"Join them into two, keep the rows of two{elsewhere}.",
    )


def _doubts(sheet: Sheet, inputs: list[int], label: int, spans: np.ndarray, is_real: bool) -> list[str]:
    """What is valid, but may not be what was meant. `spans` has each input's range."""
    target, doubts = sheet.numbers[:, label], []
    if (
        is_real
        and len(codes := np.unique(target)) <= _MOST_CODES
        and (_are_whole(codes) or 5 * len(codes) <= len(target))
    ):
        doubts.append(
            f"the label has the {len(codes)} values {_some([f'{code:g}' for code in codes], 10)}, and is learnt as a "
            "real number. If they are classes, join them into two"
        )
    elif is_real and _counts_rows(target):
        doubts.append("the label only counts the rows. If it is an index, remove it or name the label_column")
    serial = [sheet.column(c) for c in np.array(inputs)[spans >= len(target) - 1] if _are_serial(sheet.numbers[:, c])]
    if serial:
        doubts.append(f"{_some(serial)} has another whole number in each row, and is learnt from. Remove it if an id")
    if not sheet.has_label and not _LABEL_NAME.fullmatch(sheet.names[label]):
        named = [sheet.column(column) for column in inputs if _LABEL_NAME.fullmatch(sheet.names[column])]
        doubts += [f"{name} is learnt from as an input. If it is the label, set label_column" for name in named[:1]]
    widest, second, narrowest = (np.argsort(spans)[place] for place in (-1, -2, 0))
    for wide, narrow, ratio in ((widest, second, 100), (widest, narrowest, 1e10)):
        if spans[wide] / ratio > spans[narrow]:
            doubts.append(
                f"{sheet.column(inputs[narrow])} spans less than {1 / ratio:g} of {sheet.column(inputs[wide])}, and "
                "all columns are scaled by one number, so it is hardly learnt from. Rescale them if their units differ"
            )
            break
    return doubts


def data_set(name: str, sheet: Sheet, label_column: str) -> tuple[Tabulated, list[str]]:
    """The inputs that vary and the label, with notes on them. The first note says how the sheet was understood."""
    rows, columns = len(sheet.numbers), _filled_columns(sheet)
    if rows < LEAST_ROWS:
        raise ValueError(f"has {rows} rows, and needs at least {LEAST_ROWS}. Give each example a row.")
    least = int(PARAMETERS["N"].low)
    if len(columns) < 2:
        raise ValueError(f"has a single column, and needs {least} inputs and a label. Separate the cells by commas.")
    label = _label_column(sheet, label_column, columns)
    others = [column for column in columns if column != label]
    ids = [c for c in others if _is_named_as_id(sheet, c) or _counts_rows(sheet.numbers[:, c])]
    ids += [column for column in others[:1] if column not in ids and _names_rows(sheet, column)]
    others = [column for column in others if column not in ids]
    as_label = "" if sheet.has_label else ", or name it as the label_column"
    sheet.check_numbers(others, f"Inputs must be numbers: code this column as numbers, remove it{as_label}.")
    S, classes = _labels(sheet, label)
    spans = sheet.numbers.max(axis=0) / 2 - sheet.numbers.min(axis=0) / 2  # halves cannot overflow
    inputs = [column for column in others if spans[column] > 0]
    if len(inputs) < least:
        raise ValueError(f"has {len(inputs)} input columns that vary, and needs at least {least}. Add more.")

    numbers = np.take(sheet.numbers, [*inputs, label], axis=1)
    numbers[:, -1] = S
    numbers += 0.0  # -0 is 0 in the digest too
    table = Tabulated.in_memory(name, numbers, *[Trait.CLASSES] * bool(classes))
    share = float(np.mean(S > 0)) if classes else None
    has_title = sheet.unit == "line" and sheet.places[0] > 1 + any(sheet.names)
    facts = [f"{rows:,} rows" + f", from line {sheet.places[0]}" * bool(has_title), f"N = {len(inputs):,}"]
    if constant := len(others) - len(inputs):
        facts[-1] += f" without {constant:,} constant column{'s' * (constant > 1)}"
    facts += [f"left out as an index: {_some(list(map(sheet.column, ids)))}"] * bool(ids)
    meaning = f"+1 for {classes[1]} ({share:.0%} of the rows) and -1 for {classes[0]}" if classes else "a real number"
    facts.append(f"the label is {sheet.column(label)}, {meaning}")
    with np.errstate(over="ignore"):
        doubts = _doubts(sheet, inputs, label, np.minimum(2 * spans[inputs], 1e308), not classes)
    return dataclasses.replace(table, positive_share=share), ["; ".join(facts), *doubts]


def spectrum(name: str, sheet: Sheet) -> tuple[Tabulated, list[str]]:
    """Columns go by their names, or without any by their order. Other columns are passed over."""
    wanted, notes = ARRAYS["spectrum"], []
    names = [re.sub(r"[\s_-]+", "_", one.casefold()) for one in sheet.names]
    if not len(sheet.numbers):
        raise ValueError("has no rows. Give each mode a row.")
    if all(names.count(one) == 1 for one in wanted):
        columns = [names.index(one) for one in wanted]
    else:
        columns = _filled_columns(sheet)
        columns = columns[len(columns) == 3 and _counts_rows(sheet.numbers[:, columns[0]]) :]
        if len(columns) != 2 or not all(names[column].isdigit() or not names[column] for column in columns):
            found = _some([quoted(one) for one in sheet.names if one]) or f"{len(columns)} without names"
            raise ValueError(
                f"needs one column 'variance' and one 'teacher_power', and has {found}. Write these names above them."
            )
        notes += ["its columns have no names, and are taken as variance and teacher_power"] * (sheet.unit == "line")
    sheet.check_numbers(columns)
    numbers = sheet.numbers[:, columns] + 0.0
    for values, column, what in zip(numbers.T, columns, wanted, strict=True):
        if values.min() < 0:
            row = int(np.argmax(values < 0))
            raise sheet.error(
                row, column, f"{values[row]:g} is negative. A {what} is at least 0: write 0 for rounding."
            )
        if not values.any():
            raise ValueError(f"every {what} is 0. Give at least one mode more.")
    if (unseen := (numbers[:, 0] / numbers[:, 0].max() == 0) & (numbers[:, 1] > 0)).any():
        message = "a mode of variance 0 has no share in the teacher's field. Set its power to 0, or raise its variance."
        raise sheet.error(int(unseen.argmax()), columns[1], message)
    return Tabulated.in_memory(name, numbers), notes
