"""How kernels are compiled, and log-space arithmetic that LLVM can vectorise (libm's calls it cannot)."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite.ir import FunctionType
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

FAST_MATH = {"nnan", "nsz", "reassoc", "contract"}  # never `ninf`: -inf is an ordinary score here
LOWEST = -1e300  # subtracted in place of -inf, which would give NaN

# A float64 is mantissa * 2 ** (exponent - EXPONENT_BIAS), with the exponent stored above the mantissa.
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
ROUND_UP_FROM_ROOT_2 = 0x00095F619980C433  # added to the bits, it carries from a mantissa of sqrt(2) on
LN2 = math.log(2)
# Taylor coefficients, highest first: of 2 ** x, and of log((1 + z) / (1 - z)) / z in powers of z ** 2.
EXP_SERIES = tuple(LN2**n / math.factorial(n) for n in range(10, -1, -1))
LOG_SERIES = tuple(2 / n for n in range(13, 0, -2))


@cache
def _package_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


class _OptionalCache(FunctionCache):
    """Numba's cache of machine code, except that failing to read or write it only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):  # such as another user's files
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:  # such as a full quota
            # The index is written first, and may now point at older code of the same name.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code if there is anywhere to write it.

    Args:
        function: A function that Numba can compile. It checks no index, so its caller must.

    Returns:
        The compiled function, which other kernels can call too.
    """
    # Machine code includes that of the helpers it calls, but Numba watches only the kernel's own file.
    # It names its cache files after the function, so this makes any edit to this package compile anew.
    function.__qualname__ += f"_{_package_digest()}"
    compiled: Any = numba.njit(  # type: ignore[call-overload]
        function, nogil=True, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _OptionalCache(function)
    return cast(Function, compiled)


def awaits_caching(compiled: Any) -> bool:
    """Whether a `compiled` kernel has a folder to keep its machine code in, and none is there yet."""
    cache = compiled._cache
    return isinstance(cache, _OptionalCache) and not Path(cache._cache_file._index_path).exists()


@intrinsic
def _maxnum(_: Any, a: Any, b: Any) -> Any:
    """max(a, b) as LLVM's own operation, the only spelling that it vectorises in a running maximum."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        maxnum = builder.module.declare_intrinsic("llvm.maxnum", [kind], FunctionType(kind, [kind, kind]))
        return builder.call(maxnum, arguments)

    signature = a(a, b)  # `a` and `b` are Numba types here
    return signature, generate


greater = cast(Callable[[float, float], float], _maxnum)  # for use inside kernels only


@kernel
def fast_exp(x: float) -> float:
    """exp(x) to 12 digits for x <= 0; exactly 0 below -709."""
    power = x * (1 / LN2)
    if power < -EXPONENT_BIAS:
        power = -EXPONENT_BIAS
    whole = np.rint(power)
    fraction = power - whole
    series = 0.0
    for coefficient in EXP_SERIES:
        series = series * fraction + coefficient
    # Adding 2 ** 52 leaves the biased exponent in the low bits, from where it is shifted into place.
    bits = np.float64(whole + (2.0**MANTISSA_BITS + EXPONENT_BIAS)).view(np.int64)
    two_to_the_whole = np.int64(bits << MANTISSA_BITS).view(np.float64)
    return series * two_to_the_whole


@kernel
def fast_log(x: float) -> float:
    """log(x) to 12 decimals for x > 1e-307; about -709 below that."""
    # x = mantissa * 2 ** exponent, with a mantissa between 1 / sqrt(2) and sqrt(2).
    bits = np.float64(x).view(np.int64)
    exponent = ((bits + ROUND_UP_FROM_ROOT_2) >> MANTISSA_BITS) - EXPONENT_BIAS
    mantissa = np.int64(bits - (exponent << MANTISSA_BITS)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for coefficient in LOG_SERIES:
        series = series * (z * z) + coefficient
    return z * series + LN2 * np.int32(exponent)  # AVX2 converts only 32-bit integers as vectors


@kernel
def combine(a: float, b: float, best: bool) -> float:
    """The greater of the log scores `a` and `b` if `best`, else log(exp(a) + exp(b))."""
    peak = greater(a, b)
    if best:
        return peak
    other = b if a > b else a
    return peak + fast_log(1 + fast_exp(other - greater(peak, LOWEST)))


@kernel
def combine_rows(scores: np.ndarray, best: bool, out: np.ndarray) -> None:
    """`combine` along each row. Each stage does all rows, so that the processor can overlap them.

    Args:
        scores: (rows, columns) log scores. The first column is overwritten.
        best: Take maxima in place of sums.
        out: (rows,) for the results.
    """
    rows, columns = scores.shape
    for row in range(rows):
        peak = -np.inf
        for column in range(columns):
            peak = greater(peak, scores[row, column])
        out[row] = peak
    if best:
        return
    for row in range(rows):
        peak = greater(out[row], LOWEST)
        total = 0.0
        for column in range(columns):
            total += fast_exp(scores[row, column] - peak)
        scores[row, 0] = total
    for row in range(rows):
        out[row] += fast_log(scores[row, 0])
