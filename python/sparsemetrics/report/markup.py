"""Keeps names literal in every format that maketables writes.

maketables asks a model for its names once, before the format is known, and escapes nothing for
LaTeX. It does translate symbols by format at the very end. So each special character travels
behind an invisible mark, and the pair is registered as a symbol.
"""

from __future__ import annotations

import re
import sys

_MARK = "\N{INVISIBLE SEPARATOR}"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "-": "-{}",
}
#: pdflatex stops at a Greek letter. maketables translates alpha, beta and sigma itself.
_GREEK = dict(
    zip(
        "γδεζηθικλμνξπρτυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho tau upsilon phi "
            "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
        strict=True,
    )
)
_LATEX |= {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
#: A lone hyphen is harmless, but LaTeX joins two into a dash.
_SPECIAL = re.compile(f"[{re.escape(''.join(_LATEX.keys() - {'-'}))}]|-(?=-)")
#: maketables parses these as the syntax of a formula, so a lookalike has to stand in for them.
_STAND_INS = {
    ":": _MARK + "\N{FULLWIDTH COLON}",
    "[": _MARK + "\N{FULLWIDTH LEFT SQUARE BRACKET}",
    "+": _MARK + "\N{FULLWIDTH PLUS SIGN}",
}
_MARKED = re.compile(f"{_MARK}(?=[{re.escape(''.join(_LATEX))}])")


def latex(text: str) -> str:
    return _SPECIAL.sub(lambda found: _LATEX[found[0]], text)


def literal(text: str) -> str:
    """Text that maketables shows as typed. Applying this twice changes nothing more."""
    _register()
    return _SPECIAL.sub(lambda found: _MARK + found[0], _MARKED.sub("", text))


def inert(text: str, characters: str) -> str:
    """Text in which maketables takes none of `characters` for syntax."""
    _register()
    return text.translate({ord(character): _STAND_INS[character] for character in characters})


def plain(text: str) -> str:
    """The reverse of `literal` and `inert`."""
    for character, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, character)
    return _MARKED.sub("", text)


def _register() -> None:
    module = sys.modules.get("maketables.symbols")
    if module is None or _MARK + "_" in module.SYMBOLS:
        return
    for character, tex in _LATEX.items():
        # maketables escapes the others for Typst, which leaves the mark before a backslash.
        typst = f"\\{character}" if character in "$~`-" else character
        module.SYMBOLS[_MARK + character] = _formats(character, tex, typst)
    for character, stand_in in _STAND_INS.items():
        tex = "{[}" if character == "[" else character
        module.SYMBOLS[stand_in] = _formats(character, tex, f"\\{character}")


def _formats(plain: str, tex: str, typst: str) -> dict[str, str]:
    return {"tex": tex, "typst": typst, "html": plain, "docx": plain, "plain": plain}
