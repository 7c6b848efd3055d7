"""The one exception that users are meant to read, and helpers for one-line messages."""

import re
from collections.abc import Sequence

MAX_NAMED = 5
LONGEST_CAUSE = 200  # characters


class SonoformError(ValueError):
    """Bad input. The message is one line that names the cause."""


def some_of(names: Sequence[str], most: int = MAX_NAMED) -> str:
    """List the first `most` of `names`, and count the rest: "a, b, c, d, e and 2 more"."""
    listed = ", ".join(names[:most])
    more = len(names) - most
    return f"{listed} and {more} more" if more > 0 else listed


def cause_of(error: BaseException) -> str:
    """Return the start of what another library's `error` says, on one line."""
    return " ".join(str(error).split())[:LONGEST_CAUSE]


def printable(text: str) -> str:
    """Replace the control characters in `text`, which could steer a terminal or break a table."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", "\ufffd", text)
