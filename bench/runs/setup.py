"""The options that every command shares, checked and resolved."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError

from bench.data.source import Source, locate
from bench.folders import cache_folder, data_folder
from bench.runs.prepare import TrialSpec, board_of, forget_datasets
from bench.runs.records import Board, Footing, Tuning
from cirp.devices import native_precision
from methods.errors import UserError, unknown
from methods.fingerprint import forget_code
from methods.method import Profile
from methods.plan import Overrides, Plan, make_plan
from methods.registry import Registry, discover

TUNING_TABLE = "tuning"


class Options(TypedDict, total=False):
    """Keyword arguments of every function that runs a method."""

    profile: str
    overrides: Overrides | None
    config: Path | str | None
    plugins: Sequence[Path | str] | None
    devices: int
    data_dir: Path | str | None
    cache_dir: Path | str | None


@dataclass(frozen=True)
class Setup:
    profile: Profile
    overrides: dict[str, dict[str, Any]]
    plugins: tuple[Path, ...]
    devices: int
    data_dir: Path
    cache_dir: Path
    tunings: dict[str, Tuning]
    loaded_plugins: tuple[Path, ...]
    """Those of `plugins` that import. Workers get no others."""

    def registry(self) -> Registry:
        return discover(self.plugins)

    def plan(self, registry: Registry, method: str) -> Plan:
        return make_plan(registry, method, self.profile, self.overrides, native_precision("cpu"))

    def specs(
        self,
        datasets: Iterable[str | Path],
        settings: Iterable[str] = ("warm",),
        cold_fraction: float | None = None,
        candidates: str = "bundles",
        pretrain: str | None = None,
    ) -> list[TrialSpec]:
        paper = self.profile is Profile.PAPER
        settings = [choice("setting", setting, ("warm", "cold")) for setting in settings]
        candidates = choice("choice of candidates", candidates, ("bundles", "catalogue"))
        pretrain = choice("pre-training", pretrain or ("joint" if paper else "separate"), ("separate", "joint"))
        cold_fraction = (1.0 if paper else 0.5) if cold_fraction is None else cold_fraction
        if not 0 < cold_fraction <= 1:
            raise UserError(f"The cold fraction is {cold_fraction}. Give a number above 0 and at most 1.")
        sources = self._sources(datasets)
        joint = pretrain == "joint" and len(sources) > 1
        partners = tuple(sorted(sources, key=lambda source: source.name)) if joint else ()
        footings = [
            Footing(
                profile=self.profile.value,
                setting=setting,
                cold_fraction=cold_fraction if setting == "cold" else 0,
                candidates=candidates if setting == "warm" else "bundles",
                pretrained_with=tuple(source.name for source in partners),
            )
            for setting in dict.fromkeys(settings)
        ]
        return [TrialSpec(source, footing, partners) for source in sources for footing in footings]

    def board(self, spec: TrialSpec) -> Board:
        board = board_of(spec, self.cache_dir)
        if self.profile is Profile.PAPER and board.facts.incomplete:
            raise UserError(f"The paper profile needs the complete data. {board.facts.incomplete}")
        return board

    def _sources(self, datasets: Iterable[str | Path]) -> list[Source]:
        sources = list(dict.fromkeys(locate(str(name), self.data_dir, self.cache_dir) for name in datasets))
        names = [source.name for source in sources]
        if not sources:
            raise UserError("No dataset was given. Name one, such as --datasets demo.")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UserError(f"Two datasets go by the name '{repeated[0]}'. Rename one of their folders.")
        return sources


def make_setup(**options: Unpack[Options]) -> Setup:
    if extra := sorted(set(options) - set(Options.__annotations__)):
        raise unknown("option", extra[0], Options.__annotations__)
    forget_datasets()
    forget_code()
    config = options.get("config")
    overrides, tunings = _read_config(Path(config)) if config else ({}, {})
    for method, settings in (options.get("overrides") or {}).items():
        overrides[method] = {**overrides.get(method, {}), **settings}
    if (devices := options.get("devices", 1)) < 1:
        raise UserError(f"The number of devices is {devices}. Give 1 or more.")
    plugins = tuple(Path(plugin).resolve() for plugin in options.get("plugins") or ())
    registry = discover(plugins)
    setup = Setup(
        Profile(choice("profile", options.get("profile", "laptop"), Profile)),
        overrides,
        plugins,
        devices,
        data_folder(options.get("data_dir")),
        cache_folder(options.get("cache_dir")),
        tunings,
        tuple(registry.files),
    )
    for method in overrides.keys() - registry.broken.keys():
        setup.plan(registry, method)  # a mistyped setting is an error even if its method does not run
    return setup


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


def _read_config(path: Path) -> tuple[dict[str, dict[str, Any]], dict[str, Tuning]]:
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
    return tables, tunings
