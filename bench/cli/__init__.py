"""The `bench` command: parse, call one function, print."""

import sys
from typing import Any

_report = sys.excepthook


def _report_unless_interrupted(kind: type[BaseException], *rest: Any) -> None:
    """Set here, since Ctrl-C can come while the commands are still being imported."""
    if kind is not KeyboardInterrupt:
        _report(kind, *rest)


sys.excepthook = _report_unless_interrupted
