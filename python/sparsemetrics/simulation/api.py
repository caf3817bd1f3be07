"""Runs the replications of a study through joblib."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.block import as_list
from ..data.checks import integer, listing, number, public, suggestion, thread_count, warn
from ..progress import progress
from .study import Rows, Study, as_truth, join, succeeded, take

if TYPE_CHECKING:
    from os import PathLike

    from .checkpoint import Checkpoint
    from .result import Simulation

#: A batch of this many seconds hides the cost of sending it, and is little to lose.
_BATCH_SECONDS = 0.25
#: A resumed run checks one stored replication in twenty, up to this many.
_MOST_CHECKS = 8


@public
def simulate(
    draw: Callable[[np.random.Generator], Any],
    estimators: Mapping[str, Callable[[Any], Any]] | Callable[[Any], Any],
    reps: int = 1000,
    seed: int = 0,
    *,
    truth: Any = None,
    terms: Any = None,
    level: float = 0.95,
    checkpoint: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    threads: int | None = None,
) -> Simulation:
    """Apply every estimator to `reps` samples, for a row by replication, estimator and term.

    draw: takes a NumPy generator, which is each replication's own, and returns the data. A `Draw`
        also carries the truth, the columns that matter and rows to predict.
    estimators: by name, functions of the data. Each returns a result of this package, a number,
        a pair (estimate, se), or a mapping from terms to those. An exception becomes a row.
    truth: a mapping from terms to true values, a vector for x0, x1, ..., a number for a lone term,
        or a function of the data that returns one of those.
    terms: the names of the terms to keep. The default is all.
    level: of the confidence intervals.
    checkpoint: a folder in which finished replications are kept, and from which a run resumes.
    n_jobs: how many workers. The default is that of `joblib.parallel_config`, or one for each core.
    threads: how many cores the workers share. The default is every core.
    """
    from .result import Simulation

    if not callable(draw):
        raise TypeError(f"draw must be a function of a random generator, not {draw!r}.")
    reps = integer("reps", reps, 1)
    jobs, threads_each = _share_cores(n_jobs, thread_count(threads))
    study = Study(
        draw,
        _named(estimators),
        integer("seed", seed),
        truth if callable(truth) else as_truth(truth),
        None if terms is None else frozenset(map(str, as_list(terms))),
        number("level", level, 0, 1, strict=True),
        threads_each,
    )
    parts, store, pending = [], None, np.arange(reps, dtype=np.int64)
    with ExitStack() as stack:
        show = stack.enter_context(progress("Replications"))
        if checkpoint is not None:
            from .checkpoint import Checkpoint

            store = Checkpoint(checkpoint, study)
            stack.callback(store.flush)
            if stored := store.load():
                rows = join(stored)
                _confirm(store, rows, study, jobs)
                parts.append(take(rows, rows["replication"] < reps))
                pending = np.setdiff1d(pending, rows["replication"])
        done = reps - len(pending)
        for rows in _run(study, pending, jobs):
            parts.append(rows)
            if store is not None:
                store.add(rows)
            done += len(np.unique(rows["replication"]))
            show(done / reps)
    if done != reps:
        raise RuntimeError(f"The joblib backend returned {done:,} of {reps:,} replications.")
    result = Simulation(join(parts), copy=False)
    _warn(result, study)
    return result


def _named(estimators: Any) -> dict[str, Callable[[Any], Any]]:
    if callable(estimators):
        name = getattr(estimators, "__name__", "")
        return {name if name.isidentifier() else "estimator": estimators}
    if not isinstance(estimators, Mapping) or not estimators:
        raise TypeError('estimators must map names to functions, such as {"pds": estimate}.')
    for name, estimator in estimators.items():
        if not isinstance(name, str) or not callable(estimator):
            raise TypeError(
                f"estimators must map names, as text, to functions of the data, but {name!r} "
                f"maps to {estimator!r}."
            )
    return dict(estimators)


def _share_cores(n_jobs: int | None, cores: int) -> tuple[int, int]:
    """How many workers there are, and how many threads a fit in each may use."""
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    if n_jobs is None:
        n_jobs = configured or cores or -1
    elif integer("n_jobs", n_jobs, -1024) == 0:
        raise ValueError("n_jobs must be a number of workers, or -1 for one on each core, not 0.")
    jobs = joblib.effective_n_jobs(n_jobs)
    # A Dask cluster has a slot for each of its cores, and this machine's count says nothing of it.
    if hasattr(backend, "client"):
        return max(jobs, 1), 1
    return jobs, max((cores or joblib.cpu_count()) // jobs, 1)


def _run(study: Study, pending: NDArray[np.int64], jobs: int) -> Iterator[Rows]:
    """Batches of replications as they finish. Their size follows the time that they take."""
    import joblib

    size = 1

    def batches() -> Iterator[Any]:
        rest = pending
        while len(rest):
            # The last batches shrink, so that the workers finish together.
            batch, rest = np.split(rest, [max(min(size, len(rest) // (2 * jobs)), 1)])
            # Dask would scatter an argument, and scattered data die with the worker that has them.
            yield joblib.delayed(partial(study.run, batch))()

    if len(pending):
        parallel = joblib.Parallel(jobs, batch_size=1, return_as="generator_unordered")
        for rows, seconds in parallel(batches()):
            size = max(min(4 * size, int(_BATCH_SECONDS / max(seconds, 1e-6))), 1)
            yield rows


def _confirm(store: Checkpoint, stored: Rows, study: Study, jobs: int) -> None:
    """Repeats a few stored replications, among which every estimator succeeds if it ever did."""
    replications, sound = stored["replication"], succeeded(stored)
    usable = np.unique(replications[sound])
    if not len(usable):
        return
    step = max(20, -(-len(usable) // _MOST_CHECKS))
    firsts = [replications[sound & (stored["estimator"] == name)][:1] for name in study.estimators]
    picks = np.unique(np.concatenate([usable[::step], *firsts]))
    store.confirm(take(stored, np.isin(replications, picks)), join(list(_run(study, picks, jobs))))


def _warn(result: Simulation, study: Study) -> None:
    for note in result.failures():
        warn(note)
    if result["error"].notna().all():
        return
    found = result["term"].dropna().unique().tolist()
    given = study.truth if isinstance(study.truth, Mapping) and study.terms is None else ()
    for argument, names in (("terms", study.terms or ()), ("truth", given)):
        if unknown := sorted(map(str, set(names) - set(found))):
            warn(
                f"{argument} names {listing(map(repr, unknown))}, which no estimator returned."
                + suggestion(unknown[0], found)
            )
