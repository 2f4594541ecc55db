"""The options that every command shares, checked and resolved."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, Unpack

from bench.arguments import choice, words
from bench.folders import cache_folder, data_folder
from bench.results.records import Tuning
from bench.runs.cluster import Cluster, joins_cluster
from bench.runs.devices import find_device, visible_gpus
from bench.runs.jobs import Runner
from bench.runs.overrides import combinations, read_config
from bench.runs.worker import Worker
from methods.device import Device
from methods.errors import UserError, unknown
from methods.fingerprint import forget_code
from methods.method import Profile
from methods.plan import Overrides, Plan, make_plan
from methods.registry import Entry, Registry, discover, script_methods


class Options(TypedDict, total=False):
    """Keyword arguments of every function that runs a method. None stands for the default."""

    profile: str | None
    overrides: Overrides | None
    config: Path | str | None
    plugins: Sequence[Path | str] | None
    pretrain: str | Sequence[Path | str] | None
    device: str | None
    devices: int | None
    executor: str | None
    time_limit: float | None
    rerun: bool | None
    data_dir: Path | str | None
    cache_dir: Path | str | None


@dataclass(frozen=True)
class Setup:
    profile: Profile
    overrides: dict[str, dict[str, Any]]
    tunings: dict[str, Tuning]
    plugin_files: tuple[Path, ...]
    """Those that import. Workers get no others."""
    broken_plugins: dict[str, str]
    script_methods: tuple[Entry, ...]
    """Those of the calling script or notebook. Workers get them by value."""
    pretrain: tuple[str, ...]
    device: Device
    worker_environment: dict[str, str]
    on_ray: bool
    time_limit: float | None
    rerun_since: float
    """Under `--rerun`, when the command began. Else 0."""
    data_dir: Path
    cache_dir: Path

    @cached_property
    def registry(self) -> Registry:
        registry = discover(self.plugin_files, self.script_methods, known_to_load=True)
        registry.broken |= self.broken_plugins
        return registry

    @cached_property
    def _plans(self) -> dict[str, Plan]:
        return {}

    def plan(self, method: str) -> Plan:
        if method not in self._plans:
            with redirect_stdout(sys.stderr):  # a plugin may print, and standard output is for the command's answer
                plan = make_plan(self.registry, method, self.profile, self.overrides, self.device.precision)
            self._plans[method] = plan
        return self._plans[method]

    def with_settings(self, method: str, **settings: Any) -> Setup:
        return replace(self, overrides={**self.overrides, method: {**self.overrides.get(method, {}), **settings}})

    @contextmanager
    def runner(self) -> Iterator[Runner]:
        with closing(
            Cluster(self.device.count, self.time_limit)
            if self.on_ray
            else Worker(self.time_limit, self.worker_environment)
        ) as runner:
            yield runner

    def __getstate__(self) -> dict[str, Any]:
        """A worker finds and plans the methods for itself, from the code that it has imported."""
        return {name: value for name, value in vars(self).items() if name not in ("registry", "_plans")}


def make_setup(**options: Unpack[Options]) -> Setup:
    setup, *others = make_setups(**options)
    if others:
        raise UserError("Only `run` takes a list of values for a setting. Give one value.")
    return setup


def make_setups(**options: Unpack[Options]) -> list[Setup]:
    """A setup for each combination of listed settings."""
    if extra := sorted(set(options) - set(Options.__annotations__)):
        raise unknown("option", extra[0], Options.__annotations__)
    forget_code()
    config, time_limit = options.get("config"), options.get("time_limit")
    overrides, tunings = read_config(Path(config)) if config else ({}, {})
    for method, settings in (options.get("overrides") or {}).items():
        overrides[method] = {**overrides.get(method, {}), **settings}
        tunings.pop(method, None)  # its settings are no longer the tuned ones
    if time_limit is not None and not 0 < time_limit < 1e9:
        raise UserError(f"The time limit is {time_limit:g}. Give a number of seconds above 0.")
    from_script, unsendable = script_methods()
    registry = discover(map(Path, options.get("plugins") or ()), from_script)
    profile = Profile(choice("profile", options.get("profile") or "laptop", Profile))
    on_ray = choice("executor", options.get("executor") or "local", ("local", "ray")) == "ray"
    asked_device, cache_dir = (options.get("device") or "auto").lower(), cache_folder(options.get("cache_dir"))
    setup = Setup(
        profile=profile,
        overrides=overrides,
        tunings=tunings,
        plugin_files=tuple(registry.files),
        broken_plugins=registry.broken | unsendable,
        script_methods=from_script,
        pretrain=tuple(words(options.get("pretrain"))),
        device=_device(asked_device, options.get("devices"), profile, on_ray, cache_dir),
        worker_environment=visible_gpus(asked_device),
        on_ray=on_ray,
        time_limit=time_limit,
        rerun_since=time.time() if options.get("rerun") else 0,
        data_dir=data_folder(options.get("data_dir")),
        cache_dir=cache_dir,
    )
    setups = [replace(setup, overrides=each) for each in combinations(overrides, registry)]
    for each in setups:
        for method in overrides.keys() - setup.broken_plugins.keys():
            each.plan(method)  # a mistyped setting is an error even if its method does not run
    return setups


def _device(asked: str, count: int | None, profile: Profile, on_ray: bool, cache_dir: Path) -> Device:
    if (count := 1 if count is None else count) < 1:
        raise UserError(f"The number of devices is {count}. Give 1 or more.")
    if on_ray and ":" in asked:
        raise UserError(f"Ray gives each task its GPUs, so it cannot honour '{asked}'. Give --device cuda.")
    device = find_device(asked, count, on_ray and joins_cluster(), cache_dir)
    if profile is Profile.PAPER and count > 1 and asked == "auto" and device.kind == "cpu":
        raise UserError(
            f"--devices is {count}, but torch sees no GPU, and the paper profile would take months on a processor. "
            "Check the GPU's driver, use --profile laptop, or insist with --device cpu."
        )
    return device
