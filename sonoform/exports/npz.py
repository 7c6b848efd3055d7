"""A result's frame-level outputs as a NumPy archive."""

from typing import Any

import numpy as np

from sonoform.errors import SonoformError
from sonoform.exports.context import Export


def write_npz(export: Export) -> None:
    """Write an array for each field of the result's `Frames`. They all load without pickle."""
    frames = export.result.frames
    if frames is None:
        raise SonoformError(
            "npz needs frame-level outputs: give --format npz when you analyse, "
            "or in Python analyse with frames=True and save each result by itself"
        )
    arrays: dict[str, Any] = {name: value for name, value in vars(frames).items() if value is not None}
    with export.open("") as file:
        np.savez(file, **arrays)
