"""The two ways in which work stops on purpose."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can correct. The message names the cause and the cure."""


class Skip(Exception):
    """The method does not apply to this data, or its weights cannot be had. The message is the row's reason."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a mistyped name, with the nearest known one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names) or '(none)'}."
    return UserError(f"Unknown {kind} '{name}'. {hint}")


def explain(error: BaseException) -> str:
    """One line on any error. Ours are sentences; others need their type to make sense."""
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}".rstrip(": ")
