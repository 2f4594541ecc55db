"""Users' choices on reading and fetching data. This module is light, because the command line names them."""

from dataclasses import dataclass
from enum import StrEnum


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class TimeUnit(StrEnum):
    SECONDS = "s"
    MILLISECONDS = "ms"
    SPREADSHEET_DAYS = "days"


class ImageScope(StrEnum):
    BUNDLES = "bundles"
    ALL = "all"


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself."""

    encoding: str = "utf-8"
    sheets: tuple[str, ...] = ()
    """Of a workbook, or the files of a zip archive."""
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    flag_prefix: str = ""
    """How the flags that set these options start, such as `--catalogue-`, where a command has such flags."""
    section: str = ""
    """The section of `dataset.toml` that sets these options, where the file is part of a dataset folder."""
    named: tuple[str, ...] = ()
    """Headers that the file is known to have. They show which row is the header."""
    baskets: bool = False
    """Whether each row is a basket, under no header."""

    def cure(self, option: str, value: str, by_hand: str) -> str:
        """The sentence that tells the user how to settle `option`, in the place where they can set it."""
        if self.flag_prefix:
            return f"Pass {self.flag_prefix}{option.replace('_', '-')} {value}, or {by_hand}."
        if self.section:
            return f'Put {self.section}.{option} = "{value}" in dataset.toml beside it, or {by_hand}.'
        return f"To settle it, {by_hand}."
