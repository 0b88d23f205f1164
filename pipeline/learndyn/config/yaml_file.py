"""Read YAML as people type and save it, keeping each value as text with its line.

Nothing is typed here. Only the reader of a key knows whether `1e3` or `no` is a number, a name or a mistake.
"""

import codecs
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from learndyn.model.exceptions import InputError

LARGEST_FILE = 2**20

# What word processors and web pages put in place of plain characters.
_PLAIN = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u3000": " ", "\u200b": None, "\ufeff": None, "\x1a": None}
)
_CURLY_QUOTED = re.compile("[“„‘](.*)[”“’]")
_MIXED_COMMAS = re.compile(r"\[(?=[^]]*\d,\d)(?=[^]]*\d, )[-\d, ]*]")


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
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path}: is larger than {LARGEST_FILE} bytes. Write long lists as ranges.")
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
        if key in own:
            raise InputError(f"{where(key)}{key}: is given twice. Keep one, with a list if you want several values.")
        parents = value if isinstance(value, list) else [value]
        if key == "<<" and all(isinstance(parent, dict) for parent in parents):
            for parent in reversed(parents):
                merged.update(parent)
        else:
            own[key] = value
    return merged | own


def read_yaml(path: Path) -> dict[Text, Any]:
    """The mapping that a file holds."""
    text = _without_tabs(path, read_text(path).translate(_PLAIN))
    for number, line in enumerate(text.split("\n"), 1):
        if found := _MIXED_COMMAS.search(line.partition("#")[0]):
            raise InputError(
                f"{path}, line {number}: {found[0]} may hold decimal commas. "
                "Write decimals with a point, and put a space after every comma of a list."
            )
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
    except RecursionError:
        raise InputError(f"{path}: is nested without end. Remove the anchor that refers to itself.") from None
    documents = [document for document in documents if document != ""]
    if len(documents) > 1:
        raise InputError(f"{path}: holds several documents separated by '---'. Put each in a file of its own.")
    if not documents or not isinstance(documents[0], dict):
        raise InputError(f"{path}, line 1: holds no settings. Write lines such as 'key: value'.")
    return documents[0]
