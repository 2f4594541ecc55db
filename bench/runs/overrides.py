"""The user's settings for methods: from a config file, and with lists of values to try."""

import itertools
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import TypeAdapter, ValidationError

from bench.results.records import Tuning
from methods.errors import UserError
from methods.plan import Overrides
from methods.registry import Registry

TUNING_TABLE = "tuning"
NULL = "null"
"""TOML has no null, so a config file holds this word, as `--set` does."""


def read_config(path: Path) -> tuple[dict[str, dict[str, Any]], dict[str, Tuning]]:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        tunings = {name: Tuning.model_validate(about) for name, about in dict(tables.pop(TUNING_TABLE, {})).items()}
    except FileNotFoundError:
        raise UserError(f"There is no config file '{path}'. Check the path.") from None
    except ValidationError:
        raise UserError(f"The [{TUNING_TABLE}] table of {path} is damaged. Remove it, or tune again.") from None
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from None
    if loose := [key for key, value in tables.items() if not isinstance(value, Mapping)]:
        raise UserError(f"In {path}, '{loose[0]}' belongs to no method. Put it under a heading such as [lightgcn].")
    return {method: _nulls_as(None, NULL, table) for method, table in tables.items()}, tunings


def config_text(tables: Overrides) -> str:
    return tomli_w.dumps({name: _nulls_as(NULL, None, table) for name, table in tables.items()})


def _nulls_as(new: str | None, old: str | None, table: Mapping[str, Any]) -> dict[str, Any]:
    return {name: new if value == old else value for name, value in table.items()}


def combinations(overrides: Overrides, registry: Registry) -> list[dict[str, dict[str, Any]]]:
    """The overrides, once for each choice of values where a setting that takes one value is given a list."""
    settings = [(method, name) for method in overrides for name in overrides[method]]
    choices = [_values(registry, method, name, overrides[method][name]) for method, name in settings]
    found = []
    for values in itertools.product(*choices):
        found.append({method: dict[str, Any]() for method in overrides})
        for (method, name), value in zip(settings, values, strict=True):
            found[-1][method][name] = value
    return found


def _values(registry: Registry, method: str, name: str, given: Any) -> list[Any]:
    fields = registry.entries[method].method.Config.model_fields if method in registry.entries else {}
    listed = [part.strip() for part in given.split(",")] if isinstance(given, str) and "," in given else given
    if name not in fields or not isinstance(listed, list | tuple) or not listed:
        return [given]

    def fits(value: Any) -> bool:
        try:
            TypeAdapter(fields[name].annotation or Any).validate_python(value)
        except ValidationError:
            return False
        return True

    # A setting that takes a list gets the list.
    return [given] if fits(given) else [listed] if fits(listed) else list(listed)
