"""Load the rules, teachers, schedules and activations of a user's Python file."""

import ast
import importlib.util
import io
import linecache
import os
import sys
import traceback
import types
from contextlib import suppress
from pathlib import Path

from learndyn.config.files import LARGEST_FILE, read_text
from learndyn.config.functions import KINDS
from learndyn.exceptions import RuleError
from learndyn.functions.definition import Decorated
from learndyn.model.builtin_rules import RULE_FUNCTIONS


def _take_neighbours(folder: Path) -> dict[str, types.ModuleType]:
    """Remove from Python's memory the modules that it imported from a folder."""
    taken = {}
    for name, module in list(sys.modules.items()):
        top, file = f"{folder}{os.sep}{name.partition('.')[0]}", str(getattr(module, "__dict__", {}).get("__file__"))
        if (file == f"{top}.py" or file.startswith(top + os.sep)) and name.partition(".")[0] != "learndyn":
            taken[name] = sys.modules.pop(name)
    return taken


def _source(path: Path) -> str:
    """The text as Python reads it. What Python cannot read, such as UTF-16, is read as a config would be."""
    with suppress(OSError, SyntaxError, ValueError, LookupError):
        if path.is_file() and path.stat().st_size <= LARGEST_FILE:
            text = importlib.util.decode_source(path.read_bytes())
            ast.parse(text)
            return text
    return read_text(path)


def _execute(path: Path, text: str) -> types.ModuleType:
    """Run the file with its folder importable. Its neighbours are read afresh, so that edits are seen."""
    module = types.ModuleType("learndyn_user_rules")
    module.__file__ = str(path)
    # In any encoding. str.splitlines would also split at a form feed, which Python does not count as a line.
    linecache.cache[str(path)] = len(text), None, io.StringIO(text).readlines(), str(path)
    hidden, bytecode = _take_neighbours(path.parent), sys.dont_write_bytecode
    sys.path.insert(0, str(path.parent))
    sys.dont_write_bytecode = True  # bytecode hides an edit made within the same second
    try:
        exec(compile(text, str(path), "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = bytecode
        sys.path.remove(str(path.parent))
        _take_neighbours(path.parent)
        sys.modules.update(hidden)
    return module


def load_functions(path: Path) -> dict[str, Decorated]:
    """The functions marked with @rule, @teacher, @schedule or @activation in a file, by name."""
    if path.suffix.lower() in (".yaml", ".yml", ".toml", ".json"):
        raise RuleError(f"{path.name} is a config. Name the Python file that holds the rules.")
    text = _source(path)
    path = path.resolve()
    try:
        module = _execute(path, text)
    except RuleError:
        raise
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise RuleError(f"{path.name}, line {line}: {type(error).__name__}: {cause}. Mend that line.") from None
    functions, builtins = {}, {kind.noun: kind.builtins for kind in KINDS.values()}
    for name, value in vars(module).items():
        if isinstance(value, Decorated) and value is not RULE_FUNCTIONS.get(value.name):
            if name in builtins[noun := value.signature.kind]:
                line = value.py_func.__code__.co_firstlineno
                raise RuleError(f"{path.name}, line {line}: '{name}' is the name of a built-in {noun}. Rename yours.")
            functions[name] = value
    if not functions:
        raise RuleError(
            f"{path.name} defines no rule, teacher, schedule or activation. Put @rule, @teacher, @schedule or "
            "@activation (from learndyn) above each."
        )
    return functions
