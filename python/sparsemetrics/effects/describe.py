"""What the summary and the table of an effect say, and in which order."""

from __future__ import annotations

import math
import re

from ..data.checks import count
from ..report.column import Column
from ..report.summary import Summary, Table, figure, probability, roll, summarize
from .chosen import Selected
from .diagnostics import Diagnostics
from .estimate import Estimate
from .results import Effect, Effects, IVEffect

_HEADER = ["estimate", "se", "t", "p", "95% interval"]
#: First stages with more instruments than this are left to `reduced_form`.
_MOST_INSTRUMENTS = 6
#: With more sets of reasons than this, the selected controls are listed without them.
_MOST_GROUPS = 5
_MOST_WARNINGS = 4
_CLUSTERS = re.compile(r" \(([\d,]+) clusters\)")


def describe(effect: Effect) -> Summary:
    estimate = effect.estimate
    parts: list[str | Table] = [*_warning(effect)] if isinstance(effect, IVEffect) else []
    if effect.identified:
        header, rows = ["", *_HEADER], _rows(estimate)
        if effect.without_candidates is not None:
            header.append("without candidates")
            rows = [
                [*row, pair]
                for row, pair in zip(rows, _pairs(effect.without_candidates), strict=True)
            ]
        # An IV is run for its endogenous regressors, and nothing is run for its intercept.
        endogenous = effect.endogenous if isinstance(effect, IVEffect) else []
        rows.sort(key=lambda row: (row[0] not in endogenous, row[0] == "Intercept"))
        parts.append(Table(header, rows))
    parts += [_facts(effect), _selected("controls", effect.control_selection, by=True)]
    parts += [
        _selected("instruments", effect.instrument_selection),
        f"Penalty: {effect.rule}." if effect.rule else "",
    ]
    if isinstance(effect, IVEffect) and effect.diagnostics is not None:
        parts += _diagnostics(effect, effect.diagnostics)
    return summarize(f"{effect.method} of {effect.outcome}", parts, effect.notes)


def describe_several(effects: Effects) -> Summary:
    first = next(iter(effects.values()))
    rows = [
        [f"{outcome}: {name}", *figures, effect.nobs, len(effect.selected_controls)]
        for outcome, effect in effects.items()
        for name, *figures in _rows(effect.estimate)
        if name != "Intercept"
    ]
    selecting = any(effect.control_selection.candidates for effect in effects.values())
    header = ["", *_HEADER, "rows", *["selected"] * selecting]
    warnings = [
        f"{outcome}: {' '.join(lines)}"
        for outcome, effect in effects.items()
        if isinstance(effect, IVEffect) and (lines := _warning(effect))
    ]
    more = len(warnings) - _MOST_WARNINGS
    parts: list[str | Table] = [
        *warnings[:_MOST_WARNINGS],
        f"So too for {count(more, 'other outcome')}: see each summary." if more > 0 else "",
        Table(header, [row[: len(header)] for row in rows]),
        f"Fixed effects: {', '.join(first.fixed_effects)}." if first.fixed_effects else "",
        f"Standard errors: {first.estimate.vcov}.",
    ]
    return summarize(f"{first.method} of {count(len(effects), 'outcome')}", parts, effects.notes)


def column(effect: Effect) -> Column:
    estimate = effect.estimate
    figures = {"b": estimate.coef, "se": estimate.se, "t": estimate.tstat, "p": estimate.pvalue}
    for level in (90, 95):
        margin = estimate.critical(level / 100) * estimate.se
        figures |= {f"ci{level}l": estimate.coef - margin, f"ci{level}u": estimate.coef + margin}
    stats: dict[str, object] = {
        "estimator": effect.method,
        "N": effect.nobs,
        "se_type": _CLUSTERS.sub("", estimate.vcov),
    }
    if clusters := _CLUSTERS.findall(estimate.vcov):
        stats["n_clusters"] = " and ".join(clusters)
    if effect.method == "OLS":
        stats["r2"] = effect.r2
    selections = {"controls": effect.control_selection, "instruments": effect.instrument_selection}
    for kind, selected in selections.items():
        if selected.candidates:
            stats[f"candidate {kind}"] = selected.candidates
            stats[f"selected {kind}"] = len(selected.chosen_by)
    extras: dict[str, object] = {}
    if isinstance(effect, IVEffect) and (found := effect.diagnostics) is not None:
        counted = extras if effect.instrument_selection.candidates else stats
        counted["instruments"] = len(found.instruments)
        stats["effective F"] = ", ".join(f"{s.effective_f:,.1f}" for s in found.strengths)
        extras["fstat_1st"] = ", ".join(f"{s.f:,.1f}" for s in found.strengths)
    if math.isfinite(effect.dof):
        extras["df_resid"] = effect.dof
    return Column(effect.outcome, estimate.names, figures, effect.fixed_effects, stats, extras)


