"""Values written as `= 0.5 * limit`: arithmetic on a few names, and nothing else."""

import ast
import math
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import simpleeval

from rlcli.errors import InputError

_FUNCTIONS = {"min": min, "max": max, "round": round, "sqrt": math.sqrt, "log": math.log}
_ATOMS = (ast.Expr, ast.Constant, ast.Name, ast.List)
_OPERATIONS = (ast.Call, ast.IfExp, ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare)
_parse = lru_cache(maxsize=512)(simpleeval.SimpleEval.parse)


class _PerThread(threading.local):
    """Making an evaluator takes longer than using it, and it holds the names while it works."""

    def __init__(self) -> None:
        self.evaluator = evaluator = simpleeval.SimpleEval(functions=_FUNCTIONS)
        evaluator.nodes[ast.List] = lambda node: [evaluator.eval("", item) for item in node.elts]
        evaluator.nodes = {node: evaluator.nodes[node] for node in (*_ATOMS, *_OPERATIONS)}
        # Powers of whole numbers can be made to take minutes, and the file may be a stranger's.
        evaluator.operators[ast.Pow] = math.pow


_THREAD = _PerThread()


def is_formula(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("=")


def calculate(key: str, formula: str, names: Mapping[str, Any]) -> Any:
    evaluator = _THREAD.evaluator
    evaluator.names = names
    try:
        return evaluator.eval(formula, previously_parsed=_parse(formula[1:]))
    except simpleeval.NameNotDefined as error:
        raise InputError(
            f"The formula for {key} uses {error.name}, but can use only {', '.join(names)}."
        ) from None
    except (RecursionError, MemoryError):  # Python's parser raises either
        raise InputError(f"The formula for {key} is too long.") from None
    except (simpleeval.InvalidExpression, SyntaxError, ArithmeticError, TypeError, ValueError) as e:
        raise InputError(f"Cannot work out {key} {formula}: {e}") from None
