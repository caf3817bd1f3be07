"""What the summary of an effect says, and in which order."""

from __future__ import annotations

from ..data.checks import count, listing
from ..report.summary import Summary, Table, figure, probability, summarize
from .chosen import Selected
from .diagnostics import Diagnostics
from .estimate import Estimate
from .results import Effect, Effects, IVEffect

_HEADER = ["estimate", "se", "t", "p", "95% interval"]
#: First stages with more instruments than this are left to `reduced_form`.
_MOST_INSTRUMENTS = 6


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
    parts: list[str | Table] = [
        f"{outcome}: {line}"
        for outcome, effect in effects.items()
        if isinstance(effect, IVEffect)
        for line in _warning(effect)
    ]
    parts += [
        Table(["", *_HEADER, "rows", "selected"], rows),
        f"Standard errors: {first.estimate.vcov}.",
    ]
    return summarize(f"{first.method} of {count(len(effects), 'outcome')}", parts, effects.notes)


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
        groups.setdefault(f" (for {listing(variables, 3)})" if by else "", []).append(name)
    names = "; ".join(f"{listing(names, 12)}{reason}" for reason, names in list(groups.items())[:6])
    names += "; more in chosen_by" * (len(groups) > 6)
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
        parts.append(Table(header, [[name, *map(pair, coef, se)] for name, coef, se in rows]))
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
