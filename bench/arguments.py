"""Arguments as users give them, on the command line or in Python."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from methods.errors import UserError, unknown


def choice(kind: str, given: str, allowed: Iterable[str]) -> Any:
    if given.lower() not in (names := [str(name) for name in allowed]):
        raise unknown(kind, given, names)
    return given.lower()


def words(given: str | Path | Iterable[Any] | None) -> list[str]:
    """A list, or text with commas, as a list of words."""
    parts = given.split(",") if isinstance(given, str) else [given] if isinstance(given, Path) else given
    return [word for part in (() if parts is None else parts) if (word := str(part).strip())]


def numbers(kind: str, given: int | str | Iterable[int], least: int) -> list[int]:
    parts = words([given] if isinstance(given, int) else given)
    if not parts or not all(part.isdecimal() and least <= int(part) < 2**31 for part in parts):
        raise UserError(f"'{','.join(parts)}' is not a list of {kind}. Give whole numbers from {least}, with commas.")
    return list(dict.fromkeys(map(int, parts)))
