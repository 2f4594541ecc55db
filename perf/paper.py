"""What the paper profile's three trainings cost on one GPU: `python -m perf.paper`."""

from statistics import median

import torch
import typer

from bench.cli import options
from bench.runs.environment import calm_torch, hardware
from bench.runs.setup import make_setup
from cirp.settings import PAPER_BLIP_FT, PAPER_CIRP, PAPER_CLIP_FT, BlipSettings, FinetuneSettings, PretrainSettings
from cirp.sources import BLIP_MODEL, Source
from perf.steps import Workload

PAPER_ITEMS, PAPER_PAIRS = 469_153, 1_440_000
"""The pairs are about those that pruning leaves."""
BLIP = Source("blip", BLIP_MODEL, projected=False)
TRAININGS = {
    "clip-ft": (Source(), FinetuneSettings.model_validate(PAPER_CLIP_FT), PAPER_ITEMS),
    "blip-ft": (BLIP, BlipSettings.model_validate(PAPER_BLIP_FT), PAPER_ITEMS),
    "cirp": (BLIP, PretrainSettings.model_validate(PAPER_CIRP), PAPER_PAIRS),
}


def main(data_dir: options.DataDir = None) -> None:
    """Time some steps of each on `outfits`, and multiply by the paper's number of steps."""
    calm_torch()
    setup = make_setup(data_dir=data_dir, device="cuda")
    typer.echo("| training | steps | ms a step | hours | GPU memory, GB |\n|---|---|---|---|---|")
    for name, (source, settings, examples) in TRAININGS.items():
        torch.cuda.reset_peak_memory_stats()
        seconds = Workload.of(settings, setup).our_step_seconds(source)
        steps = settings.epochs * examples // settings.batch_size
        step = f"{1000 * median(seconds):.0f} ({1000 * min(seconds):.0f} to {1000 * max(seconds):.0f})"
        hours, memory = steps * median(seconds) / 3600, torch.cuda.max_memory_allocated() / 1e9
        typer.echo(f"| `{name}` | {round(steps, -3):,} | {step} | {hours:.1f} | {memory:.1f} |")
    typer.echo(f"\nHardware: {hardware()}.")


typer.run(main)
