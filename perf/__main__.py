"""Times the harness against what a user would pick instead, on the same data and threads."""

from importlib import import_module
from statistics import median
from typing import Annotated

import typer

from bench.cli import options
from bench.runs.environment import calm_torch, hardware
from bench.runs.setup import make_setup
from methods.errors import Skip, UserError, unknown
from perf.comparison import Comparison

CASES = {
    "titles": "encoders.compare_titles",
    "images": "encoders.compare_images",
    "blip": "encoders.compare_blip",
    "cirp-step": "cirp_step.compare",
    "relational": "relational.compare",
    "implicit": "baskets.compare_implicit",
    "lenskit": "baskets.compare_lenskit",
    "evaluation": "ranking.compare_evaluation",
    "complete": "ranking.compare_completion",
}


def main(
    cases: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(CASES)}. Default: all.")] = None,
    data_dir: options.DataDir = None,
    device: Annotated[str, typer.Option(help="cpu or cuda, for the encoders and for training.")] = "cpu",
) -> None:
    """Print each ratio with the quality beside it. The data folder must hold `food`, `outfits` and `retail`.

    The case `lenskit` needs that package, which is no dependency of ours.
    """
    if mistyped := set(cases or ()) - set(CASES):
        raise typer.BadParameter(str(unknown("case", mistyped.pop(), CASES)))
    calm_torch()
    setup = make_setup(data_dir=data_dir, device=device)
    typer.echo("| Work | Baseline | Its seconds | Ours | Ratio | Quality |\n|---|---|---|---|---|---|")
    for case in cases or CASES:
        module, function = CASES[case].split(".")
        try:
            for comparison in getattr(import_module(f"perf.{module}"), function)(setup):
                typer.echo(_row(comparison))
        except (UserError, Skip, ModuleNotFoundError) as error:
            typer.echo(f"{case} could not run: {error}", err=True)
    typer.echo(f"\nHardware: {hardware()}.")


def _row(each: Comparison) -> str:
    ratio = "over " * each.gave_up + f"{each.ratio:.1f}x" if each.alike else "-"
    cells = [each.work, each.baseline, _spread(each.baseline_seconds), _spread(each.our_seconds), ratio, each.quality]
    return f"| {' | '.join(cells)} |"


def _spread(seconds: list[float]) -> str:
    return f"{median(seconds):.3g}" + f" ({min(seconds):.3g} to {max(seconds):.3g})" * (len(seconds) > 1)


typer.run(main)
