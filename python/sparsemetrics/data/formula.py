"""Splits `y ~ x + lasso(w) | fe1^fe2 | d ~ lasso(z)` into its parts.

Only the outermost `~`, `|`, `^` and `lasso(...)` are ours. Formulaic parses what lies between.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .checks import unknown_column
from .terms import Atom, Term, run_of

_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")
_CATEGORICAL = re.compile(r"C\((?:`([^`]*)`|([^\W\d][\w.]*))\)")
_LASSO = re.compile(r"(?<![\w.])lasso\s*\(")
#: These stand in for the columns of `.`. There are two, so that their interaction shows.
_DOTS = ("\N{MIDDLE DOT}one other column", "\N{MIDDLE DOT}another")
#: Marks the columns named 0 and 1, which formulaic would take for the intercept's switches.
_ESCAPE = "\N{MIDDLE DOT}column "
#: Formulaic multiplies terms out one by one, so a formula that implies more is refused.
MOST_TERMS = 250_000


class Formula(NamedTuple):
    outcomes: tuple[Term, ...]
    regressors: tuple[Term, ...]
    effects: tuple[Term, ...]
    endogenous: tuple[Term, ...]
    instruments: tuple[Term, ...]
    intercept: bool
    #: The regressors that were typed inside `lasso(...)` as well, where they do not count.
    repeated: tuple[str, ...]


@functools.lru_cache(maxsize=64)
def parse(text: str, columns: tuple[str, ...], reserved: tuple[str, ...] = ()) -> Formula:
    """`.` stands for the `columns` that neither the formula nor `reserved` uses elsewhere."""
    sides = _split_parts(text)
    effects = tuple(term for part in _split(sides.effects, "+") for term in _effect(part))
    outcomes, endogenous = (_terms(side, ())[0] for side in (sides.outcomes, sides.endogenous))
    pieces = [_pieces(sides.regressors), _pieces(sides.instruments)]

    texts = [piece for side in pieces for piece, _ in side]
    # Subtracting what is not there changes nothing, so a misspelt name would go unnoticed.
    known = frozenset(columns)
    for name in (name for piece in texts if "-" in piece for name in _names(piece)):
        if name not in known:
            raise unknown_column(name, columns)
    rest: tuple[str, ...] = ()
    dotted = [piece for piece in texts if _has_dot(piece)]
    if len(dotted) > 1 or any(map(_has_dot, (sides.outcomes, sides.effects, sides.endogenous))):
        raise ValueError(
            "`.` may stand in only one place: among the regressors or the instruments."
        )
    if dotted:
        others = [term for piece in texts if piece not in dotted for term in _terms(piece, ())[0]]
        named = [*outcomes, *effects, *endogenous, *others, *_terms(dotted[0], _DOTS)[0]]
        used = {
            *reserved,
            *(term.name for term in named),
            *(name for term in named for atom in term.atoms for name in atom.columns),
        }
        rest = tuple(name for name in columns if name not in used)

    regressors, instruments = (_combine(side, rest) for side in pieces)
    if not outcomes:
        raise ValueError(f"The formula {text!r} has no outcome to the left of `~`.")
    if bool(endogenous) != bool(instruments):
        raise ValueError(f"The last part of {text!r} must read `endogenous ~ instruments`.")
    _check_roles(outcomes, endogenous, regressors, instruments)
    intercept = _terms(pieces[0][0][0], _DOTS)[1]
    runs = _in_runs(regressors), _in_runs(instruments)
    return Formula(outcomes, runs[0], effects, endogenous, runs[1], intercept, _repeated(pieces[0]))


def _check_roles(*sides: Iterable[Term]) -> None:
    roles = ("an outcome", "endogenous", "a regressor", "an instrument")
    seen: dict[str, str] = {}
    for role, terms in zip(roles, sides, strict=True):
        for name in (term.name for term in terms if not term.is_run):
            first = seen.setdefault(name, role)
            # An instrument that is also a regressor is merely redundant.
            if first not in (role, "a regressor"):
                raise ValueError(f"{name!r} is both {first} and {role}. It can have only one role.")


def _repeated(pieces: list[tuple[str, bool]]) -> tuple[str, ...]:
    """A main effect that comes with its interactions, as in `a*b`, was not typed again."""
    outside, *inside = (_terms(text, _DOTS)[0] for text, _ in pieces)
    candidates = [term for terms in inside for term in terms]
    crossed = {atom.text for term in candidates if len(term.atoms) > 1 for atom in term.atoms}
    typed = {term.name for term in candidates} - crossed
    return tuple(term.name for term in outside if term.name in typed)


def _in_runs(terms: Iterable[Term]) -> tuple[Term, ...]:
    def kind(term: Term) -> tuple[bool, bool] | None:
        plain = len(term.atoms) == 1 and term.atoms[0].kind == "column"
        return (term.candidate, term.atoms[0].implicit) if plain else None

    joined: list[Term] = []
    for key, run in itertools.groupby(terms, kind):
        if key is None:
            joined += run
        else:
            joined.append(run_of((t.name for t in run), candidate=key[0], implicit=key[1]))
    return tuple(joined)


class _Sides(NamedTuple):
    outcomes: str
    regressors: str
    effects: str = ""
    endogenous: str = ""
    instruments: str = ""


def _split_parts(text: str) -> _Sides:
    parts = [_split(part, "~") for part in _split(text, "|")]
    shape = [len(part) for part in parts]
    if shape not in ([2], [2, 1], [2, 2], [2, 1, 2]):
        raise ValueError(
            f"The formula {text!r} must read `outcome ~ regressors`, then optionally "
            "`| fixed effects`, then optionally `| endogenous ~ instruments`."
        )
    flat = [side for part in parts for side in part]
    if not all(side.strip() for side in flat):
        raise ValueError(f"A part of the formula {text!r} is empty. Write 1 for no regressors.")
    sides = _Sides(*([*flat[:2], "", *flat[2:]] if shape == [2, 2] else flat))
    if any(
        _LASSO.search(_blank(side)) for side in (sides.outcomes, sides.effects, sides.endogenous)
    ):
        raise ValueError("lasso(...) may stand only among the regressors and the instruments.")
    return sides


def _blank(text: str) -> str:
    """The text with everything quoted overwritten, so that positions are kept."""
    return _QUOTED.sub(lambda match: "_" * len(match[0]), text)


def _outermost(text: str) -> Iterator[tuple[int, str]]:
    """The characters outside all quotes and brackets, and the outermost brackets themselves."""
    depth = 0
    for position, character in enumerate(_blank(text)):
        depth -= character in ")]}"
        if depth < 0 or character in "`'\"":
            break
        if depth == 0:
            yield position, character
        depth += character in "([{"
    else:
        if depth == 0:
            return
    raise ValueError(f"The brackets or quotes in {text.strip()!r} do not match.")


def _split(text: str, separator: str) -> list[str]:
    cuts = [position for position, character in _outermost(text) if character == separator]
    return [text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _has_dot(text: str) -> bool:
    return re.search(r"(?<![\w.)\]])\.(?![\w.])", _blank(text)) is not None


def _pieces(side: str) -> list[tuple[str, bool]]:
    """What is outside `lasso(...)`, then the inside of each, with whether they are candidates."""
    outside, inside = [], []
    for summand in _split(side, "+"):
        head, *removed = _split(summand, "-")
        start = _LASSO.match(head.strip())
        closing = [position for position, character in _outermost(head.strip()) if character == ")"]
        if start and closing[0] == len(head.strip()) - 1:
            content = head.strip()[start.end() : -1]
            if not content.strip():
                raise ValueError("lasso() is empty. Put the candidates inside it.")
            inside.append(content)
            outside += ["-".join(["", *removed])] if removed else []
        else:
            outside.append(summand)
    if any(_LASSO.search(_blank(piece)) for piece in (*outside, *inside)):
        raise ValueError(
            "lasso(...) must be a term of its own, added to the others. "
            "Put interactions inside it, as in lasso(a:b)."
        )
    # What is subtracted outside is taken from the candidates too.
    removals = "".join(
        f" - ({term})"
        for part in outside
        for term in _split(part, "-")[1:]
        if term.strip() not in ("0", "1")
    )
    return [("+".join(outside), False), *((f"({content}){removals}", True) for content in inside)]


def _combine(pieces: list[tuple[str, bool]], rest: tuple[str, ...]) -> list[Term]:
    """A term that stands both outside and inside `lasso(...)` is not a candidate."""
    found: dict[frozenset[str], Term] = {}
    for text, candidate in pieces:
        for term in _with_dot(text, rest) if _has_dot(text) else _terms(text, ())[0]:
            key = frozenset([atom.text for atom in term.atoms])
            found.setdefault(key, Term(term.atoms, True) if candidate else term)
    return list(found.values())


def _with_dot(text: str, rest: tuple[str, ...]) -> Iterable[Term]:
    """Unless `.` is in an interaction, formulaic sees only those of its columns that are named."""
    named = frozenset(_names(text)).intersection(rest)
    terms = _terms(text, (*_DOTS, *sorted(named)))[0]
    if any(atom.implicit for term in terms if len(term.atoms) > 1 for atom in term.atoms):
        return _terms(text, rest)[0]
    subtracted = named.difference(term.name for term in terms)
    run = run_of(
        itertools.filterfalse(subtracted.__contains__, rest), candidate=False, implicit=True
    )
    return [
        run if term.name == _DOTS[0] else term
        for term in terms
        if not term.atoms[0].implicit or (term.name == _DOTS[0] and run.names)
    ]


def _effect(text: str) -> list[Term]:
    if text.strip() in ("", "0", "1"):
        return []
    parts = [_terms(part, ())[0] for part in _split(text, "^")]
    if any(len(terms) != 1 for terms in parts):
        raise ValueError(
            f"The fixed effect {text.strip()!r} must be a column, or columns joined by `^`."
        )
    return [Term(tuple(atom for terms in parts for atom in terms[0].atoms))]


@functools.lru_cache(maxsize=256)
def _names(text: str) -> tuple[str, ...]:
    """The columns that stand alone in an expression, be they added or subtracted."""
    from formulaic.parser import DefaultFormulaParser

    # This reports a malformed text in our words.
    _terms(text, _DOTS)
    tokens = DefaultFormulaParser().get_tokens(text)
    return tuple(t.token for t in tokens if t.kind.value == "name" and t.token != ".")


@functools.lru_cache(maxsize=256)
def _terms(text: str, rest: tuple[str, ...]) -> tuple[tuple[Term, ...], bool]:
    """The terms of an expression in which `.` is `rest`, and whether it has an intercept."""
    if not text.strip():
        return (), True
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    available = [_ESCAPE + name if name in ("0", "1") else name for name in rest]
    context = {"__formulaic_variables_available__": available}
    escaped = _QUOTED.sub(
        lambda m: f"`{_ESCAPE}{m[0][1:]}" if m[0] in ("`0`", "`1`") else m[0], text
    )
    try:
        if any(token.token == "^" for token in parser.get_tokens(text)):
            raise ValueError(
                "`^` joins fixed effects only. Use a:b for an interaction and I(x**2) for a power"
            )
        implied = _most_terms(parser.get_ast(text), len(rest))
        if implied > MOST_TERMS:
            raise ValueError(
                f"it implies up to {implied:,.0f} terms, past the limit of {MOST_TERMS:,}"
            )
        parsed = list(parser.get_terms(escaped, context=context).root)
        implicit = frozenset(rest)
        terms = [
            tuple(_atom(f, implicit) for f in term.factors if f.expr != "1") for term in parsed
        ]
    except Exception as error:
        reason = (str(error).splitlines() or ["it is malformed"])[0].rstrip(".")
        raise ValueError(f"Cannot read {text.strip()!r} in the formula: {reason}.") from None
    return tuple(
        sorted((Term(atoms) for atoms in terms if atoms), key=lambda term: len(term.atoms))
    ), () in terms


def _most_terms(node: object, dot: int) -> float:
    """A bound on the number of terms, or of products tried, under a node of formulaic's tree."""
    symbol = getattr(getattr(node, "operator", None), "symbol", None)
    arguments = list(getattr(node, "args", ()))
    sizes = [_most_terms(argument, dot) for argument in arguments]
    if symbol == "**" and str(arguments[1]).isdigit():
        return float(min(sizes[0], 1e9) ** min(int(str(arguments[1])), 30))
    if symbol in (":", "*"):
        return sizes[0] * sizes[1] + (sum(sizes) if symbol == "*" else 0)
    return dot if symbol == "." else sum(sizes) or 1


def _atom(factor: Any, implicit: frozenset[str]) -> Atom:
    text, method = factor.expr.replace(_ESCAPE, ""), factor.eval_method.value
    if method == "lookup":
        return Atom(text, "column", (text,), text in implicit)
    if method == "literal":
        raise ValueError(f"the constant {text} is not a term. Use I(...) for arithmetic")
    if match := _CATEGORICAL.fullmatch(text):
        return Atom(text, "category", (match[1] or match[2],))
    from .expression import names_in

    return Atom(text, "expression", names_in(text))
