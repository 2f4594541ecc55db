"""A digest of code: a module's, with all of its own project's code that it imports. Comments do not count."""

import ast
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from methods.storage import digest

PROJECT_ROOT = Path(__file__).parent.parent
PROJECT_PACKAGES = ("bench", "methods", "cirp")


@dataclass(frozen=True)
class Module:
    digest: str
    imports: list[tuple[int, str]]
    """Each with its number of leading dots."""


def script_digest(defined: type) -> str:
    """A class from a script or a notebook, with the values of the variables that it uses. Each process has its own."""
    import cloudpickle

    return digest(cloudpickle.dumps(defined).hex())


def code_digest(*module_names: str) -> str:
    """Follows imports, also those inside functions, through this project and the module's own package or folder."""
    found: dict[Path, Module] = {}
    for module_name in module_names:
        start = Path(str(sys.modules[module_name].__file__))
        top, *rest = module_name.split(".")
        home = start.parents[len(rest) + (start.stem == "__init__")]
        # A lone file may import its neighbours; in a package folder the neighbours are other people's libraries.
        lone_file = not rest and start.stem != "__init__" and home.name not in ("site-packages", "dist-packages")
        pending = [start]
        while pending:
            path = pending.pop()
            if path in found:
                continue
            found[path] = _read(path)
            for level, name in found[path].imports:
                parts = name.split(".")
                if level:
                    pending += _files(path.parents[level - 1], parts)
                elif parts[0] in PROJECT_PACKAGES:
                    pending += _files(PROJECT_ROOT, parts)
                elif lone_file or parts[0] == top:
                    pending += _files(home, parts)
    return digest(sorted(module.digest for module in found.values()))


def forget_code() -> None:
    """A worker keeps the digests of the code that it has imported. Each command starts afresh."""
    _read.cache_clear()


def _files(root: Path, parts: list[str]) -> list[Path]:
    base = root.joinpath(*parts)
    return [path for path in (base.parent / f"{base.name}.py", base / "__init__.py") if path.is_file()]


@cache
def _read(path: Path) -> Module:
    return _parse(path.read_bytes())


@cache
def _parse(source: bytes) -> Module:
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            imports += [(node.level, node.module or "__init__")]
            imports += [(node.level, prefix + alias.name) for alias in node.names]
    return Module(digest(_outline(tree)), imports)


def _outline(node: Any) -> Any:
    """The syntax tree without docstrings. Empty fields are left out, since each Python version adds some."""
    if isinstance(node, list):
        return [_outline(part) for part in node if not _says_nothing(part)]
    if isinstance(node, ast.AST):
        parts = {name: _outline(value) for name, value in ast.iter_fields(node) if value is not None}
        return [type(node).__name__, {name: part for name, part in parts.items() if part}]
    return repr(node)


def _says_nothing(node: Any) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
