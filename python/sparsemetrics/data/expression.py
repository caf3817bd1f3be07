"""Evaluates a formula's expressions, such as `log(x)` or `poly(age, 2)`, through formulaic."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.stateful_transforms import stateful_eval

from .block import Block
from .factor import Factor
from .frame import Frame
from .text import check_categories


@dataclass(frozen=True)
class Coded:
    """A factor, with the contrasts that `C(...)` asked for."""

    factor: Factor
    contrasts: Any = None


def names_in(text: str) -> tuple[str, ...]:
    """Every name in the expression that is not called as a function."""
    aliases: dict[str, str] = {}
    nodes = list(ast.walk(ast.parse(sanitize_variable_names(text, {}, aliases), mode="eval")))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
    quoted = [
        str(node.args[0].value)
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Q" and node.args
        if isinstance(node.args[0], ast.Constant)
    ]
    return tuple(dict.fromkeys([*(aliases.get(name, name) for name in names), *quoted]))


def is_builtin(name: str) -> bool:
    return name in TRANSFORMS or name in ("int", "float", "bool", "str")


def evaluate(
    text: str, columns: Sequence[str], frame: Frame, state: dict[str, Any]
) -> Block | Coded:
    """`state` holds what transforms such as `center` learn, and is reused for new data."""

    def categorical(values: Any, contrasts: Any = None, *, levels: Any = None) -> Coded:
        factor = Factor.of(text, values)
        if levels is not None:
            factor = Factor(text, factor.recode(list(levels)), list(levels)).take(
                np.arange(len(frame))
            )
        return Coded(factor, contrasts() if isinstance(contrasts, type) else contrasts)

    data = {name: frame.for_expression(name) for name in columns if name in frame}
    names = {**TRANSFORMS, "C": categorical, "Q": data.__getitem__, **data}
    try:
        with np.errstate(all="ignore"):
            value = stateful_eval(text, names, None, state, None)
        return _columns(text, getattr(value, "__wrapped__", value), len(frame))
    except Exception as error:
        for name in data:
            frame.variable(name)
        raise ValueError(f"Cannot evaluate {text!r} in the formula: {error}") from error


def _columns(text: str, value: Any, rows: int) -> Block | Coded:
    if isinstance(value, Coded):
        if (value.factor.codes < 0).any():
            raise ValueError("it has missing values")
        return value
    if isinstance(value, Mapping):
        fields = [key for key in value if not str(key).startswith("__")]
        array, labels = np.column_stack([value[key] for key in fields]), fields
    else:
        array, labels = np.asarray(value), None
    if array.ndim not in (1, 2) or len(array) != rows:
        raise ValueError("it does not give a value for each row")
    if array.dtype.kind in "OSU" and array.ndim == 1:
        factor = Factor.of(text, value)
        check_categories(factor, declared=getattr(value, "dtype", None) == "category", named=True)
        return _columns(text, Coded(replace(factor, name=text)), rows)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"it gives {array.dtype} values, not real numbers")
    array = (array if array.ndim == 2 else array[:, None]).astype(np.float64)
    if labels is None and array.shape[1] == 1:
        return Block(array, [text])
    return Block(array, [f"{text}[{label}]" for label in labels or range(1, array.shape[1] + 1)])
