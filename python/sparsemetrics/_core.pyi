"""The Rust core. Records are read by attribute; `rust/bindings` gives their fields."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Codes: TypeAlias = NDArray[np.uint32]
_Sparse: TypeAlias = tuple[int, NDArray[np.uintp], _Codes, _Floats]
_Storage: TypeAlias = _Floats | NDArray[np.float32] | _Sparse | list[_Floats]
_Within: TypeAlias = tuple[_Floats, bool, FixedEffects | None]
_Data: TypeAlias = tuple[_Storage, _Floats, _Floats, FixedEffects | None]
_Clusters: TypeAlias = tuple[_Codes, int] | None
_Fits: TypeAlias = tuple[Any, ...]
_Moments: TypeAlias = tuple[float, _Floats, _Floats]
_Model: TypeAlias = tuple[list[int], float, int]
_Ranked: TypeAlias = tuple[list[_Model], bool, float, bool]
_BySize: TypeAlias = tuple[list[_Ranked], _Model | None]

MAX_MATRIX_BYTES: float
MAX_SUBSET_COLUMNS: int
MAX_SUBSET_SIZE: int
VERSION: str

class NonFinite(ValueError): ...
class Separated(ValueError): ...

@final
class FixedEffects:
    def __new__(cls, codes: Sequence[_Codes]) -> FixedEffects: ...
    def rank(self) -> int: ...

def combine(x: _Storage, coef: _Floats, threads: int) -> _Floats: ...
def gather(x: _Storage, columns: list[int], threads: int) -> _Floats: ...
def nonfinite(x: _Storage, threads: int) -> list[int]: ...
def whiten(x: _Storage, within: _Within, threads: int) -> tuple[_Floats, _Floats, _Floats]: ...
def effect_coefficients(
    x: _Sparse, within: _Within, threads: int
) -> tuple[_Floats, _Codes, NDArray[np.uintp]]: ...
def orthonormalize(
    x: _Storage, within: _Within, threads: int
) -> tuple[_Floats, _Floats, list[int]]: ...
def factor_gram(gram: _Floats, threshold: _Floats, threads: int) -> tuple[_Floats, list[int]]: ...
def product(a: _Floats, b: _Floats, threads: int) -> _Floats: ...
def meat(x: _Floats, u: _Floats, clusters: _Clusters, threads: int) -> _Floats: ...
def score_moments(
    data: _Data,
    b: _Floats,
    intercept: bool,
    controls: _Floats | None,
    clusters: _Clusters,
    threads: int,
) -> _Floats: ...
def path(
    data: _Data, objective: object, lambdas: object, max_size: int | None, refit: bool, threads: int
) -> _Fits: ...
def spend(data: _Data, objective: object, budget: float, threads: int) -> _Fits: ...
def cross_validate(
    data: _Data, objective: object, lambdas: object, folds: object, threads: int
) -> tuple[_Fits, _Floats]: ...
def leave_one_out(
    data: _Data, objective: object, lambdas: object, leverage: _Floats, threads: int
) -> tuple[_Fits, _Floats, _Floats]: ...
def plugin(
    data: _Data,
    more: Sequence[_Floats],
    controls: _Floats | None,
    objective: object,
    rule: object,
    threads: int,
) -> list[tuple[_Fits, int, bool]]: ...
def half_samples(
    data: _Data,
    objective: object,
    plan: object,
    watch: Callable[[float], None] | None,
    threads: int,
) -> tuple[NDArray[np.intp], NDArray[np.intp], _Floats]: ...
def best_subsets(search: object, top: int) -> _BySize: ...
def stepwise(search: object, forward: bool) -> _BySize: ...
def best_model(
    search: object,
    slope: Sequence[float],
    offset: Sequence[float],
    pricing: tuple[Sequence[float], float, float] | None,
) -> _Ranked: ...
def moments(
    x: _Storage, y: _Floats, weights: _Floats, folds: tuple[_Codes, int], threads: int
) -> list[_Moments | None]: ...
def merge_moments(a: _Moments, b: _Moments) -> _Moments: ...
