from typing import Annotated

import typer

import bench
from bench.cli import options


def check_method(
    name: Annotated[str, typer.Argument(help="The method's name.")],
    profile: options.Profile = "smoke",
    set_: options.Set = None,
    config: options.Config = None,
    plugin: options.Plugin = None,
    cache_dir: options.CacheDir = None,
) -> None:
    """Run the contract tests on a method."""
    problems = bench.check_method(name, **options.shared(profile, set_, config, plugin, 1, None, cache_dir))
    for check, problem in problems.items():
        typer.echo(f"FAIL  {check}: {problem}" if problem else f"ok    {check}")
    raise typer.Exit(1 if any(problems.values()) else 0)
