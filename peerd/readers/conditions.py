"""Parses a mesh's --where into a `Condition`. DuckDB gives the syntax tree, and runs none of it."""

import json
from decimal import Decimal
from typing import Any

from peerd.errors import InputError
from peerd.mining.comparing import time_of
from peerd.mining.filters import Condition, Literal, check_depth
from peerd.readers.table import sql
from peerd.wording import shown

Node = dict[str, Any]

_ADVICE = (
    "On a mesh, --where compares kept columns with values, using =, <>, <, <=, >, >=, IN (...), BETWEEN, IS NULL, "
    """AND, OR and NOT. Write text as 'text', and a column as "Its Name"."""
)
# Each comparison, and what it becomes when its sides change places.
_COMPARISONS = {
    "COMPARE_EQUAL": ("=", "="),
    "COMPARE_NOTEQUAL": ("<>", "<>"),
    "COMPARE_LESSTHAN": ("<", ">"),
    "COMPARE_LESSTHANOREQUALTO": ("<=", ">="),
    "COMPARE_GREATERTHAN": (">", "<"),
    "COMPARE_GREATERTHANOREQUALTO": (">=", "<="),
}
_CONNECTIVES = {"CONJUNCTION_AND": "and", "CONJUNCTION_OR": "or", "OPERATOR_NOT": "not"}
_NEGATIONS = {"COMPARE_NOT_IN": "COMPARE_IN", "OPERATOR_IS_NOT_NULL": "OPERATOR_IS_NULL"}


def parse_condition(text: str) -> Condition:
    if not isinstance(text, str) or not text.replace("\n", " ").replace("\t", " ").replace("\r", " ").isprintable():
        raise _refusal("is not printable text")
    with sql.connect() as connection:
        statements, (bare,) = _statements(connection, text), _statements(connection, "true")
    clauses = [statement["node"].pop("where_clause", None) for statement in (bare, *statements)]
    if statements != [bare]:
        raise _refusal("holds more than a condition")
    condition = _condition(clauses[1], 1)
    condition.check()
    return condition


def _statements(connection: Any, condition: str) -> list[Node]:
    ((tree,),) = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT 1 WHERE {condition}"]).fetchall()
    try:
        parsed = json.loads(tree)
    except RecursionError:
        raise _refusal("is nested too deeply") from None
    if parsed["error"]:
        raise _refusal(f"is not a condition: {parsed['error_message'].splitlines()[0].rstrip('.!')}")
    return list(parsed["statements"])


def _refusal(cause: str) -> InputError:
    return InputError(f"--where {cause}.\n{_ADVICE}")


def _condition(node: Node, depth: int) -> Condition:
    check_depth(depth)
    kind, children = node["type"], node.get("children", [])
    if kind in _CONNECTIVES:
        return Condition(_CONNECTIVES[kind], operands=[_condition(child, depth + 1) for child in children])
    if kind in _NEGATIONS:
        return Condition("not", operands=[_condition(node | {"type": _NEGATIONS[kind]}, depth + 1)])
    if kind in _COMPARISONS:
        swapped = node["right"]["type"] == "COLUMN_REF" and node["left"]["type"] != "COLUMN_REF"
        column, value = (node["right"], node["left"]) if swapped else (node["left"], node["right"])
        return Condition(_COMPARISONS[kind][swapped], _column(column), [_literal(value)])
    match kind:
        case "COMPARE_IN":
            return Condition("in", _column(children[0]), list(map(_literal, children[1:])))
        case "COMPARE_BETWEEN":
            return Condition("between", _column(node["input"]), [_literal(node["lower"]), _literal(node["upper"])])
        case "OPERATOR_IS_NULL":
            return Condition("is null", _column(children[0]))
    return Condition("=", _column(node), [Literal("true")])


def _column(node: Node) -> str:
    if node["type"] != "COLUMN_REF" or len(node["column_names"]) > 1:
        raise _unsupported(node)
    return str(node["column_names"][0])


def _literal(node: Node) -> Literal:
    if node["type"] == "VALUE_CONSTANT":
        return _constant(node)
    if node["type"] == "OPERATOR_CAST":
        text = _literal(node["child"]).text
        kind = (node["type_expr"]["type_name"] if "type_expr" in node else node["cast_type"]["id"]).upper()
        if kind == "BOOLEAN" and text in ("t", "f"):
            return Literal("true" if text == "t" else "false")
        if time_of(text) and (kind == "TIMESTAMP" or (kind == "DATE" and ":" not in text)):
            return Literal(text)
    if node["type"] == "COLUMN_REF":
        raise _refusal(f"has the column {shown(node['column_names'][-1])} in place of a value")
    raise _unsupported(node)


def _constant(node: Node) -> Literal:
    """DuckDB 2 keeps a constant's text, and DuckDB 1 its typed value."""
    if "literal" in node:
        kind, value = node["literal"]["kind"], node["literal"]["text"]
    else:
        kind, value = node["value"]["type"]["id"], node["value"].get("value")
        if isinstance(value, dict):
            value = (value["upper"] << 64) + value["lower"]
        if kind == "DECIMAL":
            value = format(Decimal(f"{value}e-{node['value']['type']['type_info']['scale']}"), "f")
    if "NULL" in kind:
        raise _refusal("compares with NULL, which is never true. Use IS NULL or IS NOT NULL")
    return Literal(str(value), kind not in ("STRING", "VARCHAR", "BOOLEAN"))


def _unsupported(node: Node) -> InputError:
    name = node.get("function_name", "")
    what = {
        "FUNCTION": "LIKE" if "~~" in name else shown(name),
        "SUBQUERY": "a subquery",
        "CAST": "a cast",
        "CONSTANT": "a value in place of a column",
    }.get(node["class"], "an expression")
    return _refusal(f"has {what}, which other sites do not run")
