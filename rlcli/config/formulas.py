"""Values written as `= 0.5 * limit`: arithmetic on a few names, and nothing else."""

import ast
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import simpleeval

from rlcli.errors import InputError

_FUNCTIONS = {"min": min, "max": max, "round": round, "sqrt": math.sqrt, "log": math.log}
_ALLOWED = (ast.Expr, ast.Constant, ast.Name, ast.Call, ast.IfExp)
_ALLOWED += (ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare, ast.List)  # type: ignore[assignment]
_parse = lru_cache(maxsize=512)(simpleeval.SimpleEval.parse)


def is_formula(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("=")


def calculate(key: str, formula: str, names: Mapping[str, Any]) -> Any:
    evaluator = simpleeval.SimpleEval(functions=_FUNCTIONS, names=names)
    evaluator.nodes[ast.List] = lambda node: list(map(evaluator._eval, node.elts))
    evaluator.nodes = {node: evaluator.nodes[node] for node in _ALLOWED}
    # Powers of whole numbers can be made to take minutes, and the file may be a stranger's.
    evaluator.operators[ast.Pow] = math.pow
    try:
        return evaluator.eval(formula, previously_parsed=_parse(formula[1:]))
    except simpleeval.NameNotDefined as error:
        raise InputError(
            f"The formula for {key} uses {error.name}, but can use only {', '.join(names)}."
        ) from None
    except (simpleeval.InvalidExpression, SyntaxError, ArithmeticError, TypeError, ValueError) as e:
        raise InputError(f"Cannot work out {key} {formula}: {e}") from None
