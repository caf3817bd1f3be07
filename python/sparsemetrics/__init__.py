"""Exact, fast variable selection, and inference after it."""

import lazy_loader

from ._core import VERSION as __version__  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
