"""Data with awkward names, and readers of what tables and plots show."""

import io
import os
import shutil
import subprocess
import warnings
from html.parser import HTMLParser

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

NAME = "a_b & <c> 50%"
LONG = "Mother's completed years of schooling at the baseline survey, as reported by "
PREAMBLE = r"""\documentclass{article}
\usepackage[paperwidth=60cm, paperheight=60cm]{geometry}
\usepackage{booktabs, makecell, tabularx, threeparttable}
"""


def trial(seed=0, n=240):
    """The effect of d is 1, z0 is a strong instrument and z1 an irrelevant one."""
    rng = np.random.default_rng(seed)
    names = [*(f"x{j}" for j in range(6)), "z0", "z1", "z2"]
    data = pd.DataFrame(rng.normal(size=(n, 9)), columns=names)
    v = rng.normal(size=n)
    data["d"] = data.z0 + 0.5 * data.z2 + data.x0 + v
    data["y"] = data.d + 2 * data.x0 - data.x1 + 0.5 * v + rng.normal(size=n)
    return data.assign(g=np.arange(n) % 24, f=np.arange(n) % 5)


def regression(n=120, p=12, names=None, seed=0):
    """The first three columns matter, in falling order."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p)), columns=names or [f"x{j}" for j in range(p)])
    return X, X.iloc[:, :3] @ np.array([3.0, -2, 1]) + rng.normal(size=n)


def drawn(ax):
    """The text that the figure shows, once it is drawn without a warning."""
    with warnings.catch_warnings(), mpl.rc_context({"svg.fonttype": "none"}):
        warnings.simplefilter("error")
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def compiled(table, folder):
    """The text of the PDF. Without TeX this skips, except in CI, where that is a failure."""
    for program in ("pdflatex", "pdftotext"):
        if shutil.which(program) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")
    source = f"{PREAMBLE}\\begin{{document}}\n{table}\n\\end{{document}}\n"
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-1500:]
    command = ["pdftotext", "-layout", "paper.pdf", "-"]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.decode()


class Page(HTMLParser):
    """The tags of some HTML, and the text that a browser shows."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        if self.lasttag != "style" and data.strip():
            self.texts.append(data.strip())
