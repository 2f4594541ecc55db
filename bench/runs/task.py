"""A task: one dataset under one set of conditions."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bench.arguments import choice, words
from bench.data.load import load
from bench.data.source import Source, locate
from bench.protocol import assessment, folds, trial
from bench.protocol.corpus import Catalogue
from bench.protocol.trial import Trial
from bench.results.records import SETTINGS, Conditions
from bench.results.store import write_file
from bench.runs.progress import say
from bench.runs.setup import Setup
from bench.runs.stamps import remembered_digests
from methods.cache import Cache
from methods.errors import UserError
from methods.fingerprint import code_digest
from methods.method import Profile
from methods.storage import digest

SOURCES = TypeAdapter(tuple[Source, ...])
SAME_PROTOCOL = {"b49086169dfa1b64": "2b1d6ab5da1b84c2"}
"""From the digest of today's protocol code to the name of the published tables' protocol, whose ranks it gives.
A quicker way to the same ranks thus keeps users' tables in use, while any other edit starts new ones."""


@dataclass(frozen=True)
class Task:
    """It is small, and any process can load its data from it."""

    source: Source
    conditions: Conditions
    trained_on: tuple[Source, ...]
    """The dataset itself, or all datasets of a joint pre-training."""
    cache_dir: Path
    rerun_since: float

    @property
    def label(self) -> str:
        return f"{self.source.name} {self.conditions.setting}"

    @property
    def trial(self) -> Trial:
        """The training data and the test queries. In the supervised setting, those without any bundle to train on."""
        return _trial(self)

    def catalogue_of(self, source: Source) -> Catalogue:
        return _catalogue(source, self.cache_dir, self.rerun_since)

    def trials(self) -> list[Trial]:
        """What is scored: the trial, or each fold."""
        if self.conditions.setting != "supervised":
            return [self.trial]
        catalogues = {source: self.catalogue_of(source) for source in self.trained_on}
        return folds.make_folds(catalogues[self.source], self.conditions.folds, list(catalogues.values()))

    def key(self, trials: Iterable[Trial]) -> str:
        """The key of the table that the scores on these trials belong to."""
        return digest([each.key for each in trials], self.conditions.model_dump())


def protocol_code() -> str:
    code = code_digest(trial.__name__, folds.__name__, assessment.__name__)
    return SAME_PROTOCOL.get(code, code)


def make_tasks(
    setup: Setup,
    datasets: str | Path | Iterable[str | Path],
    settings: str | Iterable[str] = "warm",
    cold_fraction: float | None = None,
    candidates: str | None = None,
    fold_count: int = 5,
    as_run_of: str = "",
    for_tables: bool = True,
) -> list[Task]:
    """With `as_run_of`, a dataset is pre-trained with those that `run` last used for that method.

    Only tasks `for_tables` name their protocol. Reading its code takes longer than a basket's answer.
    """
    forget_datasets()
    chosen = dict.fromkeys(choice("setting", setting, SETTINGS) for setting in words(settings))
    if not chosen:
        raise UserError(f"No setting was given. Choose from: {', '.join(SETTINGS)}.")
    cold_fraction = (1.0 if setup.profile is Profile.PAPER else 0.5) if cold_fraction is None else cold_fraction
    if not 0 < cold_fraction <= 1:
        raise UserError(f"The cold fraction is {cold_fraction}. Give a number above 0 and at most 1.")
    sources, tasks = _sources(setup, words(datasets)), []
    protocol = protocol_code() if for_tables else ""
    for source in sources:
        ranked = choice("choice of candidates", candidates or source.candidates, ("bundles", "catalogue"))
        trained_on = _partners(setup, source, sources)
        if as_run_of:
            trained_on = _as_last_run(setup, source, as_run_of, trained_on)
        for setting in chosen:
            conditions = Conditions(
                profile=setup.profile.value,
                setting=setting,
                cold_fraction=cold_fraction if setting == "cold" else 0,
                candidates=ranked if setting == "warm" else "bundles",
                pretrained_with=tuple(each.name for each in trained_on) if len(trained_on) > 1 else (),
                folds=fold_count if setting == "supervised" else 0,
                protocol=protocol,
            )
            tasks.append(Task(source, conditions, trained_on, setup.cache_dir, setup.rerun_since))
    return tasks


def remember_partners(setup: Setup, tasks: Iterable[Task], methods: Sequence[str]) -> None:
    """Lets the other commands find the model that `run` trained."""
    for task in tasks:
        for method in methods if task.conditions.setting == "warm" else ():
            write_file(_partners_file(setup, task.source, method), SOURCES.dump_json(task.trained_on))


def forget_datasets() -> None:
    """Drop what this process has loaded."""
    _catalogue.cache_clear()
    _trial.cache_clear()


@lru_cache(maxsize=8)
def _catalogue(source: Source, cache_dir: Path, since: float) -> Catalogue:
    return Catalogue(load(source), partial(remembered_digests, cache_dir, since))


@lru_cache(maxsize=2)
def _trial(task: Task) -> Trial:
    conditions, catalogues = task.conditions, {source: task.catalogue_of(source) for source in task.trained_on}
    whole = conditions.candidates == "catalogue"
    return trial.make_trial(catalogues[task.source], conditions.cold_fraction, whole, list(catalogues.values()))


def _sources(setup: Setup, datasets: Iterable[str]) -> list[Source]:
    sources = list(dict.fromkeys(locate(name, setup.data_dir, setup.cache_dir) for name in datasets))
    names = [source.name for source in sources]
    if not sources:
        raise UserError("No dataset was given. Name one, such as --datasets demo.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two datasets go by the name '{repeated[0]}'. Rename one of their folders.")
    return sources


def _partners(setup: Setup, source: Source, asked_together: list[Source]) -> tuple[Source, ...]:
    match [word.lower() for word in setup.pretrain]:
        case ["joint"]:
            others = asked_together
        case ["separate"]:
            others = []
        case []:
            others = asked_together if setup.profile is Profile.PAPER else []
        case _:
            others = _sources(setup, setup.pretrain)
    return _with(source, others)


def _as_last_run(setup: Setup, source: Source, method: str, asked: tuple[Source, ...]) -> tuple[Source, ...]:
    """The last run decides, unless the user has named the datasets or asked for separate training."""
    joint, partners = [word.lower() for word in setup.pretrain] == ["joint"], asked
    if not setup.pretrain or (joint and len(asked) == 1):
        with suppress(FileNotFoundError, ValidationError):
            partners = _with(source, SOURCES.validate_json(_partners_file(setup, source, method).read_bytes()))
    if joint and len(partners) == 1:
        raise UserError(
            f"No run has pre-trained '{method}' jointly. Name the datasets, as in --pretrain food,clothing."
        )
    if len(partners) > 1 or setup.profile is Profile.PAPER:
        names = " and ".join(each.name for each in partners)
        say(f"{method} for {source.name} is trained on {names}. --pretrain names other datasets, or `separate`.")
    return partners


def _with(source: Source, others: Iterable[Source]) -> tuple[Source, ...]:
    by_name = {each.name: each for each in (*others, source)}
    return tuple(by_name[name] for name in sorted(by_name))


def _partners_file(setup: Setup, source: Source, method: str) -> Path:
    name = digest(source.name, str(source.folder), setup.profile)
    return Cache(setup.cache_dir).folder("pretraining", name) / f"{method}.json"
