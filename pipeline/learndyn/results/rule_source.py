"""What the attribute `rule_source` says about one rule. The text is parsed, never run."""

import ast
import contextlib
import math


def _statements(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except SyntaxError:
        return []


def _bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    return [ast.unparse(target) for target in getattr(statement, "targets", ())]


def definition(source: str, rule: str) -> frozenset[str] | None:
    """The statements that a rule's value depends on, without comments and layout. None if it is not defined there.

    Helpers and constants stand just before the function that uses them, so the latest binding of a name counts.
    """
    known: dict[str, frozenset[str]] = {}
    for statement in _statements(source):
        if isinstance(statement, ast.FunctionDef) and ast.get_docstring(statement) and len(statement.body) > 1:
            del statement.body[0]
        nodes = list(ast.walk(statement))
        used = {ast.unparse(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}
        used -= {node.arg for node in nodes if isinstance(node, ast.arg)} | set(_bound(statement))
        closure = frozenset({ast.unparse(statement)}).union(*(known[name] for name in used & known.keys()))
        known |= dict.fromkeys(_bound(statement), closure)
    return known.get(rule)


def keyword_defaults(source: str, rule: str) -> dict[str, float]:
    """A rule's keywords with their defaults. NaN stands for a default that is not written as a number."""
    defaults = {}
    for statement in _statements(source):
        if isinstance(statement, ast.FunctionDef) and statement.name == rule:
            arguments = statement.args
            pairs = [
                *zip(reversed(arguments.args), reversed(arguments.defaults), strict=False),
                *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
            ]
            for argument, default in pairs:
                if default is not None and argument.arg not in ("norm", "time", "error"):
                    defaults[argument.arg] = math.nan
                    with contextlib.suppress(ValueError, TypeError):
                        defaults[argument.arg] = float(ast.literal_eval(default))
    return defaults
