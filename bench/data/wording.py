"""Counts and examples in notes and messages."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def examples(values: Iterable[str], limit: int = 5) -> str:
    """The first few in sorted order, so that the text does not depend on the order of a file's rows."""
    distinct = sorted(set(values))
    shown = ", ".join(f"'{value}'" for value in distinct[:limit])
    return shown if len(distinct) <= limit else f"{shown} and {len(distinct) - limit:,} more"
