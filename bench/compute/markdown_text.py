"""Markdown in which users' text stays text."""

import re


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text).replace("\n", " ")
