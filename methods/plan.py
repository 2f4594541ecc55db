"""A method with its settings resolved, and the key that its cached work goes by."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAliasType, get_origin

from pydantic import ValidationError

from cirp.devices import Precision
from cirp.files import digest_path
from methods.corpus import CONTENT, Input
from methods.errors import Skip, UserError, unknown
from methods.fingerprint import code_digest
from methods.method import Method, Profile
from methods.registry import Entry, Registry
from methods.storage import digest

type Overrides = Mapping[str, Mapping[str, Any]]
"""Settings by method, as `--set` and `--config` give them."""


@dataclass(frozen=True)
class Plan:
    entry: Entry
    method: Method
    prerequisites: Mapping[str, Plan]
    profile_defaults: Mapping[str, Any]
    precision: Precision

    @property
    def name(self) -> str:
        return self.entry.name

    @cached_property
    def family_tree(self) -> list[Plan]:
        """This plan, and all that it builds on."""
        return [self, *(plan for other in self.prerequisites.values() for plan in other.family_tree)]

    @cached_property
    def code(self) -> str:
        modules = {cls.__module__ for cls in type(self.method).__mro__ if issubclass(cls, Method)}
        return code_digest(*modules - {"__main__"}) + self.entry.script_code

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings that can change a result. A local file or folder appears by its name and content's digest."""
        config = self.method.config
        literals = {name for name, about in type(config).model_fields.items() if _is_choice(about.annotation)}
        values = config.model_dump(mode="json", exclude=set(self.method.incidental))
        return {name: value if name in literals else self._portable(value) for name, value in values.items()}

    @property
    def choices(self) -> dict[str, str]:
        """All that the result depends on besides code: the settings, and what the method resolves them to."""
        return {"settings": digest(self.config), **({} if isinstance(self._resolved, Skip) else self._resolved)}

    @cached_property
    def depends_on(self) -> dict[str, str]:
        """All that the key covers, under names that can tell a user what has changed."""
        found: dict[str, str] = {}
        for plan in self.family_tree:
            parts = {"code": plan.code, **plan.choices}
            found |= {f"the {part} of {plan.name}": value for part, value in parts.items()}
        return found

    @property
    def key(self) -> str:
        return digest(self.name, self.depends_on)

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from the profile's, here or in a method that this one builds on."""
        return {
            f"{plan.name}.{name}": value
            for plan in self.family_tree
            for name, value in plan.config.items()
            if value != plan.profile_defaults.get(name)
        }

    @property
    def reads_log(self) -> bool:
        """A method that declares no inputs may read anything."""
        return any(not plan.entry.reads or plan.entry.reads - CONTENT for plan in self.family_tree)

    def unavailable(self, offered: frozenset[Input]) -> str:
        """Why weights that it would use on data with these inputs cannot be had, or the empty string."""
        if self.entry.lacks(offered):
            return ""
        own = str(self._resolved) if isinstance(self._resolved, Skip) else ""
        return own or next(filter(None, (plan.unavailable(offered) for plan in self.prerequisites.values())), "")

    @cached_property
    def _resolved(self) -> Mapping[str, str] | Skip:
        try:
            return self.method.resolve(self.precision)
        except Skip as skip:
            return skip

    def _portable(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._portable(part) for part in value]
        if isinstance(value, dict):
            return {key: self._portable(part) for key, part in value.items()}
        if not isinstance(value, str) or not value.strip("./") or value in self.prerequisites:
            return value
        if os.path.exists(local := os.path.expanduser(value)):  # noqa: PTH110, PTH111  (Path raises on long text)
            return f"{Path(local).resolve().name}@{digest_path(Path(local))[:12]}"
        return Path(value).name if Path(local).is_absolute() else value


def _is_choice(annotation: Any) -> bool:
    if isinstance(annotation, TypeAliasType):
        return _is_choice(annotation.__value__)
    return get_origin(annotation) is Literal


def make_plan(
    registry: Registry,
    name: str,
    profile: Profile,
    overrides: Overrides,
    precision: Precision = "fp32",
    _via: tuple[str, ...] = (),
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
        other: make_plan(registry, other, profile, overrides, precision, (*_via, name)) for other in method.builds_on()
    }
    defaults = config_class.model_construct(**preset).model_dump(mode="json", warnings=False)
    return Plan(entry, method, prerequisites, defaults, precision)
