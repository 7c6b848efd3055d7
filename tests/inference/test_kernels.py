import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoform.inference import kernels
from sonoform.inference.kernels import combine, fast_exp, fast_log

SCORES = st.floats(-1000, 1000) | st.just(-np.inf)


@given(st.floats(-700, 0))
def test_exp_and_log_have_twelve_digits(x):
    assert fast_exp(x) == pytest.approx(np.exp(x), rel=1e-12, abs=0)
    assert fast_log(np.exp(x)) == pytest.approx(x, abs=1e-12)


@given(SCORES, SCORES)
def test_scores_combine_even_if_forbidden(a, b):
    assert combine(a, b, False) == pytest.approx(np.logaddexp(a, b), abs=1e-11)
    assert combine(a, b, True) == max(a, b)
    assert fast_exp(-np.inf) == 0


def run(script, folder, **environment):
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    shutil.copy(kernels.__file__, tmp_path)
    script = "from kernels import fast_exp; print(fast_exp(0.0), fast_exp.stats.cache_path)"
    # This locator serves only notebook cells, so Numba finds no folder, as when none is writable.
    assert run(script, tmp_path, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == ["1.0", "None"]


def test_kernels_run_when_the_cache_is_full_or_unreadable(tmp_path):
    shutil.copy(kernels.__file__, tmp_path)
    # The limit lets the small index be written, and not the machine code.
    script = """
import os, resource
from kernels import fast_exp, fast_log
os.makedirs(fast_log._cache._cache_file._index_path)
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
print(fast_exp(0.0), fast_log(1.0))
"""
    assert run(script, tmp_path) == ["1.0", "0.0"]
    assert not [path for path in (tmp_path / "__pycache__").iterdir() if path.is_file()]


def test_a_cached_kernel_is_kept_until_a_helper_in_another_file_changes(tmp_path):
    shutil.copy(kernels.__file__, tmp_path)
    header = "from kernels import kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from inner import inner\n@kernel\ndef outer(): return inner()"
    )
    script = "from outer import outer; print(outer(), len(outer.stats.cache_hits))"
    found = []
    for value in (1, 1, 2):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef inner(): return {value}")
        found.append(run(script, tmp_path))
    assert found == [["1", "0"], ["1", "1"], ["2", "0"]]


@pytest.mark.parametrize(("training", "kernels"), [(False, 3), (True, 9)])
def test_a_second_process_compiles_the_kernels_once(training, kernels, tmp_path):
    script = f"""
import sys, threading
from numba.core.dispatcher import Dispatcher
from sonoform.inference import precompile
precompile.precompile({training})
started = [thread for thread in threading.enumerate() if thread.daemon]
for thread in started:
    thread.join()
precompile._run_kernels({training})
modules = [module for name, module in sys.modules.items() if name.startswith("sonoform.inference")]
stats = [each.stats for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
misses = sum(len(each.cache_misses) for each in stats)
print(len(started), misses, sum(len(each.cache_hits) for each in stats))
"""
    for processes in (1, 0):
        started, misses, hits = map(int, run(script, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "numba")))
        assert (started, misses) == (processes, 0)
        assert hits >= kernels
