from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import bench
from bench.cli import options


def leaderboard(
    out: options.Out = options.DEFAULT_OUT,
    check: Annotated[bool, Option("--check", help="Write nothing; fail if a page is out of date.")] = False,
    embed: Annotated[Path | None, Option(help="A Markdown file whose marked region holds the headline table.")] = None,
) -> None:
    """Regenerate every page from the stored results."""
    stale = bench.leaderboard(out, check=check, embed=embed)
    for path in stale:
        typer.echo(f"{'Out of date' if check else 'Wrote'}: {path}")
    if check and stale:
        typer.echo("Run the command without --check to regenerate them.", err=True)
        raise typer.Exit(1)
    typer.echo(f"The pages are up to date: {out / 'README.md'}")
