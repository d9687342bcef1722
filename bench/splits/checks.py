"""One line of an audit or a verification."""

from typing import Literal, NamedTuple

from bench.spec.phrases import first_few

LONGEST_SHOWN = 600


class Check(NamedTuple):
    check: str
    status: Literal["pass", "warn", "fail"]
    count: int  # type: ignore[assignment]
    detail: str

    @property
    def brief(self) -> str:
        """The detail, cut between two names where it would flood a terminal."""
        if len(self.detail) <= LONGEST_SHOWN:
            return self.detail
        start = self.detail[:LONGEST_SHOWN].rsplit(", ", 1)[0]
        return f"{start}, ... (`bench audit --format json` gives all)"


def verdict(
    name: str,
    status: Literal["warn", "fail"],
    found: list[str],
    meaning: str,
    clean: str,
    in_full: bool = False,
) -> Check:
    if found:
        return Check(
            name, status, len(found), f"{meaning}: {first_few(found, len(found) if in_full else 5)}"
        )
    return Check(name, "pass", 0, clean)
