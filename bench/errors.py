"""The harness's named errors. The command line shows them without a traceback."""

from methods.errors import UserError


class DataError(UserError):
    """A dataset or another input file is missing, malformed or ambiguous."""


class LeakError(DataError):
    """The log contains the test bundles."""


class StoreError(UserError):
    """A stored result is damaged, or comes from a newer release."""
