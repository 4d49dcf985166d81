"""Markdown tables for docs/benchmarks.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def table(head: Sequence[str], row: str, records: Iterable[Mapping[str, Any]]) -> str:
    """`row` is a format string, with its cells between bars."""
    lines = [" | ".join(head), " | ".join("---" for _ in head), *(row.format_map(record) for record in records)]
    return "\n".join(f"| {line} |" for line in lines)
