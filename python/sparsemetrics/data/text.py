"""Tells a factor from numbers, dates or identifiers that are held as text."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from typing import Any

from .factor import Factor

_NUMBER = re.compile(r"[-+\u2212(<>$€£¥\s]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%)$€£¥\s]*")
_DATE = re.compile(r"\d{1,4}([-/.])(\d{1,2}|[A-Za-z]{3})\1\d{1,4}([T ].*)?|\d\d[a-z]{3}\d{4}")
#: Text with more levels than this is taken for an identifier, unless the formula names it.
_MOST_LEVELS = 200


def check_categories(factor: Factor, *, declared: bool, named: bool) -> None:
    """Refuse to make dummies of what are really numbers, dates or identifiers."""
    name, levels = factor.name, factor.levels
    as_factor = (
        f"write C({name if name.isidentifier() else f'`{name}`'}) in a formula to get dummies"
    )
    if not declared:
        dates = (datetime.date, datetime.time, datetime.timedelta)
        dated = [x for x in levels if isinstance(x, dates) or _DATE.fullmatch(str(x))]
        if 2 * len(dated) > len(levels):
            raise ValueError(
                f"Column {name!r} holds dates or times, such as {str(dated[0])!r}. "
                f"Leave it out, convert it to a number, or {as_factor}."
            )
        numeric = [x for x in levels if _NUMBER.fullmatch(str(x))]
        if numeric and 2 * len(numeric) >= len(levels):
            example = offender(levels)
            raise ValueError(
                f"Column {name!r} holds numbers as text, such as {example!r}. Convert it to "
                f"numbers, with missing values as NaN, or {as_factor}."
            )
    many = len(levels) > _MOST_LEVELS or len(levels) > max(10, len(factor.codes) / 2)
    if many and not named:
        raise ValueError(
            f"Column {name!r} has {len(levels):,} different values, such as {levels[0]!r}, and "
            f"looks like an identifier. Leave it out, or {as_factor}."
        )


def offender(levels: Sequence[Any]) -> str:
    """The level that best shows why these are not numbers."""
    return str(next((x for x in levels if not _parses(x)), levels[0] if levels else None))


def _parses(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True
