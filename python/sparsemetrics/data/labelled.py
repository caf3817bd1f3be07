"""Results as pandas objects. Pandas loads here, when a result is first read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .block import Floats

if TYPE_CHECKING:
    import pandas as pd

#: Making an index of text takes a tenth of the time of a small fit, so short ones are kept.
_SHORT = 500


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> pd.Index[str]:
    import pandas as pd

    return pd.Index(names)


def series(values: Floats, names: Sequence[str], name: str) -> pd.Series[float]:
    """A copy of `values` by name."""
    import pandas as pd

    index = _index(tuple(names)).view() if len(names) <= _SHORT else list(names)
    return pd.Series(np.array(values, dtype=np.float64), index, name=name, copy=False)


def table(
    columns: dict[str, Any], index: Sequence[Any] | None = None, label: str = "term"
) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns, index=None if index is None else pd.Index(list(index), name=label))
