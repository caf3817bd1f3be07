"""Checks of options, and the wording that all errors and warnings share."""

from __future__ import annotations

import functools
import math
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from .. import _core

P = ParamSpec("P")
R = TypeVar("R")

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_QUIET = ContextVar("quiet", default=False)


class SparsemetricsWarning(UserWarning):
    """The call worked, but the result needs care."""


class Worker(NamedTuple):
    """What a simulation asks of the fits inside it."""

    #: What `threads=None` means, so that workers share the cores.
    threads: int
    #: Where warnings go, since catching them is not safe among threads.
    warnings: list[str]


WORKER: ContextVar[Worker | None] = ContextVar("worker", default=None)


def warn(message: str) -> str:
    """Warn at the line of the user's call, and return the message for the result's notes."""
    if _QUIET.get():
        return message
    if (worker := WORKER.get()) is not None:
        worker.warnings.append(message)
        return message
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SparsemetricsWarning, stacklevel=level)
    return message


@contextmanager
def quiet() -> Iterator[None]:
    """Keep warnings to the notes. Unlike a warnings filter, it leaves other threads alone."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def listing(items: Iterable[Any], most: int = 8, text: Callable[[Any], str] = str) -> str:
    """The `text` of the first few items, and a count of the rest."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(text, items[:most])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, if any is near."""
    import difflib

    folded = {name.casefold().strip(): name for name in known}
    near = difflib.get_close_matches(str(word).casefold().strip(), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def unknown_column(name: str, columns: Collection[str]) -> ValueError:
    """Where no name is near, the names that are there show a misread header or separator."""
    hint = suggestion(name, columns) or f" They have {listing(map(repr, columns), 5) or 'none'}."
    if len(columns) == 1 and any(mark in str(*columns) for mark in ";,\t|"):
        hint += " Was the file read with the wrong separator?"
    return ValueError(f"The data have no column {name!r}.{hint}")


def choice(name: str, value: object, options: Collection[str]) -> str:
    """The option that `value` names, in any case."""
    for option in options:
        if isinstance(value, str) and value.casefold() == option.casefold():
            return option
    known = ", ".join(map(repr, options))
    raise ValueError(f"{name} must be one of {known}, not {value!r}.{suggestion(value, options)}")


def number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, strict: bool = False
) -> float:
    """A finite number between `low` and `high`, which it may equal unless `strict`."""
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    result = float(value)
    if not math.isfinite(result) or not (low < result < high if strict else low <= result <= high):
        above = f"above {low:g}" if strict else f"at least {low:g}"
        below = "finite" if high == math.inf else f"{'below' if strict else 'at most'} {high:g}"
        raise ValueError(f"{name} must be {above} and {below}, not {value!r}.")
    return result


def integer(name: str, value: Any, low: int = 0, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not low <= value <= high:
        bound = f"at least {low:,}" if value < low else f"at most {high:,}"
        raise ValueError(f"{name} must be {bound}, not {value!r}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def thread_count(threads: int | None) -> int:
    """The count for the core, in which zero means every core."""
    if threads is not None:
        return integer("threads", threads, 1, 1024)
    return 0 if (worker := WORKER.get()) is None else worker.threads


def check_size(what: str, rows: int, cols: int, remedy: str) -> None:
    """Refuse a dense matrix that is past the limit, before it is allocated."""
    size = 8.0 * rows * cols
    if size > _core.MAX_MATRIX_BYTES:
        raise ValueError(
            f"{what} ({rows:,} by {cols:,}) would take {size / 1e9:,.1f} GB, past the limit of "
            f"{_core.MAX_MATRIX_BYTES / 1e9:.0f} GB; {remedy}."
        )


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Answer a misspelt keyword with the nearest one."""
    code = function.__code__
    known = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        if not known.issuperset(kwargs):
            word = min(kwargs.keys() - known)
            name = function.__qualname__.removesuffix(".__init__")
            raise TypeError(f"{name}() has no option {word!r}.{suggestion(word, known)}")
        return function(*args, **kwargs)

    return checked
