"""Publication tables, which maketables lays out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.checks import choice, flag, integer, suggestion
from .markup import literal

if TYPE_CHECKING:
    import pandas as pd
    from maketables import ETable

_FORMATS = {".tex": "tex", ".html": "html", ".docx": "docx", ".typ": "typst"}
#: What maketables prints under a coefficient that has no standard error.
_NO_ERROR = re.compile(r"\s*\n\s*\(-\)$")


def etable(
    results: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    digits: int = 3,
    labels: Mapping[str, str] | None = None,
    escape: bool = True,
    **options: Any,
) -> ETable:
    """Set results side by side, as a `maketables.ETable` that also prints as text.

    results: one, a list, or a mapping from column heads to results. They may be effects, fits, or
        any other model that maketables knows.
    path: a file to write, which ends in .tex, .html, .docx or .typ.
    digits: decimals of the coefficients and standard errors.
    labels: names to show in place of the variables' own.
    escape: False lets labels, heads, the caption and the notes hold LaTeX. Names stay text.
    options: those of `ETable`, such as `keep`, `drop`, `model_stats`, `caption` and `notes`.
    """
    try:
        import maketables

        from .printable import PrintableTable
    except ImportError as error:
        raise ImportError(
            'Tables need maketables: pip install "maketables>=0.2,<0.3", or the tables extra.'
        ) from error

    _check_options(options)
    digits, escape = integer("digits", digits, 0, 15), flag("escape", escape)
    if not isinstance(labels, Mapping | None):
        raise TypeError(f"labels must be a mapping from names to text, not {labels!r}.")
    if not isinstance(path, str | os.PathLike | None):
        raise TypeError("path must be a file's name. Put several results in one list.")
    ending = None if path is None else choice("The ending of path", Path(path).suffix, _FORMATS)
    models, heads = _models(results)
    own = dict(maketables.MTable.DEFAULT_LABELS)
    for model in models:
        own = (maketables.get_extractor(model).var_labels(model) or {}) | own
    defaults: dict[str, Any] = {"model_heads": heads}
    if "coef_fmt" not in options:
        defaults |= _cells(models, digits, options.get("signif_code"))
    table = PrintableTable(models, labels=own | dict(labels or {}), **(defaults | options))
    table.df = table.df.astype(object).map(lambda cell: _NO_ERROR.sub("", str(cell)))
    if escape:
        table.df = _escaped(table.df)
        table.notes = table.notes and literal(table.notes)
        table.caption = table.caption and literal(table.caption)
    if path is not None and ending is not None:
        made: Any = table.make(_FORMATS[ending], **options)
        if ending == ".docx":
            made.save(os.fspath(path))
        else:
            lead = '<meta charset="utf-8">\n' if ending == ".html" else ""
            Path(path).write_text(f"{lead}{made}\n", encoding="utf-8")
    return table


def _check_options(options: Mapping[str, Any]) -> None:
    """maketables ignores an option that it does not know."""
    from inspect import signature

    from maketables import ETable, MTable

    known = {*signature(ETable).parameters, *signature(MTable).parameters}
    known -= {"models", "df", "kwargs", "rgroup_display"}
    for word in options.keys() - known:
        raise TypeError(f"etable() has no option {word!r}.{suggestion(word, known)}")


def _models(results: Any) -> tuple[list[Any], list[str] | None]:
    """The models in order, with several outcomes spread out, and their heads if there are any."""
    from maketables import get_extractor

    named = isinstance(results, Mapping) and not hasattr(results, "to_list")
    several = isinstance(results, Iterable) and not isinstance(results, Mapping | str)
    items = results.items() if named else enumerate(results if several else [results])
    pairs = [
        (str(head), model)
        for head, item in items
        for model in (item.to_list() if hasattr(item, "to_list") else [item])
    ]
    if not pairs:
        raise ValueError("results is empty. Give at least one result.")
    for _, model in pairs:
        try:
            get_extractor(model)
        except TypeError:
            raise TypeError(
                f"results holds a {type(model).__name__}, which has no one set of coefficients. "
                "Give effects or fits, or make a table of its tidy()."
            ) from None
    return [model for _, model in pairs], [head for head, _ in pairs] if named else None


def _cells(models: list[Any], digits: int, cutoffs: Any) -> dict[str, str]:
    """The format of a coefficient's cell, and the note that explains it."""
    from maketables import ETable

    errors = [_has_errors(model) for model in models]
    bare = "Selected or shrunk coefficients have no standard errors."
    if not any(errors):
        return {"coef_fmt": f"b:.{digits}f", "notes": bare}
    levels = reversed(cutoffs or ETable.DEFAULT_SIGNIF_CODE)
    stars = ", ".join(f"{'*' * k} p < {level}" for k, level in enumerate(levels, 1))
    notes = f"Standard errors in parentheses. {stars}." + ("" if all(errors) else f" {bare}")
    return {"coef_fmt": f"b:.{digits}f* \n (se:.{digits}f)", "notes": literal(notes)}


def _has_errors(model: Any) -> bool:
    from maketables import get_extractor

    frame = get_extractor(model).coef_table(model)
    return "se" in frame and bool((frame["se"].notna() | frame["b"].isna()).any())


def _escaped(frame: pd.DataFrame) -> pd.DataFrame:
    def escape(name: object) -> str:
        return literal(str(name))

    return frame.map(escape).rename(index=escape, columns=escape)
