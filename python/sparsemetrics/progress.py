"""Progress bars, which show only on long work and only to someone who is watching."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .data.checks import WORKER

#: Work that ends within this many seconds never shows a bar.
PATIENCE = 2.0


def watched() -> bool:
    """Whether output goes to a terminal or a notebook. A simulation has a single bar."""
    if WORKER.get() is not None:
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share of the work that is done."""
    start = time.monotonic()
    bars: list[Any] = []

    def show(share: float) -> None:
        if not bars and time.monotonic() - start > PATIENCE and watched():
            from tqdm.auto import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            bars.append(tqdm(desc=label, total=1.0, bar_format=layout, leave=False))
        for bar in bars:
            bar.update(share - bar.n)

    try:
        yield show
    finally:
        for bar in bars:
            bar.close()
