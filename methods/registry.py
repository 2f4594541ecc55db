"""Finds methods: built-in ones, plugin files and packages' entry points all register the same way."""

import importlib
import importlib.util
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path

from methods.corpus import CONTENT, Input, describe
from methods.errors import UserError, explain, unknown
from methods.fingerprint import script_digest
from methods.method import Family, Method, MethodConfig
from methods.storage import digest

ENTRY_POINT_GROUP = "bundle_bench.methods"
NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
ENTRIES = "__registered_methods__"


@dataclass(frozen=True)
class Entry:
    """A method's metadata."""

    name: str
    method: type[Method]
    family: Family
    needs: frozenset[Input]
    any_of: frozenset[Input]
    cold: bool
    by_name_only: bool = False
    script_code: str = ""
    """The digest of a method from a script or notebook, whose source a worker cannot see."""

    @property
    def summary(self) -> str:
        return (self.method.__dict__.get("__doc__") or "").strip().split("\n")[0]

    @property
    def reads(self) -> frozenset[Input]:
        return self.needs | self.any_of

    def lacks(self, offered: frozenset[Input]) -> str:
        """Why data with these inputs does not suit the method, or the empty string."""
        if absent := self.needs - offered:
            return f"needs {' and '.join(describe(absent))}, which the data lacks"
        if self.any_of and not self.any_of & offered:
            return f"needs {' or '.join(describe(self.any_of))}, which the data lacks"
        return ""


def register[M: type[Method]](
    name: str,
    *,
    family: Family,
    needs: Iterable[Input] = (),
    any_of: Iterable[Input] = (),
    cold: bool | None = None,
    by_name_only: bool = False,
) -> Callable[[M], M]:
    """Make a method known under `name`.

    The data must have all of `needs` and one of `any_of`. `cold` says whether the method can embed an item that is
    not in the log; by default it can, unless the log is all that it reads. `by_name_only` keeps it out of `all` and
    of its family's group.
    """
    if not NAME.fullmatch(name) or name in {"all", *(family.lower() for family in Family)}:
        raise UserError(f"'{name}' cannot name a method. Use lower-case letters, digits, '-', '_' and '.'.")
    required, optional = frozenset(map(Input, needs)), frozenset(map(Input, any_of))
    reads = required | optional

    def add(method: M) -> M:
        embeds_unseen = bool(reads & CONTENT or not reads) if cold is None else cold
        entry = Entry(name, method, Family(family), required, optional, embeds_unseen, by_name_only)
        # Kept on the module, so that one run's plugins do not show up in the next.
        vars(sys.modules[method.__module__]).setdefault(ENTRIES, []).append(entry)
        return method

    return add


@dataclass
class Registry:
    """The methods that a run can use, and the plugins that could not be loaded."""

    entries: dict[str, Entry] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    """The plugin files that were loaded."""

    def __getitem__(self, name: str) -> Entry:
        if name in self.broken:
            raise UserError(f"The plugin '{name}' {self.broken[name]}")
        if name not in self.entries:
            for module in list(sys.modules.values()):
                if any(entry.name == name for entry in getattr(module, "__dict__", {}).get(ENTRIES, [])):
                    raise UserError(f"'{name}' is defined in {module.__file__}. Name that file as a plugin.")
            raise unknown("method", name, self.entries)
        return self.entries[name]

    def select(self, words: Iterable[str]) -> list[str]:
        """The names meant by a mix of names, families and `all`."""
        chosen: list[str] = []
        grouped = [entry for entry in self.entries.values() if not entry.by_name_only]
        for word in map(str.lower, words):
            group = [entry.name for entry in grouped if word in ("all", entry.family.lower())]
            chosen += group or [word if word in self.broken else self[word].name]
            chosen += self.broken if word == "all" else []
        return list(dict.fromkeys(chosen))

    def load(self, label: str, source: str, import_module: Callable[[], str]) -> bool:
        """Add the methods of a module and its submodules. If it fails, note that under the names in its source."""
        try:
            with redirect_stdout(sys.stderr):  # standard output is for the command's answer
                root = import_module()
            modules = [sys.modules[root]]
            if hasattr(modules[0], "__path__"):  # a package
                modules += [module for name, module in list(sys.modules.items()) if name.startswith(f"{root}.")]
            found: list[Entry] = [entry for module in modules for entry in vars(module).get(ENTRIES, [])]
            if not found:
                raise UserError("it registers no method; put @register(...) on a Method class")
            for entry in found:
                if self.entries.get(entry.name, entry) is not entry:
                    raise UserError(f"the name '{entry.name}' is taken; choose another")
        except (Exception, SystemExit) as error:
            named = [name for name in re.findall(r"@register\(\s*[\"'](.+?)[\"']", source) if NAME.fullmatch(name)]
            fallback = re.sub(r"[^a-z0-9._-]", "-", label.lower())
            free = [name for name in [*named, fallback] if name not in self.entries] or [f"{fallback}-plugin"]
            reason = f"failed to import: {explain(error)}"
            self.broken.update(dict.fromkeys(free[: max(len(named), 1)], reason))
            return False
        self.entries.update({entry.name: entry for entry in found})
        return True