def _rows(estimate: Estimate) -> list[list[object]]:
    margins = estimate.critical(0.95) * estimate.se
    columns = (estimate.coef, estimate.se, estimate.tstat, estimate.pvalue, margins)
    return [
        [
            name,
            coef,
            se,
            "-" if t != t else f"{t:.2f}",
            probability(p),
            "-" if se != se else f"[{figure(coef - margin)}, {figure(coef + margin)}]",
        ]
        for name, coef, se, t, p, margin in zip(
            estimate.names, *(column.tolist() for column in columns), strict=True
        )
    ]


def _pairs(estimate: Estimate) -> list[str]:
    return [
        pair(coef, se)
        for coef, se in zip(estimate.coef.tolist(), estimate.se.tolist(), strict=True)
    ]


def pair(coef: float, se: float) -> str:
    return f"{figure(coef)} ({figure(se)})"


def _facts(effect: Effect) -> str:
    facts = [f"Rows: {effect.nobs:,}."]
    facts += [f"Fixed effects: {', '.join(effect.fixed_effects)}."] if effect.fixed_effects else []
    facts += [f"Standard errors: {effect.estimate.vcov}."]
    facts += [f"R-squared: {effect.r2:.3f}."] if effect.method == "OLS" else []
    return " ".join(facts)


def _selected(kind: str, selected: Selected, *, by: bool = False) -> str:
    if not selected.candidates:
        return ""
    groups: dict[str, list[str]] = {}
    for name, variables in selected.chosen_by.items():
        groups.setdefault(f" (for {roll(variables, 60)})" if by else "", []).append(name)
    names = "; ".join(f"{roll(names, 240 // len(groups))}{why}" for why, names in groups.items())
    if len(groups) > _MOST_GROUPS:
        names = f"{roll(list(selected.chosen_by), 240)} (chosen_by says for what)"
    lead = f"Selected {len(selected.chosen_by):,} of {selected.candidates:,} {kind}"
    return f"{lead}: {names}." if names else f"{lead}."


def _warning(effect: IVEffect) -> list[str]:
    """When the usual interval cannot be trusted, the set that can be comes first."""
    if not effect.identified:
        lead = (
            "Not identified: the lasso found too few relevant instruments, so there is no estimate."
        )
    elif effect.weak:
        lead = "Weak instruments: the estimate may be biased and its interval too short."
    elif effect.few_clusters:
        lead = "Few clusters: the selection of instruments is unreliable."
    else:
        return []
    if len(effect.endogenous) > 1 and effect.instrument_selection.candidates:
        return [lead]
    return [lead, *(f"{name}, {effect.weak_iv_set(term=name)}." for name in effect.endogenous)]


def _diagnostics(effect: IVEffect, found: Diagnostics) -> list[str | Table]:
    parts: list[str | Table] = []
    if len(found.instruments) <= _MOST_INSTRUMENTS:
        header = [
            "",
            f"reduced form: {effect.outcome}",
            *(f"first stage: {name}" for name in effect.endogenous),
        ]
        rows = zip(found.instruments, found.coef.tolist(), found.se.tolist(), strict=True)
        cells = [[name, *map(pair, coef, se)] for name, coef, se in rows]
        parts.append(Table(header, cells, "reduced_form"))
    else:
        parts.append(
            f"For the coefficients of all {len(found.instruments):,} instruments, see reduced_form."
        )
    for name, s in zip(effect.endogenous, found.strengths, strict=True):
        conditional = (
            f", Sanderson-Windmeijer F {figure(s.conditional_f)}"
            if len(effect.endogenous) > 1
            else ""
        )
        parts.append(
            f"First stage of {name}: F {figure(s.f)}, robust F {figure(s.robust_f)}, "
            f"effective F {figure(s.effective_f)}{conditional} (weak below {s.threshold:.1f})."
        )
    if effect.instrument_selection.candidates or effect.control_selection.candidates:
        parts.append(
            "An F computed after selection is optimistic. weak_iv_set() does not rely on it."
        )
    if found.sargan is not None and found.hansen is not None:
        tests = {"Sargan": found.sargan, "Hansen J": found.hansen}
        results = ", ".join(
            f"{name} {figure(test.statistic)} (p {probability(test.pvalue)})"
            for name, test in tests.items()
        )
        parts.append(f"Overidentification ({count(found.sargan.dof, 'restriction')}): {results}.")
    return parts
