"""What every result shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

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

    def _repr_html_(self) -> str:
        return self.summary().html
