"""CSV in which users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any


def csv_text(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> str:
    text, lines = io.StringIO(), [columns, *([row[key] for key in columns] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run these as formulas.
    return f"'{value}" if isinstance(value, str) and re.match(r"[=+\-@\t\r]", value) else value
