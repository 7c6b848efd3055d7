"""Checks of the arrays that reach a kernel, since kernels do no bounds checking."""

import numpy as np

Shape = tuple[int | None, ...]  # None is any length


def check_shape(name: str, array: np.ndarray, shape: Shape) -> None:
    """Raise ValueError, with the argument's `name`, unless `array` has this `shape`."""
    found = np.shape(array)
    if found == shape:
        return
    if len(found) != len(shape) or any(
        want not in (got, None) for got, want in zip(found, shape, strict=True)
    ):
        raise ValueError(f"{name} has shape {found}, not {str(shape).replace('None', 'any')}")


def as_log_scores(name: str, values: np.ndarray, shape: Shape) -> np.ndarray:
    """Check log scores, which may be -inf.

    Args:
        name: The argument's name, for the message.
        values: The scores.
        shape: The shape that they must have.

    Returns:
        A writable, contiguous float64 array, so that kernels are compiled for one type only.

    Raises:
        ValueError: The shape is wrong, or a value is NaN or +inf.
    """
    array = np.require(values, np.float64, ["C", "W"])
    check_shape(name, array, shape)
    if not array.max(initial=0) < np.inf:
        raise ValueError(f"{name} holds {array.max()}, which is not a log score")
    return array


def as_finite(name: str, values: np.ndarray, shape: Shape) -> np.ndarray:
    """`values` as float64. Raises ValueError, with their `name`, for another `shape`, NaN or infinity."""
    array = np.asarray(values, float)
    check_shape(name, array, shape)
    finite = np.isfinite(array)
    if not finite.all():
        raise ValueError(f"{name} holds {array[~finite][0]}")
    return array


def as_counts(name: str, values: np.ndarray, shape: Shape) -> np.ndarray:
    """`as_finite` for the same `name`, `values` and `shape`, which also refuses a negative value."""
    array = as_finite(name, values, shape)
    if (array < 0).any():
        raise ValueError(f"{name} holds {array.min()}, which is not a count")
    return array
