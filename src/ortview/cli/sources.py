"""From a command's arguments to a subject."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ortview.core.extras import Extras
from ortview.subjects.request import Pairing, Request

if TYPE_CHECKING:
    from ortview.subjects.base import Subject


def request_of(paths: Sequence[str | None], pairing: Pairing, **options: Any) -> Request:
    """`options` have the names of the fields of a Request, or of its Extras."""
    extras = Extras(**{name: options.pop(name) for name in Extras._fields if name in options})
    return Request([path for path in paths if path is not None], pairing, extras=extras, **options)


def subject_of(request: Request) -> "Subject":
    from ortview.subjects.open import open_subject

    return open_subject(request)
