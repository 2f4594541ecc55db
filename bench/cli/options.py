"""Options that several commands share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from methods.errors import UserError

if TYPE_CHECKING:
    from bench.runs.setup import Options

DEFAULT_OUT = Path("leaderboard")

Dataset = Annotated[str, Option("--dataset", "--datasets", help="A built-in name or the path of a dataset folder.")]
Method = Annotated[str, Option("--method", help="A method's name; see `bench list`.")]
Profile = Annotated[str, Option(help="smoke, laptop or paper.")]
Seed = Annotated[int, Option(min=0)]
Set = Annotated[list[str] | None, Option("--set", metavar="METHOD.KEY=VALUE", help="Change a setting. Repeatable.")]
Config = Annotated[Path | None, Option(help="A TOML file with a table of settings for each method.")]
Plugin = Annotated[list[Path] | None, Option(help="A Python file that registers methods. Repeatable.")]
Devices = Annotated[int, Option(help="GPUs (or CPU processes) for each fine-tuning.")]
Executor = Annotated[str, Option(help="local or ray.")]
DataDir = Annotated[Path | None, Option(help="Where datasets are. Default: BENCH_DATA_DIR, or your data folder.")]
CacheDir = Annotated[Path | None, Option(help="Where models are kept. Default: BENCH_CACHE_DIR, or your cache folder.")]
Out = Annotated[Path, Option(help="The folder of stored results and pages.")]


def shared(
    profile: str, set_: Set, config: Config, plugin: Plugin, devices: int, data_dir: DataDir, cache_dir: CacheDir
) -> "Options":
    return {
        "profile": profile,
        "overrides": _overrides(set_ or ()),
        "config": config,
        "plugins": plugin,
        "devices": devices,
        "data_dir": data_dir,
        "cache_dir": cache_dir,
    }


def assignments(flag: str, given: Iterable[str], form: str) -> dict[str, str]:
    parts = [text.partition("=") for text in given]
    for name, sign, _ in parts:
        if not name.strip() or not sign:
            raise UserError(f"'{name}{sign}' is not of the form {flag} {form}.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _overrides(given: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Values stay text for the method's config to convert, except for lists and null, which are read as JSON."""
    overrides: dict[str, dict[str, Any]] = {}
    for name, value in assignments("--set", given, "METHOD.KEY=VALUE").items():
        method, _, key = name.rpartition(".")
        if not method:
            raise UserError(f"'{name}' names no method. Write --set METHOD.{name}={value}.")
        try:
            overrides.setdefault(method, {})[key] = json.loads(value) if value[:1] == "[" or value == "null" else value
        except ValueError:
            raise UserError(f"'{value}' is not a JSON list. Write it like [1, 2].") from None
    return overrides
