"""Compiling the semi-Markov kernels in a second process, so that the first song does not wait for them.

Meanwhile the first process imports torch, decodes the audio and compiles the beat decoder. Nothing waits for
the second one: a kernel that is not in Numba's cache in time is simply compiled twice.
"""

import subprocess
import sys
import threading

import numpy as np

from sonoform.inference import cuts, semimarkov
from sonoform.inference.kernels import awaits_caching


def precompile() -> None:
    """Start that process, unless the kernels are cached already or there is nowhere to cache them."""
    if not awaits_caching(cuts._forward):
        return
    command = [sys.executable, "-P", "-m", __name__]  # -P keeps the working directory off the import path
    silent = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    threading.Thread(target=subprocess.run, args=[command], kwargs=silent, daemon=True).start()


def _decode_one_frame() -> None:
    chain = semimarkov.Chain(np.zeros(1), np.zeros((1, 1)), np.zeros(1), np.zeros((1, 1)), np.zeros(1))
    frames = np.zeros((1, 1))
    semimarkov.viterbi(chain, frames)
    ends = np.arange(2)
    cuts.viterbi_at_cuts(chain, frames, cuts.Cuts(ends, np.zeros(2), ends, ends, np.zeros(1), 0.0))


if __name__ == "__main__":
    _decode_one_frame()
