"""The `--column` option of commands that read a table without a workspace."""

from collections.abc import Sequence

from bench.spec.errors import SettingsError, not_one_of
from bench.spec.text import fold


def column_headers(given: list[str] | None, names: Sequence[str]) -> dict[str, str]:
    """Our name → the table's header."""
    known, headers = {fold(name): name for name in names}, {}
    for pair in given or []:
        name, _, header = pair.partition("=")
        if not header.strip():
            raise SettingsError(f'--column "{pair}": write name=HEADER, as in patient=case_id.')
        if fold(name) not in known:
            raise SettingsError(
                f"--column: {not_one_of(name, names)} Ours comes first: patient=case_id."
            )
        headers[known[fold(name)]] = header
    return headers
