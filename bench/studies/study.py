"""Runs studies and puts them on the leaderboard."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from bench.arguments import choice, words
from bench.report.ownership import check_output
from bench.report.site import write_pages
from bench.results.records import Study
from bench.results.store import Store
from bench.runs.boards import board_of
from bench.runs.setup import Options, make_setup
from bench.runs.task import make_tasks
from bench.studies.geometry import cases, projection, similarity
from bench.studies.lab import Lab, design
from bench.studies.quality import ablation, cold, pruning

STUDIES = {each.__name__: each for each in (ablation, cold, pruning, similarity, projection, cases)}


def study(
    name: str | Iterable[str],
    datasets: str | Path | Iterable[str | Path] = "demo",
    *,
    seed: int = 0,
    out: str | Path = "leaderboard",
    **options: Unpack[Options],
) -> list[Study]:
    """Run the named studies, or `all`, on each dataset. Each replaces that dataset's earlier study of its name."""
    asked = [choice("study", word, [*STUDIES, "all"]) for word in words(name)]
    setup, store, finished = make_setup(**options), Store(Path(out)), []
    store.studies()  # a damaged file should stop the command before any training
    tasks = make_tasks(setup, datasets, "warm,cold", candidates="bundles", as_run_of=design()["subject"])
    check_output(store, {task.source.name for task in tasks})
    with setup.runner() as runner:
        for warm, unseen in zip(tasks[::2], tasks[1::2], strict=True):
            facts = board_of(setup, warm).facts
            for chosen in STUDIES if "all" in asked else asked:
                lab = Lab(setup, runner, {"warm": warm, "cold": unseen}, seed)
                rows, claims = STUDIES[chosen](lab)
                finished.append(
                    Study(
                        name=chosen,
                        dataset=warm.source.name,
                        profile=setup.profile.value,
                        facts=facts,
                        changes=setup.plan(design()["subject"]).changes,
                        rows=rows,
                        claims=claims,
                        notes=lab.notes,
                    )
                )
                store.save_study(finished[-1])
    write_pages(store)
    return finished
