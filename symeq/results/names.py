"""Users' names as LaTeX. What is not plainly a mathematical symbol stays text."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby

_SMALL = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_OTHER = "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega vartheta varphi varepsilon varsigma ell hbar"
GREEK = dict(zip(f"{_SMALL} {_OTHER}".split(), "αβγδεζηθικλμνξπρστυϕχψωΓΔΘΛΞΠΣΥΦΨΩϑφϵςℓħ", strict=True))
_LETTERS = {letter: "\\" + name for name, letter in GREEK.items()} | {
    "µ": r"\mu",
    "ε": r"\varepsilon",
    "ϵ": r"\epsilon",
}
_LETTER = "|".join([*GREEK, *_LETTERS, "[A-Za-z]"])
LAG = re.compile(r"(.+?)(?:\[([tkn](?:[-+][0-9]+)?|[0-9]+)\]|_\{([tkn](?:[-+][0-9]+)?)\})", re.DOTALL)

# Characters that only math mode has.
_SIGNS = _LETTERS | {"°": r"{}^{\circ}", "±": r"{\pm}", "×": r"{\times}", "·": r"{\cdot}", "−": "{-}", "∞": r"\infty"}
_SIGNS |= {"≤": r"{\le}", "≥": r"{\ge}", "∂": r"\partial", "∆": r"\Delta", "√": r"\surd", "′": r"{}^{\prime}"}
_SIGNS |= {raised: f"{{}}^{{{plain}}}" for raised, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
_SIGNS |= {lowered: f"{{}}_{{{digit}}}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_RESERVED = {character: "\\" + character for character in "#$%&_{}"}
# MathJax reads no commands inside \text, and a page must never get a raw angle bracket.
_NOTEBOOK_SIGNS = _SIGNS | _RESERVED | {"\\": r"\backslash", "<": r"{\lt}", ">": r"{\gt}"}
_COMMANDS = {"\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde", "<": "textless", ">": "textgreater"}
_COMMANDS |= {"|": "textbar", "`": "textasciigrave", "€": "texteuro", "£": "pounds", "‰": "textperthousand"}
_COMMANDS |= {"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "œ": "oe", "ł": "l", "Ł": "L", "ı": "i"}
_ESCAPES = _RESERVED | {character: f"\\{command}{{}}" for character, command in _COMMANDS.items()}
_ESCAPES |= {"–": r"\textendash{}", "—": r"\textemdash{}", "‘": "`", "’": "'", "“": "``", "”": "''"}
_ESCAPES |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
# Cyrillic needs a package, and reads better in Latin letters than as code points.
_LATIN = "a b v g d e zh z i j k l m n o p r s t u f kh ts ch sh shch '' y ' e yu ya yo i yi ye"
_CYRILLIC = dict(zip("абвгдежзийклмнопрстуфхцчшщъыьэюяёіїє", _LATIN.split(), strict=True))
_ESCAPES |= _CYRILLIC | {letter.upper(): latin.capitalize() for letter, latin in _CYRILLIC.items()}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def _escape(character: str) -> str:
    """In ASCII that pdflatex sets without any package. A letter it has no glyph for shows its code point."""
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"[U+{ord(character):04X}]"


def text_latex(text: str, notebook: bool = False) -> str:
    """Any text, safe in math mode."""
    signs, pieces = _NOTEBOOK_SIGNS if notebook else _SIGNS, []
    printable = (c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text).replace("℃", "°C"))
    for is_sign, characters in groupby(printable, signs.__contains__):
        run = "".join(characters)
        if is_sign:
            pieces += [signs[character] for character in run]
        else:
            words = run if notebook else "".join(map(_escape, run))
            pieces.append(r"\text{" + re.sub("-(?=-)", "-{}", words) + "}")
    return pieces[0] if len(pieces) == 1 and pieces[0].startswith(r"\text") else "{" + "".join(pieces) + "}"


def _letter(name: str) -> str:
    return "\\" + name if name in GREEK else _LETTERS.get(name, name)


def is_mathematical(name: str) -> bool:
    """Whether it is one letter, Latin or Greek, with any subscript."""
    return _split(name) is not None


def _split(name: str) -> re.Match[str] | None:
    return re.fullmatch(rf"({_LETTER})(?:([0-9]+)|_({_LETTER}|[A-Za-z0-9]+))?", unicodedata.normalize("NFC", name))


@lru_cache(32_768)  # A table prints each term apart, and compares the names of all the columns each time.
def name_latex(name: str, notebook: bool = False) -> str:
    """theta, θ, x1, T_max and s[t-24] as an author would set them, and any other name as text."""
    lag = LAG.fullmatch(name)
    stem, subscripts = (lag[1], [lag[2] or lag[3]]) if lag else (name, [])
    if parts := _split(stem):
        base = _letter(parts[1])
        if subscript := parts[2] or parts[3]:
            is_word = not re.fullmatch(rf"{_LETTER}|[0-9]+", subscript)
            subscripts.insert(0, rf"\mathrm{{{subscript}}}" if is_word else _letter(subscript))
    else:
        base = text_latex(stem, notebook)
    return f"{base}_{{{','.join(subscripts)}}}" if subscripts else base
