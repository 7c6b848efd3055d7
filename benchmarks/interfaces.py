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

SONG_SECONDS, CLIP_SECONDS, RATE = 200, 10, 44_100
SONOFORM = ("-m", "sonoform")
DECODE = "import av, sys\nfor path in sys.argv[1:]:\n    for frame in av.open(path).decode(audio=0): pass"


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float | None = None


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call in a new process. This one must stay small: a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def generate(song: Path, clip: Path) -> None:
    import numpy as np

    from sonoform.audio import encoder, stream_array
    from sonoform.datamodules.songs.sources import demo as demo_songs

    length = CLIP_SECONDS * demo_songs.RATE
    bursts = np.random.default_rng(0).normal(0, 0.1, length) * (np.sin(np.linspace(0, 25, length)) > 0)
    music = np.resize(demo_songs.demo_audio(1000), SONG_SECONDS * demo_songs.RATE)
    for path, mono in (song, music), (clip, bursts):
        with path.open("wb") as file, encoder(file, RATE, 160_000) as write:
            for block in stream_array(np.stack([mono, 0.7 * np.roll(mono, 5)]), demo_songs.RATE, RATE):
                write(block)


def warm_costs(function: str, path: Path) -> tuple[Cost, Cost]:
    """A call from Python once its model is loaded, and only decoding the same file."""
    import av

    import sonoform

    def timed(work: Callable[[], object]) -> Cost:
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        return Cost(time.perf_counter() - wall, time.process_time() - cpu)

    analysing = min(timed(lambda: getattr(sonoform, function)(path)) for _ in range(4))
    return analysing, min(timed(lambda: sum(1 for _ in av.open(path).decode(audio=0))) for _ in range(3))


def process(*arguments: object, repeats: int = 1, **environment: str) -> Cost:
    """The best cost of a new Python process."""

    def once() -> Cost:
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        with tempfile.TemporaryFile() as log:
            child = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode not in (0, 2 * ("--misspelt" in command)):
                log.seek(0)
                sys.exit(log.read().decode())
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)

    return min(once() for _ in range(repeats))


def copies(source: Path, count: int) -> Path:
    """A folder of files that differ in a tag, so that none can reuse another's result."""
    (folder := source.with_name(f"{count}-{source.stem}s")).mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"{number}.mp3").write_bytes(
            source.read_bytes() + f"TAG{count}-{number}".encode().ljust(128)
        )
    return folder


def repeated(source: Path, count: int) -> Path:
    data = source.read_bytes()
    with (path := source.with_name(f"{source.stem}-x{count}.mp3")).open("wb") as file:
        file.writelines(
            [data[data.index(b"\xff\xfb") :]] * count
        )  # from the first frame: no tag in mid-stream
    return path


def row(work: str, cost: Cost, name: str, baseline: Cost, *, audio: float = 0, by: str = "wall") -> None:
    ratio = (
        f"{getattr(cost, by) / getattr(baseline, by):.2f} x {by} of {name} ({getattr(baseline, by):.2f} s)"
    )
    memory, speed = (
        f"{cost.megabytes:.0f}" if cost.megabytes else "",
        f"{audio / cost.wall:.0f}" if audio else "",
    )
    print(f"| {work} | {cost.wall:.2f} | {cost.cpu:.2f} | {memory} | {speed} | {ratio} |", flush=True)


def measure(task: str, source: Path, seconds: int, longest: int, torch: Cost, quick: bool) -> None:
    """`longest` and a tenth of it are the long recordings, in copies of `source`."""
    command, out = (*SONOFORM, task, "--force"), source.with_name(task)
    first = process(*command, source, NUMBA_CACHE_DIR=str(source.with_name(f"numba-{task}")))
    row(f"{task}: the first run, compiling", first, "`import torch`", torch)
    warm, decoding = apart(warm_costs, "find_sections" if task == "sections" else task, source)
    row(f"{task}: {seconds} s, Python, warm", warm, "decoding", decoding, audio=seconds, by="cpu")
    cold = process(*command, source, repeats=1 if quick else 3)
    row(f"{task}: {seconds} s, cold", cold, "`import torch`", torch)
    for count in (2,) if quick else (10, 100):
        folder = copies(source, count)
        cost = process(*command, folder, "--out", out / folder.name)
        serial = Cost(cold.wall + (count - 1) * warm.cpu, 0)
        row(f"{task}: a folder of {count}", cost, "one core, estimated", serial, audio=count * seconds)
    rerun = process(*SONOFORM, task, folder, "--out", out / folder.name)
    row(f"{task}: that folder again", rerun, "the first time", cost)
    for count in (2,) if quick else (round(longest / 10), longest):
        path = repeated(source, count)
        cost, decoding = process(*command, path), process("-c", DECODE, path)
        row(
            f"{task}: {count * seconds / 60:.0f} min, cold", cost, "decoding", decoding, audio=count * seconds
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=("sections", "caption", "search"), help="measure one command")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SONOFORM_CACHE"] = str(Path(folder, "cache"))
        apart(generate, song := Path(folder, "song.mp3"), clip := Path(folder, "clip.mp3"))
        print("| Work | Wall (s) | CPU (s) | Peak (MB) | x real time | Beside |\n|---|--:|--:|--:|--:|---|")
        python, torch = (
            process("-c", "", repeats=5),
            process("-c", "import torch", repeats=1 if options.quick else 3),
        )
        row("`--help`", process(*SONOFORM, "--help", repeats=5), "bare Python", python)
        row("a usage error", process(*SONOFORM, "sections", "--misspelt", repeats=5), "bare Python", python)
        if options.only in (None, "sections"):
            measure("sections", song, SONG_SECONDS, 2 * 3600 // SONG_SECONDS, torch, options.quick)
        if options.only in (None, "caption"):
            measure("caption", clip, CLIP_SECONDS, 3600 // CLIP_SECONDS, torch, options.quick)
        if options.only in (None, "search"):
            (short := clip.with_name("short.mp3")).write_bytes(clip.read_bytes()[8192:48_000])
            count = 10 if options.quick else 1000
            search = (*SONOFORM, "search", "dog then rain", copies(short, count))
            first = process(*search)
            row(f"search: {count} clips of 2 s", first, "`import torch`", torch, audio=2 * count)
            row("search: those clips again", process(*search, repeats=3), "the first time", first)


if __name__ == "__main__":
    main()
