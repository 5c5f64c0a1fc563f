"""Any text as LaTeX that pdflatex compiles with no package for fonts or symbols."""

import re
import unicodedata
from functools import cache

from anyascii import anyascii

#: What LaTeX's default fonts can typeset: ASCII, most of Latin and Greek, and common signs. Any
#: other character, such as Cyrillic, is an error in a document that has not loaded its font.
_SUPPORTED_CHARACTER = re.compile(
    "(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])"
    "[ -~¡-žΑ-ΡΣ-ωϑϕϖϵ–—‘’“”†‡•…‰′″⁰⁴-⁹⁺⁻₀-₉₊₋ℏℓ←-↕⇒∂∇∈∑−∓√∝∞∫∼≃≈≠≡≤≥≪≫⊙⟨⟩]"
)
#: Replacements for pylatexenc's encodings. After the end of a row, LaTeX would parse a bare bracket
#: or star as an argument.
_OVERRIDES = {"[": "{[}", "]": "{]}", "*": "{*}", "`": "{`}", "|": "$|$"}
_OVERRIDES |= {"☉": r"$_\odot$", "→": r"$\to$", "·": r"$\cdot$", "×": r"$\times$", "²": "$^2$"}
_OVERRIDES |= {"⚠": r"\textbf{(!)}"}


def to_latex(text: str) -> str:
    r"""Convert text, transliterating to ASCII each character that the default fonts lack.

    >>> print(to_latex("BHBΛφ & Шен"))
    BHB$\Lambda$$\varphi$ \& Shen
    """
    return "".join(map(_encode_character, unicodedata.normalize("NFC", text)))


@cache
def _encode_character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if character in _OVERRIDES:
        return _OVERRIDES[character]
    if character.isspace():
        return " "
    code = unicode_to_latex(character, unknown_char_warning=False)
    if _SUPPORTED_CHARACTER.match(character) and code.isascii():
        return re.sub(r"^\\ensuremath\{(.*)\}$", r"$\1$", code)
    return "" if character.isascii() else to_latex(anyascii(character))
