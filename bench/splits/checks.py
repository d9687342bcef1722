"""One line of an audit or a verification."""

from typing import Literal, NamedTuple

from bench.spec.text import first_few


class Check(NamedTuple):
    check: str
    status: Literal["pass", "warn", "fail"]
    count: int  # type: ignore[assignment]
    detail: str


def verdict(
    name: str, status: Literal["warn", "fail"], found: list[str], meaning: str, clean: str
) -> Check:
    if found:
        return Check(name, status, len(found), f"{meaning}: {first_few(found)}")
    return Check(name, "pass", 0, clean)
