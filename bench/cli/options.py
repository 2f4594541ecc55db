"""Options that several commands share."""

import json
from annotationlib import Format
from collections.abc import Callable, Iterable
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from methods.errors import UserError

if TYPE_CHECKING:
    from bench.runs.setup import Options

DEFAULT_OUT = Path("leaderboard")

Dataset = Annotated[str, Option("--dataset", "--datasets", help="A built-in name or the path of a dataset folder.")]
Datasets = Annotated[str, Option("--datasets", "--dataset", help="Built-in names or folders, with commas.")]
Method = Annotated[str, Option("--method", help="A method's name; see `bench list`.")]
Seed = Annotated[int, Option(min=0)]
Plugin = Annotated[list[Path] | None, Option(help="A Python file that registers methods. Repeatable.")]
DataDir = Annotated[Path | None, Option(help="Where datasets are. Default: BENCH_DATA_DIR, or your data folder.")]
CacheDir = Annotated[Path | None, Option(help="Where models are kept. Default: BENCH_CACHE_DIR, or your cache folder.")]
Out = Annotated[Path, Option(help="The folder of stored results and pages.")]


def _shared(
    profile: Annotated[str | None, Option(help="smoke, laptop or paper. Default: laptop; smoke for checks.")] = None,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="METHOD.KEY=VALUE", help="Change a setting. Repeatable. `run` tries each of a list."),
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file with a table of settings for each method.")] = None,
    plugin: Plugin = None,
    pretrain: Annotated[
        str | None,
        Option(help="separate, joint, or the datasets to pre-train with. Default: as the profile, or the last run."),
    ] = None,
    device: Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps. Default: cuda if there is a GPU.")] = None,
    devices: Annotated[int, Option(help="GPUs (or CPU processes) for each fine-tuning.")] = 1,
    executor: Annotated[str, Option(help="local or ray.")] = "local",
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="A bound on one method's work.")] = None,
    rerun: Annotated[bool, Option("--rerun", help="Ignore stored results and fitted models.")] = False,
    data_dir: DataDir = None,
    cache_dir: CacheDir = None,
) -> Options:
    return {
        "profile": profile,
        "overrides": _overrides(set_ or ()),
        "config": config,
        "plugins": plugin,
        "pretrain": pretrain,
        "device": device,
        "devices": devices,
        "executor": executor,
        "time_limit": time_limit,
        "rerun": rerun,
        "data_dir": data_dir,
        "cache_dir": cache_dir,
    }


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `_shared`, which it receives as its first argument."""
    # `Options` is not imported here, so that `--help` stays quick.
    own = list(signature(command, annotation_format=Format.FORWARDREF).parameters.values())[1:]
    shared = signature(_shared, annotation_format=Format.FORWARDREF).parameters

    def run(**given: Any) -> None:
        command(_shared(**{name: given.pop(name) for name in shared}), **given)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__signature__ = Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run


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
