"""Read a config file as people type and save it, keeping each value as text with its line.

Nothing is typed here. Only the reader of a key knows whether `1e3` or `no` is a number, a name or a mistake.
"""

import bisect
import itertools
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from learndyn.exceptions import InputError, RuleError

LARGEST_FILE = 2**20
DEEPEST = 16
MOST_ITEMS = 10**6  # with every alias written out

# What word processors and web pages put in place of plain characters.
_PLAIN = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u3000": " ", "\u200b": None, "\ufeff": None, "\x1a": None}
)
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)  # comes along when a config is copied from Markdown
_JSON_COMMENT = re.compile(r"^ *//.*", re.MULTILINE)
_CURLY_QUOTED = re.compile("[“„‘](.*)[”“’]")
_JOINED_INTEGERS = re.compile(r"(?<![\w.])\d+,(\d+)(?![\d.])")
# In the last every byte is a character, so that a comment in any other code page does no harm.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "mac_roman"]

_TOML_STRING = r"""(?:"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_TOML_KEY = re.compile(r"""(?:^|[\[.{,])\s*(?:"([^"]*)"|'([^']*)'|([\w-]+))\s*(?=[=\].])""")


class Text(str):
    """A key or a scalar, and where it stands."""

    place = ""


def where(item: object) -> str:
    """The start of a message about a key or value: its file and line, if it came from a file."""
    return f"{item.place}: " if isinstance(item, Text) else ""


@contextmanager
def blame(key: Any) -> Iterator[None]:
    """Turn a complaint about a value into a message with file, line and key."""
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise (RuleError if isinstance(error, RuleError) else InputError)(f"{where(key)}{key}: {error}") from None


def read_text(path: Path) -> str:
    """A small text file in any common encoding, with plain line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        size = max(len(data), path.stat().st_size)
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder. Give the config file; for a store, use 'learndyn info'.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path}: has {size:,} bytes, and the limit is {LARGEST_FILE:,}. Write long lists as ranges.")
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Its own ranking can prefer cp1252 for a short text that is valid UTF-8.
    text = str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
    if "\0" in text:
        raise InputError(f"{path}: is not plain text. Save it as UTF-8.")
    return re.sub(r"\r+\n?", "\n", text)


def _without_tabs(path: Path, text: str) -> str:
    indents = [
        (number, m[0]) for number, line in enumerate(text.split("\n"), 1) if (m := re.match(r"\s+(?=[^\s#])", line))
    ]
    tabbed = [number for number, indent in indents if "\t" in indent]
    if tabbed and any(" " in indent for _, indent in indents):
        raise InputError(f"{path}, line {tabbed[0]}: is indented with a tab, and other lines with spaces. Use spaces.")
    return text.replace("\t", "  ")


def _scalar(node: ScalarNode, path: Path) -> Text:
    place = f"{path}, line {node.start_mark.line + 1}"
    try:  # JSON escapes a character past U+FFFF as two halves, which YAML's parser leaves apart
        value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise InputError(f"{place}: {node.value!a} holds half of a character. Type the character itself.") from None
    curly = _CURLY_QUOTED.fullmatch(value)
    text = Text(curly[1] if curly else value.strip())
    text.place = place
    return text


def _plain(node: Any, path: Path, seen: dict[int, Any]) -> Any:
    """Nodes as dicts, lists and Text. An anchor's value is shared, so nested anchors cannot blow up."""
    if isinstance(node, ScalarNode):
        return _scalar(node, path)
    if id(node) not in seen:
        seen[id(node)] = _mapping(node, path, seen) if isinstance(node, MappingNode) else _list(node, path, seen)
    return seen[id(node)]


def _list(node: SequenceNode, path: Path, seen: dict[int, Any]) -> list[Any]:
    for line, items in itertools.groupby(node.value if node.flow_style else (), lambda item: item.start_mark.line):
        pieces, end = [], None
        for item in items:
            pieces.append("" if end is None else "," if item.start_mark.index == end + 1 else ", ")
            pieces.append(item.value if isinstance(item, ScalarNode) and not item.style else "...")
            end = item.end_mark.index
        _refuse_decimal_commas(path, line + 1, "".join(pieces))
    return [_plain(item, path, seen) for item in node.value]


def _mapping(node: MappingNode, path: Path, seen: dict[int, Any]) -> dict[Text, Any]:
    own: dict[Text, Any] = {}
    merged: dict[Text, Any] = {}
    for key_node, value_node in node.value:
        key, value = _plain(key_node, path, seen), _plain(value_node, path, seen)
        if not isinstance(key, Text):
            raise InputError(f"{path}, line {key_node.start_mark.line + 1}: a key must be a word. Remove the brackets.")
        if key.isdigit() and value == "":
            raise InputError(f"{where(key)}',{key}' looks like a decimal comma. Write decimals with a point.")
        if key in own:
            raise InputError(f"{where(key)}{key}: is given twice. Keep one, with a list if you want several values.")
        parents = value if isinstance(value, list) else [value]
        if key == "<<" and all(isinstance(parent, dict) for parent in parents):
            for parent in reversed(parents):
                merged.update(parent)
        else:
            own[key] = value
    return merged | own


