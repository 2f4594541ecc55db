"""The stored formats. A new field needs a default and a new format version, so that all versions keep opening."""

import base64
import zlib
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from bench.evaluate.metrics import DEFAULT_KS, Ranks
from bench.evaluate.suggestions import Suggestions
from bench.protocol.facts import Facts
from methods.corpus import Array
from methods.storage import digest

FORMAT_VERSION = 2
EXTERNAL = "external"
"""The family of vectors made elsewhere."""

Status = Literal["ok", "skipped", "failed"]
Setting = Literal["warm", "cold", "supervised"]
SETTINGS: tuple[Setting, ...] = get_args(Setting)


def _pack(values: Array) -> str:
    # Byte planes compress far better than whole integers, whose high bytes are mostly zero.
    planes = values.astype("<u4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 9)).decode()


def _unpack(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return value
    try:
        planes = np.frombuffer(zlib.decompress(base64.b64decode(value)), np.uint8).reshape(4, -1)
    except (zlib.error, TypeError) as error:
        raise ValueError("packed numbers are damaged") from error
    return planes.T.copy().view("<u4").ravel().astype(np.int64)


Packed = Annotated[np.ndarray, PlainValidator(_unpack), PlainSerializer(_pack, when_used="json")]
"""One non-negative integer for each query."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")
    format_version: int = FORMAT_VERSION


class Conditions(BaseModel):
    """The choices that results must share, besides the data, to stand in one ranking."""

    model_config = ConfigDict(frozen=True)
    profile: str
    setting: Setting
    cold_fraction: float
    candidates: Literal["bundles", "catalogue"]
    pretrained_with: tuple[str, ...] = ()
    """All datasets of a joint pre-training."""
    folds: int = 0
    protocol: str = ""
    """A digest of the code that splits the data and ranks. Version 1 has none."""


class Board(Record):
    """What is stored about a task: the heading of the table that its results belong to."""

    key: str
    dataset: str
    origin: str = ""
    """Tells two datasets of one name apart. Version 1 has none."""
    conditions: Conditions = Field(validation_alias=AliasChoices("conditions", "footing"))
    facts: Facts
    notes: tuple[str, ...] = ()
    inputs: list[str]
    corpus_items: int
    relations: int
    candidates: int
    cluster_unit: Literal["users", "bundles"]
    clusters: Packed
    bundle_sizes: Packed
    target_frequencies: Packed
    outside_seed_categories: Packed | None = None

    @property
    def complement_queries(self) -> Array:
        """The queries whose target is in no seed's category. Version 1 knows none."""
        return np.flatnonzero([] if self.outside_seed_categories is None else self.outside_seed_categories)

    @property
    def place(self) -> tuple[str, str, str]:
        """The overview shows one table for each place."""
        return self.dataset, self.conditions.setting, self.conditions.candidates


class Tuning(BaseModel):
    """The budget that chose a method's settings."""

    model_config = ConfigDict(extra="forbid")
    dataset: str
    trials: int
    seconds: float
    validation_ndcg: float


class Outcome(BaseModel):
    """What came of running one method on one trial."""

    status: Status
    reason: str = ""
    seconds: float = 0.0
    inputs: list[str] = []
    backbone: str = ""
    notes: list[str] = []
    details: dict[str, Any] = {}
    libraries: dict[str, str] = {}
    hardware: str = ""
    above: Packed | None = None
    tied: Packed | None = None
    suggestions: Suggestions | None = None

    @property
    def ranks(self) -> Ranks:
        assert self.above is not None and self.tied is not None
        return Ranks(self.above, self.tied)


class Result(Record):
    method: str
    family: str
    seed: int
    key: str
    """Covers the code and config of the method and of all that it builds on."""
    depends_on: dict[str, str] = {}
    """The key's parts, by name."""
    code: str = ""
    config: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    """The settings that differ from the profile's."""
    tuning: Tuning | None = None
    ks: tuple[int, ...] = DEFAULT_KS
    asked_at: float = 0.0
    """When a run last had to bring this result to the front. Pages show the latest of their kind."""
    outcome: Outcome

    @property
    def variant(self) -> str:
        """Empty for the profile's own settings."""
        return digest(self.changes, self.tuning is not None)[:8] if self.changes or self.tuning else ""


class Claim(BaseModel):
    """A statement of the paper, checked on our data."""

    statement: str
    verdict: Literal["held", "did not hold", "not settled"]
    evidence: str


class Study(Record):
    """The measurements of one study on one dataset."""

    name: str
    dataset: str
    profile: str
    facts: Facts
    changes: dict[str, Any]
    rows: list[dict[str, Any]]
    claims: list[Claim]
    notes: list[str]
