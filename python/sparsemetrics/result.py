"""What every result shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from .report.column import Column
    from .report.summary import Summary


class Result(ABC):
    #: What was dropped, tied or doubtful, and why.
    notes: list[str]

    @abstractmethod
    def summary(self) -> Summary:
        """One screen of text, which a notebook shows as HTML."""

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """The result as a plain table."""

    @abstractmethod
    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw on `ax`, or on a new figure, and return the axes."""

    def _repr_html_(self) -> str:
        return self.summary().html


class Tabular(Result):
    """A result with one set of coefficients, which maketables reads through these attributes."""

    @abstractmethod
    def _column(self) -> Column: ...

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        return self._column().frame()

    @property
    def __maketables_depvar__(self) -> str:
        return self._column().outcome

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return self._column().fixef_string()

    @property
    def __maketables_var_labels__(self) -> dict[str, str]:
        return self._column().labels()

    @property
    def __maketables_vcov_info__(self) -> dict[str, object]:
        return {"vcov_type": self._column().stat("se_type")}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return list(self._column().stats)

    @property
    def __maketables_stat_labels__(self) -> dict[str, str]:
        from .report.column import STAT_LABELS

        return dict(STAT_LABELS)

    def __maketables_stat__(self, key: str) -> object:
        return self._column().stat(key)
