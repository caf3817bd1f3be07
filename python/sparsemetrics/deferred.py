"""Parts of a result that are costly and seldom read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class Deferred(Generic[T]):
    """Computed on first use, or when pickled, so that no pickle holds data.

    The function must hold its own copy of what it reads: the user may reuse their arrays.
    """

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute: Callable[[], T] | None = compute
        self._value: T | None = None
        self._error: str | None = None

    def get(self) -> T:
        self._settle()
        if self._error is not None:
            raise ValueError(self._error)
        return cast(T, self._value)

    def _settle(self) -> None:
        if (compute := self._compute) is not None:
            try:
                self._value = compute()
            except ValueError as error:
                self._error = str(error)
            self._compute = None

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return self.__dict__
