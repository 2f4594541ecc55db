"""Describes a task's data for the stored results. A repeated run finds that in the cache, and loads no data."""

import numpy as np

from bench.evaluate.suggestions import outside_seed_categories
from bench.protocol.facts import facts_of
from bench.results.records import Board
from bench.runs.progress import Display
from bench.runs.setup import Setup
from bench.runs.task import Task
from bench.runs.watching import images_and_their_folders, packed, state_of, tables_digest, unpacked
from methods.cache import Cache
from methods.corpus import Array, describe
from methods.errors import UserError
from methods.fingerprint import code_digest
from methods.method import Profile
from methods.storage import digest


def board_of(setup: Setup, task: Task) -> Board:
    """Raises where the log leaks the test bundles, or the profile needs more of the data."""
    name = digest(tables_digest(task), code_digest(__name__))

    def make() -> dict[str, Array | str]:
        with Display(f"reading {task.source.name}"):
            watched = images_and_their_folders(task)
            return {"watched": packed(watched), "state": state_of(watched), "board": packed([_board_json(task)])}

    def unchanged(stored: dict[str, Array]) -> bool:
        return str(stored["state"]) == state_of(unpacked(stored["watched"]))

    cache = Cache(setup.cache_dir, setup.rerun_since)
    stored = cache.arrays(cache.folder("tables", name) / "board.npz", make, unchanged)
    board = Board.model_validate_json(unpacked(stored["board"])[0])
    if setup.profile is Profile.PAPER and board.facts.incomplete:
        raise UserError(f"The paper profile needs the complete data. {board.facts.incomplete}")
    return board


def _board_json(task: Task) -> str:
    # Each dataset that is trained on is audited, though only this one's facts are shown.
    facts = {each: facts_of(task.catalogue_of(each), each.layout == "bundlerec") for each in task.trained_on}
    trials, catalogue = task.trials(), task.catalogue_of(task.source)
    bundles = np.concatenate([trial.queries.groups for trial in trials])
    targets = np.concatenate([trial.embedded[trial.queries.targets] for trial in trials])
    users = catalogue.bundles.groupby("bundle")["user"].max().loc[bundles].to_numpy()
    # Numbered by first appearance, so that the loader's numbering of users leaves no trace.
    _, first, inverse = np.unique(np.where(users >= 0, users, -1 - bundles), return_index=True, return_inverse=True)
    return Board(
        key=task.key(trials),
        dataset=task.source.name,
        origin="built in" if task.source.built_in else digest(str(task.source.folder))[:8],
        conditions=task.conditions,
        facts=facts[task.source],
        notes=tuple(dict.fromkeys(note for trial in trials for note in trial.notes)),
        inputs=describe(trials[0].corpus.inputs | trials[0].items(trials[0].embedded).inputs),
        corpus_items=len(trials[0].corpus),
        relations=len(trials[0].corpus.relations),
        candidates=round(np.mean([len(trial.candidates) for trial in trials])),
        cluster_unit="users" if (users >= 0).any() else "bundles",
        clusters=np.argsort(np.argsort(first))[inverse],
        bundle_sizes=np.concatenate([trial.queries.sizes + 1 for trial in trials]),
        target_frequencies=np.bincount(catalogue.interactions.items, minlength=len(catalogue.items))[targets],
        outside_seed_categories=np.concatenate(
            [outside_seed_categories(trial.items(trial.embedded), trial.queries) for trial in trials]
        ),
    ).model_dump_json()
