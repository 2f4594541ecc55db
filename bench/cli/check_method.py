from typing import TYPE_CHECKING, Annotated

import typer

import bench
from bench.cli import options

if TYPE_CHECKING:
    from bench.runs.setup import Options


@options.with_shared_options
def check_method(
    shared: Options,
    name: Annotated[str, typer.Argument(help="The method's name.")],
) -> None:
    """Run the contract tests on a method."""
    problems = bench.check_method(name, **shared)
    for check, problem in problems.items():
        typer.echo(f"FAIL  {check}: {problem}" if problem else f"ok    {check}")
    raise typer.Exit(1 if any(problems.values()) else 0)