def script_methods() -> tuple[tuple[Entry, ...], dict[str, str]]:
    """The methods that the running script or notebook defines, and the problem of each that no worker could get."""
    # A cell that is run again replaces its method.
    latest = {entry.name: entry for entry in vars(sys.modules["__main__"]).get(ENTRIES, [])}
    found, problems = [], {}
    for name, entry in latest.items():
        try:
            # pydantic builds a config on its first use, which would change the digest.
            for config in (MethodConfig, entry.method.Config):
                config.model_rebuild()
            found.append(replace(entry, script_code=script_digest(entry.method)))
        except Exception as error:
            problems[name] = f"cannot be sent to the worker process ({explain(error)}). Put it in a plugin file."
    return tuple(found), problems


def discover(plugins: Iterable[Path] = (), extra: Iterable[Entry] = (), known_to_load: bool = False) -> Registry:
    """All methods in this package, in installed packages and in the given files, and the `extra` ones."""
    registry, package = Registry(), Path(__file__).parent
    for path in sorted(package.rglob("*.py")):
        # Other modules are helpers, which may import heavy libraries.
        if re.search(r"^@(methods\.)?register\(", source := path.read_text("utf-8", "replace"), re.MULTILINE):
            module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            registry.load(path.stem, source, partial(_import_module, module))
    for name, module in _installed():
        registry.load(name, "", partial(_import_module, module))
    for path in dict.fromkeys(plugin.resolve() for plugin in plugins):
        if not path.is_file():
            raise UserError(f"There is no plugin file '{path}'. Give the path of a Python file.")
        source = path.read_text("utf-8", "replace")
        if registry.load(path.stem, source, partial(_import_file, path, source, known_to_load)):
            registry.files.append(path)
    for entry in extra:
        if registry.entries.setdefault(entry.name, entry) is not entry:
            raise UserError(f"The name '{entry.name}' is taken. Register your method under another.")
    order = list(Family)
    registry.entries = dict(sorted(registry.entries.items(), key=lambda pair: order.index(pair[1].family)))
    return registry


@cache
def _installed() -> list[tuple[str, str]]:
    return [(point.name, point.module) for point in entry_points(group=ENTRY_POINT_GROUP)]


def _import_module(name: str) -> str:
    return importlib.import_module(name).__name__


def _import_file(path: Path, source: str, known_to_load: bool) -> str:
    name = f"bench_plugin_{digest(str(path), source)}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            raise UserError("a plugin's file name must end in .py")
        if not known_to_load and not _survives_import(path, source):
            raise UserError("importing it ends the process")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # for the plugin's own helper modules
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled afresh: Python's bytecode cache misses an edit made within a second.
            exec(spec.loader.source_to_code(path.read_bytes(), str(path)), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return name


@cache
def _survives_import(path: Path, source: str) -> bool:
    """Import a plugin in a process of its own first, since an import that crashes cannot be caught."""
    script = (
        "import runpy, sys\n"
        "sys.path[:] = sys.argv[2:]\n"
        "try: runpy.run_path(sys.argv[1])\n"
        "except BaseException: pass\n"
        "print('survived')"
    )
    command = [sys.executable, "-c", script, str(path), *sys.path, str(path.parent)]
    return b"survived" in subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
