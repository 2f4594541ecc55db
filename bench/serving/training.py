"""What a served model is trained on. A score needs data held back, and a shop wants none held back."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from bench.protocol.corpus import Catalogue, join
from bench.protocol.folds import _Split
from bench.protocol.relations import arrange
from bench.protocol.trial import Trial, make_trial
from bench.runs.experiment import Experiment, training_data
from bench.runs.progress import say
from bench.runs.task import catalogue_of
from bench.seen import Seen
from methods.context import Report
from methods.corpus import Interactions, Items
from methods.embeddings import Embeddings
from methods.errors import UserError


class Training(Enum):
    AS_TESTED = auto()
    ALL_ORDERS = auto()
    WITH_BUNDLES = auto()

    @classmethod
    def of(cls, as_tested: bool, with_bundles: bool) -> "Training":
        if as_tested and with_bundles:
            raise UserError("The tested model has seen no bundles. Give --as-tested or --with-bundles, not both.")
        return cls.AS_TESTED if as_tested else cls.WITH_BUNDLES if with_bundles else cls.ALL_ORDERS


class WholeCatalogue(Catalogue):
    """A dataset with every purchase in its log: the test period's, and those that repeat a bundle."""

    @cached_property
    def log(self) -> pd.DataFrame:
        log = pd.concat([self.dataset.log, self.dataset.later_log], ignore_index=True)
        return log.assign(item=self.positions[log["item"]])

    @cached_property
    def interactions(self) -> Interactions:
        return arrange(self.log)


@dataclass(frozen=True)
class Served:
    """An experiment's model, trained for use. Only a job makes one."""

    experiment: Experiment
    training: Training

    @cached_property
    def catalogue(self) -> Catalogue:
        tested = catalogue_of(self.experiment.task.source)
        return tested if self.training is Training.AS_TESTED else WholeCatalogue(tested.dataset)

    @cached_property
    def trial(self) -> Trial:
        task = self.experiment.task
        # More purchases would teach a method that reads none nothing, so the model that `run` fitted will do.
        if self.training is Training.AS_TESTED or not self.experiment.plan.reads_log:
            return task.trial
        dataset = self.catalogue.dataset
        if not dataset.curated and dataset.later_log.empty:
            say(f"{dataset.name} lacks its latest orders, as release 0.1 imported it. Import it again to use them.")
        catalogues = [
            self.catalogue if source == task.source else WholeCatalogue(catalogue_of(source).dataset)
            for source in task.trained_on
        ]
        trial = make_trial(self.catalogue, trained_on=catalogues)
        # Bundles that are the test period's orders are in the log already.
        if self.training is Training.ALL_ORDERS or len(dataset.later_log):
            return trial
        # They join as in the supervised setting, but no fold is left out.
        return replace(trial, corpus=join([_Split(each, folds=1).corpus_without(fold=-1) for each in catalogues]))

    def embed(self, items: Items, report: Report) -> Embeddings:
        return self.experiment.model(report, training_data(self.trial)).embed(items)

    def seen(self) -> Seen:
        if not self.experiment.plan.reads_log:
            return Seen()
        dataset, times = self.catalogue.dataset, self.catalogue.interactions.times
        until = None if np.isnan(times).all() else float(np.nanmax(times))
        # Whatever the test's corpus lacks was taken out because it gives the bundles away.
        saw_bundles = self.training is not Training.AS_TESTED and (
            len(dataset.later_log) > 0 or self.trial.corpus_key != self.experiment.task.trial.corpus_key
        )
        return Seen.of(until, dataset if saw_bundles else None)
