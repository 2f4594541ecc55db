"""Where the library meets the harness: its errors become skipped rows and short messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from cirp.errors import CirpError, WeightsUnavailable
from methods import Skip, UserError


@contextmanager
def library_errors() -> Iterator[None]:
    try:
        yield
    except WeightsUnavailable as error:
        raise Skip(str(error)) from None
    except CirpError as error:
        raise UserError(str(error)) from None
