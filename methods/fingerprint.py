"""A digest of a module's code, with all of its own project's code that it imports."""

import ast
import hashlib
import sys
from functools import lru_cache
from pathlib import Path

from methods.storage import digest

PROJECT_ROOT = Path(__file__).parent.parent
PROJECT_PACKAGES = ("bench", "methods", "cirp")


def code_digest(*module_names: str) -> str:
    """Follows imports, also those inside functions, through this project and the module's own package or folder."""
    sources: dict[Path, bytes] = {}
    for module_name in module_names:
        start = Path(str(sys.modules[module_name].__file__))
        top, *rest = module_name.split(".")
        home = start.parents[len(rest) + (start.stem == "__init__")]
        # A lone file may import its neighbours; in a package folder the neighbours are other people's libraries.
        lone_file = not rest and start.stem != "__init__" and home.name not in ("site-packages", "dist-packages")
        pending = [start]
        while pending:
            path = pending.pop()
            if path in sources:
                continue
            sources[path] = path.read_bytes()
            for level, name in _imports(sources[path]):
                parts = name.split(".")
                if level:
                    pending += _files(path.parents[level - 1], parts)
                elif parts[0] in PROJECT_PACKAGES:
                    pending += _files(PROJECT_ROOT, parts)
                elif lone_file or parts[0] == top:
                    pending += _files(home, parts)
    return digest(sorted(hashlib.sha256(source).hexdigest() for source in sources.values()))


def _files(root: Path, parts: list[str]) -> list[Path]:
    base = root.joinpath(*parts)
    return [path for path in (base.parent / f"{base.name}.py", base / "__init__.py") if path.is_file()]


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> list[tuple[int, str]]:
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            found += [(node.level, node.module or "__init__")]
            found += [(node.level, prefix + alias.name) for alias in node.names]
    return found
