"""The command line that the examples share, and their one way of writing files."""

import argparse
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import sparsemetrics as spm


def parser(description: str | None, data: str | None = None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if data is not None:
        made.add_argument("data", type=existing, help=f"the path of {data}")
    made.add_argument("--out", type=Path, help="a folder for figures and tables (default: none)")
    return made


def existing(path: str) -> Path:
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {path}; --help says where to get it")
    return Path(path)


def panels(rows: int, columns: int, height: float = 4.2) -> list[Axes]:
    """The axes of a new figure, row by row."""
    figure = Figure((6.4 * columns, height * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(rows * columns)]


def save(ax: Axes, folder: Path | None, name: str) -> None:
    """Write the figure that holds `ax`, if there is a folder for it."""
    if folder is not None and isinstance(ax.figure, Figure):
        folder.mkdir(parents=True, exist_ok=True)
        ax.figure.savefig(folder / f"{name}.png", dpi=120)


def table(results: Any, folder: Path | None, name: str, **options: Any) -> None:
    """Print results side by side, and write them as LaTeX if there is a folder."""
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    made = spm.etable(results, folder and folder / f"{name}.tex", **options)
    print(made, end="\n\n")
