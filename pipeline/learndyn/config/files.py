"""Read a config file as people type and save it, keeping each value as text with its line.

Nothing is typed here. Only the reader of a key knows whether `1e3` or `no` is a number, a name or a mistake.
"""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from learndyn.model.exceptions import InputError

LARGEST_FILE = 2**20
DEEPEST = 16
MOST_ITEMS = 10**6  # with every alias written out

# What word processors and web pages put in place of plain characters.
_PLAIN = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u3000": " ", "\u200b": None, "\ufeff": None, "\x1a": None}
)
_CURLY_QUOTED = re.compile("[“„‘](.*)[”“’]")
_FLAT_LIST = re.compile(r"\[[^][{}]*]")
_JOINED_INTEGERS = re.compile(r"(?<![\w.])\d+,(\d+)(?![\d.])")


class Text(str):
    """A key or a scalar, and where it stands."""

    place = ""


def where(item: object) -> str:
    """The start of a message about a key or value: its file and line, if it came from a file."""
    return f"{item.place}: " if isinstance(item, Text) else ""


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
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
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


def _plain(node: Any, path: Path, seen: dict[int, Any]) -> Any:
    """Nodes as dicts, lists and Text. An anchor's value is shared, so nested anchors cannot blow up."""
    if isinstance(node, ScalarNode):
        curly = _CURLY_QUOTED.fullmatch(node.value)
        text = Text(curly[1] if curly else node.value.strip())
        text.place = f"{path}, line {node.start_mark.line + 1}"
        return text
    if id(node) not in seen:
        is_mapping = isinstance(node, MappingNode)
        seen[id(node)] = _mapping(node, path, seen) if is_mapping else [_plain(n, path, seen) for n in node.value]
    return seen[id(node)]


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


def _refuse_decimal_commas(path: Path, text: str) -> None:
    """[1,2,5] is a list. In [0,5, 1] only some commas have a space, and in [0,05] no integer starts with 0."""
    for number, line in enumerate(text.split("\n"), 1):
        for listed in _FLAT_LIST.findall(line.partition("#")[0]):
            if any(", " in listed or re.match(r"0\d", digits) for digits in _JOINED_INTEGERS.findall(listed)):
                raise InputError(
                    f"{path}, line {number}: {listed} may hold decimal commas. "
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


def _with_lines(item: Any, path: Path, lines: list[str]) -> Any:
    """TOML's parser keeps no lines, so each key gets the first line that it begins."""
    if not isinstance(item, dict):
        return item
    located = {}
    for name, value in item.items():
        begins = re.compile(rf"(^|[\[.{{,])\s*['\"]?{re.escape(name)}['\"]?\s*[=\].]")
        key = Text(name)
        key.place = f"{path}, line {next((n for n, line in enumerate(lines, 1) if begins.search(line)), 1)}"
        located[key] = _with_lines(value, path, lines)
    return located


def _from_toml(path: Path, text: str) -> dict[Text, Any]:
    try:
        return _with_lines(tomllib.loads(text), path, text.split("\n"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: is not valid TOML: {error}. Mend that line; Greek keys need quotes.") from None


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
    text = read_text(path).translate(_PLAIN)
    _refuse_decimal_commas(path, text)
    is_toml = path.suffix.lower() == ".toml" or re.match(
        r"(?:[ \t]*(?:#.*)?\n)*(\[\w+]\s*$|\w+ *=)", text, re.MULTILINE
    )
    is_json = text.lstrip().startswith("{")  # in which indentation means nothing
    try:
        mapping = (
            _from_toml(path, text)
            if is_toml
            else _from_yaml(path, text.replace("\t", " ") if is_json else _without_tabs(path, text))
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