def _refuse_decimal_commas(path: Path, line: int, items: str) -> None:
    """[1,2,5] is a list. In [0,5, 1] only some commas have a space, and in [0,05] no integer starts with 0.

    `items` are those of one list on one line, with "..." for any that is quoted or nested.
    """
    if any(", " in items or re.match(r"0\d", digits) for digits in _JOINED_INTEGERS.findall(items)):
        raise InputError(
            f"{path}, line {line}: [{items}] may hold decimal commas. "
            "Write decimals with a point, and put a space after every comma of a list."
        )


def _extent(item: Any, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The depth and the number of items, were every alias written out."""
    if not isinstance(item, dict | list):
        return 0, 1
    if id(item) not in known:
        parts = [_extent(part, known) for part in (item.values() if isinstance(item, dict) else item)]
        known[id(item)] = 1 + max((depth for depth, _ in parts), default=0), 1 + sum(count for _, count in parts)
    return known[id(item)]


def _with_lines(item: Any, path: Path, lines: dict[str, list[int]], start: int) -> Any:
    """TOML's parser keeps no lines, so each key gets the first line with its name from that of its table on."""
    if not isinstance(item, dict):
        return item
    located = {}
    for name, value in item.items():
        found = lines.get(name, [])
        position = bisect.bisect_left(found, start)
        line = found[position] if position < len(found) else start
        key = Text(name)
        key.place = f"{path}, line {line}"
        located[key] = _with_lines(value, path, lines, line)
    return located


def _check_toml_lists(path: Path, text: str) -> None:
    """Nor does it keep spaces, so the lists of a valid file are found again by their brackets."""
    nested: list[tuple[str, dict[int, str]]] = [("", {})]  # each open bracket, with its items by line
    line = 1
    for token in re.findall(rf"""{_TOML_STRING}|#.*|[^][{{}}"'#\n]+|[\s\S]""", text):
        if token in ("[", "{"):
            nested.append((token, {}))
            continue
        if token in ("]", "}"):
            bracket, lines = nested.pop()
            for number, items in lines.items() if bracket == "[" else ():
                _refuse_decimal_commas(path, number, items.strip(" \t,"))
        if token[0] not in "#\n":
            lines = nested[-1][1]
            lines[line] = lines.get(line, "") + ("..." if token[0] in "]}\"'" else token)
        line += token.count("\n")


def _from_toml(path: Path, text: str) -> dict[Text, Any]:
    try:
        mapping = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: is not valid TOML: {error}. Mend that line; Greek keys need quotes.") from None
    _check_toml_lists(path, text)
    lines = defaultdict(list)
    for number, line in enumerate(text.split("\n"), 1):
        for spellings in _TOML_KEY.findall(line):
            lines["".join(spellings)].append(number)
    return _with_lines(mapping, path, lines, 1)


def _from_yaml(path: Path, text: str) -> dict[Text, Any]:
    try:
        documents = [_plain(node, path, {}) for node in YAML(typ="safe", pure=True).compose_all(text)]
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        opening = getattr(error, "context_mark", None)
        if opening and "flow" in (getattr(error, "context", "") or ""):
            mark = opening
        at = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{path}{at}: is not valid YAML ({problem}). Check the indentation and the brackets here and "
            "in the line above, and that a space follows each colon."
        ) from None
    documents = [document for document in documents if document != ""]
    if len(documents) > 1:
        raise InputError(f"{path}: holds several documents separated by '---'. Put each in a file of its own.")
    if not documents or not isinstance(documents[0], dict):
        raise InputError(f"{path}, line 1: holds no settings. Write lines such as 'key: value'.")
    return documents[0]


def read_mapping(path: Path) -> dict[Text, Any]:
    """The mapping that a YAML file holds. JSON is a kind of YAML, and TOML is known by its name or its looks."""
    text = _FENCE.sub("", read_text(path).translate(_PLAIN))
    is_toml = path.suffix.lower() == ".toml" or re.match(
        r"(?:[ \t]*(?:#.*)?\n)*(\[\w+]\s*$|\w+ *=)", text, re.MULTILINE
    )
    is_json = _JSON_COMMENT.sub("", text).lstrip().startswith("{")  # in which indentation means nothing
    try:
        mapping = (
            _from_toml(path, text)
            if is_toml
            else _from_yaml(
                path, _JSON_COMMENT.sub("", text.replace("\t", " ")) if is_json else _without_tabs(path, text)
            )
        )
        depth, items = _extent(mapping, {})
    except RecursionError:
        raise InputError(
            f"{path}: is nested without end, and the limit is {DEEPEST} levels. Check its anchors."
        ) from None
    if depth > DEEPEST:
        raise InputError(f"{path}: is nested {depth} levels deep, and the limit is {DEEPEST}. Check its brackets.")
    if items > MOST_ITEMS:
        raise InputError(f"{path}: its aliases expand to {items:,} items, and the limit is {MOST_ITEMS:,}. Use ranges.")
    return mapping
