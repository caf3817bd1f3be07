"""A folder of Parquet files, each of which holds whole replications and names its run.

A file appears by a rename once it is on disk, so a killed run leaves only complete files.
"""

from __future__ import annotations

import json
import os
import time
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from .study import COLUMNS, Rows, Study, join, succeeded, take

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise ImportError("checkpoint= needs pyarrow: pip install pyarrow.") from error

FORMAT = 1
_KEY = b"sparsemetrics"
_TYPES: dict[type, Any] = {np.int64: pa.int64(), np.float64: pa.float64(), object: pa.string()}
_REMEDY = "Give checkpoint= another path, or delete this one to start again."
#: Finished work waits for a write no longer than this share of the run so far, or these seconds.
_SHARE_AT_RISK, _LONGEST_WAIT = 0.05, 30.0
#: How closely a repeated replication must agree, which allows for another processor's rounding.
_AGREEMENT = 1e-6


class Checkpoint:
    def __init__(self, path: Any, study: Study) -> None:
        if not isinstance(path, (str, os.PathLike)):
            raise TypeError(f"checkpoint must be the path of a folder, not {path!r}.")
        self.folder = Path(path).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"checkpoint must be a folder, but {self.folder} is a file. {_REMEDY}")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._run: dict[str, Any] = {
            "format": FORMAT,
            "seed": study.seed,
            "estimators": list(study.estimators),
            "terms": None if study.terms is None else sorted(study.terms),
            "level": study.level,
        }
        self._schema = pa.schema(
            [(name, _TYPES[kind]) for name, kind in COLUMNS.items()], {_KEY: json.dumps(self._run)}
        )
        self._waiting: list[Rows] = []
        self._start = self._written = time.monotonic()

    def load(self) -> list[Rows]:
        """Every stored replication once, even if two runs wrote to the folder together."""
        parts: list[Rows] = []
        seen: set[int] = set()
        for file in sorted(self.folder.glob("[!.]*.parquet")):
            rows = self._read(file)
            replications = rows["replication"].tolist()
            parts.append(take(rows, np.array([r not in seen for r in replications], dtype=bool)))
            seen.update(replications)
        return parts

    def _read(self, file: Path) -> Rows:
        try:
            with file.open("rb") as handle:
                table = pq.ParquetFile(handle, page_checksum_verification=True).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(
                f"The checkpoint file {file} cannot be read: {error} "
                "Delete it, and its replications will be run again."
            ) from error
        stamp = (table.schema.metadata or {}).get(_KEY)
        if stamp is None:
            raise ValueError(f"{file} is not part of a checkpoint. Give checkpoint= a new folder.")
        run = json.loads(stamp)
        if run.get("format") != FORMAT:
            raise ValueError(
                f"The checkpoint {self.folder} has format {run.get('format')}, but this version of "
                f"sparsemetrics reads format {FORMAT}. {_REMEDY}"
            )
        for name, value in self._run.items():
            if run.get(name) != value:
                raise self._foreign(f"it has {name}={run.get(name)!r}, not {value!r}")
        return {name: table[name].to_numpy() for name in COLUMNS}

    def confirm(self, stored: Rows, again: Rows) -> None:
        """Functions cannot be compared, as they read globals and files, but results can."""
        for name in self._run["estimators"]:
            old = take(stored, (stored["estimator"] == name) & succeeded(stored))
            same = (again["estimator"] == name) & np.isin(again["replication"], old["replication"])
            new = take(again, same)
            if not np.array_equal(old["term"], new["term"]) or not all(
                np.allclose(old[column], new[column], rtol=_AGREEMENT, atol=0, equal_nan=True)
                for column, kind in COLUMNS.items()
                if kind is np.float64
            ):
                raise self._foreign(
                    f"{name!r} no longer gives the stored results, so the draw, the truth or the "
                    "estimator has changed, or uses random numbers that are not from the draw's rng"
                )

    def _foreign(self, reason: str) -> ValueError:
        return ValueError(
            f"The checkpoint {self.folder} is from a different run: {reason}. {_REMEDY}"
        )

    def add(self, rows: Rows) -> None:
        """Writes grow rarer as the run goes on, so that a long one leaves few files."""
        self._waiting.append(rows)
        now = time.monotonic()
        if now - self._written >= min(_SHARE_AT_RISK * (now - self._start), _LONGEST_WAIT):
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        rows, draft = join(self._waiting), self.folder / f".{uuid.uuid4().hex}.tmp"
        with draft.open("wb") as handle:
            pq.write_table(pa.table(rows, self._schema), handle, write_page_checksum=True)
            handle.flush()
            os.fsync(handle.fileno())
        draft.replace(self.folder / f"part-{rows['replication'][0]:012d}.parquet")
        self._waiting, self._written = [], time.monotonic()
