"""Compiling kernels in a second process, so that the first run does not wait for them.

Meanwhile the first process imports torch and reads audio. Nothing waits for the second one: a kernel that is
not in Numba's cache in time is simply compiled twice.
"""

import os
import subprocess
import sys
import threading

import numpy as np

from sonoform.inference import beat_decoder, cuts, fusion, semimarkov
from sonoform.inference.hhsmm.model import fit_hhsmm
from sonoform.inference.kernels import awaits_caching
from sonoform.inference.semimarkov import Segment

LOWEST_PRIORITY = 19  # as a niceness


def precompile(training: bool = False) -> None:
    """Start that process, unless its work is done already or there is nowhere to cache it.

    Args:
        training: Compile every kernel that a labeler's run needs. Otherwise they are only those that the
            analysis of a song needs last, while this process compiles the beat decoder.
    """
    if not awaits_caching(fusion._branch_and_bound if training else cuts._forward):
        return
    # -P keeps the working directory off the import path.
    command = [sys.executable, "-P", "-m", __name__, "training" if training else "analysis"]
    silent = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    threading.Thread(target=subprocess.run, args=[command], kwargs=silent, daemon=True).start()


def _run_kernels(training: bool) -> None:
    """Give each decoder a tiny problem, in the order in which they are needed."""
    vector, matrix = np.zeros(1), np.zeros((1, 1))
    if training:
        beat_decoder.decode_beats(beat_decoder.Pulse(vector, matrix, matrix, 0.0, 1, 1))
    chain = semimarkov.Chain(vector, matrix, vector, matrix, vector)
    semimarkov.viterbi(chain, matrix)
    ends = np.arange(2)
    cuts.viterbi_at_cuts(chain, matrix, cuts.Cuts(ends, np.zeros(2), ends, ends, vector, 0.0))
    if training:
        fit_hhsmm(*np.random.default_rng(0).random((2, 64, 12)))
        fusion.trigram_only([Segment(0, 1, 0)], fusion.fit_trigram([[0]], 1), vector)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(LOWEST_PRIORITY)
    _run_kernels(sys.argv[1] == "training")
