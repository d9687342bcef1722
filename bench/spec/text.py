"""Text as people save and type it."""

import re
import unicodedata
from pathlib import Path

_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
# A word processor puts these for what was typed.
_AS_TYPED = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-") | {0x2019: "'"}
_PLAIN = _INVISIBLE | _AS_TYPED
_MONTH = (
    "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    "|ene|gen|f[eé]v|mär|mrz|mrt|a[bv]r|ma[gi]|mei|giu|jui|lug|ago|aoû|set|o[kut]t|d[éi]c|dez)"
    r"[^\W\d]*"
)
_DATE = re.compile(rf"{_MONTH}[-./ ]+\d+|\d+[-./ ]+{_MONTH}\b.*|\d+([-/.])\d+\3\d+.*|\d+月.*")


def read_text(path: Path) -> str:
    """By its byte-order mark, else as UTF-8, else as Windows-1252."""
    content = path.read_bytes() or b"\n"
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        from bs4.dammit import UnicodeDammit  # slow to import

        return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def without_fence(text: str) -> str:
    """Empties the lines of a Markdown code fence, so that the others keep their numbers."""
    return re.sub(r"(?<![^\r\n]) *```+ *\w* *(?![^\r\n])", "", text) if "```" in text else text


def fold(text: str) -> str:
    """The form under which names that differ only in case, spacing or dashes are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN).casefold().split())


def keyword(text: str) -> str:
    """As `fold`, for a word from a fixed list, which may have been ended as a sentence."""
    return fold(text).removesuffix(".")


def plain_number(text: str) -> str:
    """With ASCII's digits, signs and spaces. NFKC alone would turn 10² into 102."""
    narrow = re.sub(r"[\s\uff01-\uff5e]", lambda m: unicodedata.normalize("NFKC", m[0]), text)
    return narrow.translate(_PLAIN).strip()


def whole_number(text: str) -> str:
    """A spreadsheet or pandas may have saved 2 as 2.0, and NumPy as 2.000e+00."""
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+0\d", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def is_date(text: str) -> bool:
    """As spreadsheets show one, in the common languages."""
    return bool(_DATE.fullmatch(fold(text)))
