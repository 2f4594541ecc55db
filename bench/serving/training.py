"""What a served model is trained on. A score needs data held back, and a shop wants none held back."""

from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from bench.data.source import Source
from bench.protocol.corpus import Catalogue
from bench.protocol.likeness import originals
from bench.protocol.relations import arrange
from bench.protocol.trial import Trial, make_trial
from bench.runs.experiment import Experiment, training_data
from bench.runs.progress import say
from bench.seen import Seen
from methods.context import Report
from methods.corpus import Interactions
from methods.errors import UserError
from methods.model import Model


class Training(Enum):
    AS_TESTED = auto()
    ALL_ORDERS = auto()
    WITH_BUNDLES = auto()

    @classmethod
    def of(cls, as_tested: bool, with_bundles: bool) -> Training:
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


class BundledCatalogue(WholeCatalogue):
    """Its log also has each bundle, marked as in the supervised setting."""

    @cached_property
    def interactions(self) -> Interactions:
        log, bundles = arrange(self.log), self.bundles
        # Copies get one user, so that validation holds them out together. They have no time of purchase.
        added = arrange(
            bundles.assign(order=bundles["bundle"], user=originals(bundles)[bundles["bundle"]], time=np.nan)
        )
        added = replace(
            added,
            users=added.users + log.users.max(initial=-1) + 1,
            baskets=added.baskets + log.baskets.max(initial=-1) + 1,
            from_bundle=np.ones(len(added), dtype=bool),
        )
        return Interactions(*(np.append(getattr(log, each.name), getattr(added, each.name)) for each in fields(log)))


@dataclass(frozen=True)
class Served:
    """An experiment's model, trained for use. Only a job loads its data."""

    experiment: Experiment
    training: Training

    @cached_property
    def catalogue(self) -> Catalogue:
        return self._catalogue_of(self.experiment.task.source)

    @cached_property
    def trial(self) -> Trial:
        task = self.experiment.task
        if self._is_the_tested_model:
            return task.trial
        if self.warning:
            say(self.warning)
        joint = [self.catalogue if source == task.source else self._catalogue_of(source) for source in task.trained_on]
        return make_trial(self.catalogue, trained_on=joint)

    def model(self, report: Report) -> Model:
        return self.experiment.model(report, training_data(self.trial))

    def seen(self) -> Seen:
        return Seen.of(self.catalogue) if self.experiment.plan.reads_log else Seen()

    @property
    def warning(self) -> str:
        dataset = self.catalogue.dataset
        if self._is_the_tested_model or dataset.curated or not dataset.later_log.empty:
            return ""
        return f"{dataset.name} lacks its latest orders, as release 0.1 imported it. Import it again to use them."

    @property
    def _is_the_tested_model(self) -> bool:
        """More purchases would teach a method that reads none nothing, so the model that `run` fitted will do."""
        return self.training is Training.AS_TESTED or not self.experiment.plan.reads_log

    def _catalogue_of(self, source: Source) -> Catalogue:
        tested = self.experiment.task.catalogue_of(source)
        if self.training is Training.AS_TESTED:
            return tested
        # Bundles that are the test period's orders are in the log already.
        adds_bundles = self.training is Training.WITH_BUNDLES and tested.dataset.later_log.empty
        return (BundledCatalogue if adds_bundles else WholeCatalogue)(tested.dataset, tested.hash_images)
