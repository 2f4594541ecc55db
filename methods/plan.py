"""A method with its settings resolved, and the key that its cached work goes by."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from cirp.files import digest_path
from methods.errors import UserError, unknown
from methods.fingerprint import code_digest
from methods.method import Method, Profile
from methods.registry import Entry, Registry
from methods.storage import digest

Overrides: TypeAlias = Mapping[str, Mapping[str, Any]]
"""Settings by method, as `--set` and `--config` give them."""


@dataclass(frozen=True)
class Plan:
    entry: Entry
    method: Method
    prerequisites: Mapping[str, Plan]
    profile_defaults: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.entry.name

    @cached_property
    def code(self) -> str:
        classes = [cls for cls in type(self.method).__mro__ if issubclass(cls, Method)]
        return code_digest(*(cls.__module__ for cls in classes))

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings as JSON values. A local file or folder appears by its name and the digest of its content."""
        return {name: _portable(value) for name, value in self.method.config.model_dump(mode="json").items()}

    @cached_property
    def key(self) -> str:
        return digest(self.name, self.code, self.config, [plan.key for plan in self.prerequisites.values()])

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from the profile's, here or in a method that this one builds on."""
        own = {f"{self.name}.{key}": value for key, value in self.config.items() if value != self.profile_defaults[key]}
        return own | {key: value for plan in self.prerequisites.values() for key, value in plan.changes.items()}


def make_plan(
    registry: Registry, name: str, profile: Profile, overrides: Overrides, _via: tuple[str, ...] = ()
) -> Plan:
    """Resolve settings: the config's defaults, then the profile's, then the user's."""
    if name in _via:
        raise UserError(f"Methods build on each other in a circle: {' -> '.join((*_via, name))}.")
    entry = registry[name]
    config_class, preset = entry.method.Config, entry.method.profiles.get(profile, {})
    try:
        config = config_class(**{**preset, **overrides.get(name, {})})
    except ValidationError as error:
        problem = error.errors()[0]
        setting = ".".join(map(str, problem["loc"][:1]))
        if problem["type"] == "extra_forbidden":
            raise unknown(f"setting of {name}", setting, config_class.model_fields) from None
        subject = f"{name}.{setting}" if setting else name
        raise UserError(f"Bad setting for {subject}: {problem['msg']}. See `bench list {name}`.") from None
    method = entry.method(config)
    prerequisites = {
        other: make_plan(registry, other, profile, overrides, (*_via, name)) for other in method.builds_on()
    }
    defaults = config_class.model_construct(**preset).model_dump(mode="json", warnings=False)
    return Plan(entry, method, prerequisites, dict.fromkeys(config_class.model_fields) | defaults)


def _portable(value: Any) -> Any:
    if isinstance(value, list):
        return [_portable(part) for part in value]
    if isinstance(value, dict):
        return {key: _portable(part) for key, part in value.items()}
    if isinstance(value, str) and value.strip("./") and os.path.exists(local := os.path.expanduser(value)):  # noqa: PTH110, PTH111
        path = Path(local).resolve()
        # A bare word such as `cirp` may name a folder by chance, so only its use as a path or a model counts.
        if os.sep in value or path.is_file() or any(path.glob("*config.json")) or any(path.glob("*.safetensors")):
            return f"{path.name}@{digest_path(path)[:12]}"
    elif isinstance(value, str) and (value.startswith("~") or Path(value).is_absolute()):
        return Path(value).name
    return value
