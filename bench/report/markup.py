"""Markdown and LaTeX in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

LATEX_SYMBOLS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def text(value: object) -> str:
    """Escape for Markdown, on one line."""
    flat = re.sub(r"([\\`*_\[\]|~$])", r"\\\1", " ".join(str(value).split()))
    return flat.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def prose(value: str) -> str:
    """As `text`, but a plain command in backticks stays code."""
    return re.sub(r"\\`([a-z0-9 -]+)\\`", r"`\1`", text(value))


def latex_text(value: object) -> str:
    flat = " ".join(str(value).split())
    return re.sub(r"[\\~^<>|&%$#_{}]", lambda found: LATEX_SYMBOLS.get(found[0], f"\\{found[0]}"), flat)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells must be escaped already."""
    return tabulate(list(rows), headers, tablefmt="github", disable_numparse=True)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def page(*blocks: str) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block) + "\n"


def metric_label(metric: str) -> str:
    """`recall@20` as `R@20`."""
    return metric[0].upper() + metric[metric.index("@") :]
