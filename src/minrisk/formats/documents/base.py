"""What all documents share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import msgspec

from minrisk.errors import InputError, TooLargeError


class Document(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of a saved value. Released fields are kept for good, so new ones need defaults."""

    @classmethod
    def of(cls, thing: Any) -> Self:
        """The document that describes a value."""
        raise NotImplementedError

    def build(self) -> Any:
        """The value that this document describes."""
        raise NotImplementedError


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a place in front of the message of any error in the input."""
    try:
        yield
    except (InputError, TooLargeError) as error:
        raise type(error)(f"{place}: {error}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}. Correct that field.") from None
