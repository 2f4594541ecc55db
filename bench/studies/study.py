"""Runs studies and puts them on the leaderboard."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from bench.report.site import write_pages
from bench.runs.progress import Display
from bench.runs.records import Study
from bench.runs.setup import Options, choice, make_setup, words
from bench.runs.store import Store
from bench.studies.geometry import cases, projection, similarity
from bench.studies.lab import Lab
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
    specs = setup.specs(words(datasets), ["warm", "cold"])
    with Display() as display:
        for warm, unseen in zip(specs[::2], specs[1::2], strict=True):
            facts = setup.board(warm).facts
            for chosen in STUDIES if "all" in asked else asked:
                lab = Lab(setup, warm, unseen, seed, display)
                rows, claims = STUDIES[chosen](lab)
                finished.append(
                    Study(
                        name=chosen,
                        dataset=warm.source.name,
                        profile=setup.profile.value,
                        facts=facts,
                        changes=lab.subject.changes,
                        rows=rows,
                        claims=claims,
                        notes=lab.notes,
                    )
                )
                store.save_study(finished[-1])
    write_pages(store)
    return finished
