"""Times the harness against what a user would pick instead, on the same data and threads."""

from importlib import import_module
from typing import Annotated

import typer
from tabulate import tabulate

from bench.cli import options
from bench.folders import data_folder
from bench.runs.environment import hardware
from methods.errors import Skip, UserError, unknown
from perf.comparison import Comparison

CASES = {
    "relational": "relational.compare",
    "cirp-step": "cirp_step.compare",
    "titles": "encoders.compare_titles",
    "pruning": "pruning.compare",
    "evaluation": "ranking.compare_evaluation",
    "complete": "ranking.compare_completion",
}


def main(
    cases: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(CASES)}. Default: all.")] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Print each ratio with the quality beside it. The data folder must hold `food` and `outfits`."""
    found: list[Comparison] = []
    if mistyped := set(cases or ()) - set(CASES):
        raise typer.BadParameter(str(unknown("case", mistyped.pop(), CASES)))
    for case in cases or CASES:
        typer.echo(f"timing {case}", err=True)
        module, function = CASES[case].split(".")
        try:
            found += getattr(import_module(f"perf.{module}"), function)(data_folder(data_dir))
        except (UserError, Skip) as error:
            typer.echo(f"{case} could not run: {error}", err=True)
    rows = [
        [
            each.work,
            each.baseline,
            f"{each.baseline_seconds:.3g}",
            f"{each.ours_seconds:.3g}",
            *_verdict(each),
            each.quality,
        ]
        for each in found
    ]
    headers = ["Work", "Baseline", "Its seconds", "Ours", "Ratio", "Target", "Quality"]
    typer.echo(tabulate(rows, headers, tablefmt="github", disable_numparse=True))
    for note in dict.fromkeys(each.note for each in found if each.note):
        typer.echo(f"\n{', '.join(dict.fromkeys(each.work for each in found if each.note == note))}: {note}")
    typer.echo(f"\nHardware: {hardware()}.")


def _verdict(each: Comparison) -> tuple[str, str]:
    target = "" if each.target is None else f"{each.target:g}x" + ", missed" * (each.ratio < each.target)
    return f"{each.ratio:.1f}x", target


typer.run(main)
