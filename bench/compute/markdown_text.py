"""Markdown in which users' text stays text."""

import re

_INLINE = re.compile(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)")
# What would make a heading, a list or a rule of a line that starts with a name.
_BLOCK = re.compile(r"^ *(?:\d+(?=[.)](?: |$))|(?=[#+=-]+(?: |$)))")


def markdown_text(text: str) -> str:
    escaped = _INLINE.sub(r"\\\g<0>", text).replace("\n", " ")
    return _BLOCK.sub(r"\g<0>\\", escaped, count=1)
