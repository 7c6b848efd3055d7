"""The command line and Python, cold and warm, on small and large inputs: `python -m benchmarks.interfaces`.

The audio is generated, and saved as 44.1 kHz stereo MP3. `--quick` only checks that every line runs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

RATE = 44_100
BIT_RATE = 160_000
SONG_SECONDS = 200
CLIP_SECONDS = 10
SHORT_SECONDS = 2
SONOFORM = ("-m", "sonoform")
DECODE = "import av, sys\nfor path in sys.argv[1:]:\n    for frame in av.open(path).decode(audio=0): pass"


@dataclass(frozen=True, order=True)
class Cost:
    """Seconds by the clock and of CPU, and the peak of memory where it is known."""

    wall: float
    cpu: float
    megabytes: float | None = None


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call in a new process. This one must stay small: a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def generate(folder: Path) -> None:
    """Write `song.mp3`, and bursts of noise as `clip.mp3` and `short.mp3`, in `folder`."""
    import numpy as np

    from sonoform.audio import encoder, stream_array
    from sonoform.datamodules.songs.sources import demo

    length = CLIP_SECONDS * demo.RATE
    is_on = np.sin(np.linspace(0, 25, length)) > 0
    bursts = np.where(is_on, np.random.default_rng(0).normal(0, 0.1, length), 0)
    music = np.resize(demo.demo_audio(1000), SONG_SECONDS * demo.RATE)
    recordings = {"song": music, "clip": bursts, "short": bursts[: SHORT_SECONDS * demo.RATE]}
    for name, mono in recordings.items():
        stereo = np.stack([mono, 0.7 * np.roll(mono, 5)])
        with (folder / f"{name}.mp3").open("wb") as file, encoder(file, RATE, BIT_RATE) as write:
            for block in stream_array(stereo, demo.RATE, RATE):
                write(block)


def warm_costs(task: str, path: Path) -> tuple[Cost, Cost]:
    """The cost of `task` on `path` from Python once its model is loaded, and of only decoding the file."""
    import av

    import sonoform

    def timed(work: Callable[[Path], object]) -> Cost:
        wall = time.perf_counter()
        cpu = time.process_time()
        work(path)
        return Cost(time.perf_counter() - wall, time.process_time() - cpu)

    def decode(path: Path) -> None:
        with av.open(path) as container:
            for _ in container.decode(audio=0):
                pass

    analyse = sonoform.find_sections if task == "sections" else sonoform.caption
    return min(timed(analyse) for _ in range(4)), min(timed(decode) for _ in range(3))


def process(*arguments: object, repeats: int = 1, status: int = 0, **environment: str) -> Cost:
    """The best cost of a new Python process.

    Args:
        *arguments: Python's arguments.
        repeats: How many times to run it.
        status: The exit status that it must give.
        **environment: Variables to set for it.
    """
    command = [sys.executable, *map(str, arguments)]
    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with tempfile.TemporaryFile() as log:
            child = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
            _, wait_status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(wait_status)
            if child.returncode != status:
                log.seek(0)
                sys.exit(log.read().decode())
        cpu = usage.ru_utime + usage.ru_stime
        costs.append(Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / units_per_megabyte))
    return min(costs)


def copies(source: Path, count: int) -> Path:
    """A folder of `count` MP3s. Each differs from `source` in its last frame, so none can share a result."""
    folder = source.with_name(f"{count}-{source.stem}s")
    folder.mkdir(exist_ok=True)
    content = source.read_bytes()
    for number in range(count):
        mark = f"{count}-{number}".encode()
        (folder / f"{number}.mp3").write_bytes(content[: -len(mark)] + mark)
    return folder


def repeated(source: Path, count: int) -> Path:
    """An MP3 that plays `source` `count` times."""
    content = source.read_bytes()
    frames = content[content.index(b"\xff\xfb") :]  # no tag in mid-stream
    path = source.with_name(f"{source.stem}-x{count}.mp3")
    with path.open("wb") as file:
        file.writelines([frames] * count)
    return path


def row(work: str, cost: Cost, name: str, baseline: Cost, *, audio: float = 0, by: str = "wall") -> None:
    """Print a row of the table.

    Args:
        work: What was measured.
        cost: Its cost.
        name: What it is compared with.
        baseline: The cost of that.
        audio: The seconds of sound that it covered, if any.
        by: The field of `Cost` to compare.
    """
    reference = getattr(baseline, by)
    ratio = f"{getattr(cost, by) / reference:.2f} x {by} of {name} ({reference:.2f} s)"
    memory = f"{cost.megabytes:.0f}" if cost.megabytes else ""
    speed = f"{audio / cost.wall:.0f}" if audio else ""
    print(f"| {work} | {cost.wall:.2f} | {cost.cpu:.2f} | {memory} | {speed} | {ratio} |", flush=True)


def measure_analysis(task: str, source: Path, seconds: int, hours: int, torch: Cost, quick: bool) -> None:
    """Print the rows of one command.

    Args:
        task: "sections" or "caption".
        source: The recording, from which folders and long files are made too.
        seconds: Its length.
        hours: The length of the longest file. A tenth of it is measured too.
        torch: The cost of importing torch.
        quick: Whether to use tiny sizes.
    """
    command = (*SONOFORM, task, "--force")
    first = process(*command, source, NUMBA_CACHE_DIR=str(source.with_name(f"numba-{task}")))
    row(f"{task}: the first run, compiling", first, "`import torch`", torch)
    warm, decoding = apart(warm_costs, task, source)
    row(f"{task}: {seconds} s, Python, warm", warm, "decoding", decoding, audio=seconds, by="cpu")
    cold = process(*command, source, repeats=1 if quick else 3)
    row(f"{task}: {seconds} s, cold", cold, "`import torch`", torch)

    for count in (2,) if quick else (10, 100):
        folder = copies(source, count)
        out = source.with_name(task) / folder.name
        cost = process(*command, folder, "--out", out)
        serial = Cost(cold.wall + (count - 1) * warm.cpu, 0)
        row(f"{task}: a folder of {count}", cost, "one core, estimated", serial, audio=count * seconds)
    rerun = process(*SONOFORM, task, folder, "--out", out)
    row(f"{task}: that folder again", rerun, "the first time", cost)

    most = hours * 3600 // seconds
    for count in (2,) if quick else (round(most / 10), most):
        path = repeated(source, count)
        length = count * seconds
        cost = process(*command, path)
        decoding = process("-c", DECODE, path)
        row(f"{task}: {length / 60:.0f} min, cold", cost, "decoding", decoding, audio=length)


def measure_search(source: Path, count: int, torch: Cost) -> None:
    """Print the rows for a search of `count` copies of `source`. `torch` is the cost of importing it."""
    command = (*SONOFORM, "search", "dog then rain", copies(source, count))
    first = process(*command)
    work = f"search: {count} clips of {SHORT_SECONDS} s"
    row(work, first, "`import torch`", torch, audio=count * SHORT_SECONDS)
    row("search: those clips again", process(*command, repeats=3), "the first time", first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=("sections", "caption", "search"), help="measure one command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SONOFORM_CACHE"] = str(folder / "cache")
        apart(generate, folder)
        print("| Work | Wall (s) | CPU (s) | Peak (MB) | x real time | Beside |\n|---|--:|--:|--:|--:|---|")
        python = process("-c", "", repeats=5)
        torch = process("-c", "import torch", repeats=1 if options.quick else 3)
        row("`--help`", process(*SONOFORM, "--help", repeats=5), "bare Python", python)
        misspelt = process(*SONOFORM, "sections", "--misspelt", repeats=5, status=2)
        row("a usage error", misspelt, "bare Python", python)
        if options.only in (None, "sections"):
            measure_analysis("sections", folder / "song.mp3", SONG_SECONDS, 2, torch, options.quick)
        if options.only in (None, "caption"):
            measure_analysis("caption", folder / "clip.mp3", CLIP_SECONDS, 1, torch, options.quick)
        if options.only in (None, "search"):
            measure_search(folder / "short.mp3", 10 if options.quick else 1000, torch)


if __name__ == "__main__":
    main()
