"""The plugin contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from cirp.devices import Precision
from methods.context import Context
from methods.corpus import Corpus, Items
from methods.embeddings import Embeddings


class Family(StrEnum):
    """The groups of the paper's Table 2, and the baselines."""

    BASELINE = "baseline"
    REL_ONLY = "REL-only"
    SEM_ONLY = "SEM-only"
    REL_SEM = "REL-SEM"


class Profile(StrEnum):
    """How much work a run may do. A config's defaults are its `laptop` values."""

    SMOKE = "smoke"
    LAPTOP = "laptop"
    PAPER = "paper"


class MethodConfig(BaseModel):
    """A method's settings. A docstring under a field documents it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


@dataclass(frozen=True)
class Range:
    """An interval to search. It is an interval of integers if both ends are."""

    low: float
    high: float
    log: bool = False


type Presets = Mapping[Profile, Mapping[str, Any]]
type SearchSpace = Mapping[str, Range | Sequence[Any]]


class Method(ABC):
    """A way to represent items. Import heavy libraries inside `embed`, so that listing methods stays quick."""

    Config: ClassVar[type[MethodConfig]] = MethodConfig
    profiles: ClassVar[Presets] = {}
    """The settings that a profile changes."""
    search_space: ClassVar[SearchSpace] = {}
    """What `bench tune` varies: a range or a list of choices for each setting."""
    incidental: ClassVar[frozenset[str]] = frozenset()
    """Settings that never change a result, such as a number of workers. They stay out of the keys."""
    max_gpus: ClassVar[int] = 0
    """How many GPUs it can use. On a cluster, it gets no more than this."""

    def __init__(self, config: MethodConfig) -> None:
        self.config: Any = config

    def builds_on(self) -> Sequence[str]:
        """The methods that this one may ask its context for. They become part of its cache key."""
        return ()

    def resolve(self, precision: Precision) -> Mapping[str, str]:
        """What the result depends on besides the code and the settings, such as a hub model's revision, by name.

        Raise `Skip` if weights cannot be had. It runs before any work, so it must be quick.
        """
        return {}

    @abstractmethod
    def embed(self, corpus: Corpus, items: Items, context: Context) -> Embeddings:
        """One row for each of `items`, from what was fitted on `corpus` alone."""
