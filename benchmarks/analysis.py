"""The rows for `sections` and `caption`: warm, cold, on a busy machine, on folders and on long recordings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

import sonoform
from benchmarks.measuring import SONOFORM, Cost, apart, every_core_busy, print_row, process, timed
from benchmarks.recordings import fill_folder, loop, seconds_of
from sonoform.audio import read_mono
from sonoform.captions.taggers.model_files import find_caption_model
from sonoform.captions.taggers.networks import load_tagger
from sonoform.threads import default_jobs

FUNCTIONS = {"sections": "find_sections", "caption": "caption"}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
AVX2_ALONE = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
YAMNET_HOP = 0.48  # seconds, as in its own examples
WARM_UP_SECONDS = 20
REPEATS = 2  # of decoding, and of the analysis that is compared with it


def _warmed(task: str, file: Path) -> Callable[[list[Path]], object]:
    """A function that analyses some files in turn, with all loaded that the start of `file` needs."""
    analyse = getattr(sonoform, FUNCTIONS[task])
    rate = soundfile.info(file).samplerate
    analyse(soundfile.read(file, WARM_UP_SECONDS * rate)[0], sample_rate=rate)
    return lambda files: [analyse(file) for file in files]


def _warm_costs(task: str, groups: list[list[Path]], repeats: int = 1) -> list[Cost]:
    analyse = _warmed(task, groups[0][0])
    return [timed(partial(analyse, files), repeats) for files in groups]


def _has_avx512() -> bool:
    import torch  # not at the top, where it would load before sonoform has set up its threads

    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def _costs_with_avx2_alone(groups: list[list[Path]]) -> list[Cost]:
    with mock.patch("torch.cpu.get_capabilities", return_value={"avx2": True}):
        return _warm_costs("caption", groups)


def _decoding_cost(files: list[Path]) -> Cost:
    return timed(lambda: [len(soundfile.read(file, dtype="float32")[0]) for file in files], REPEATS)


def _yamnet_cost(model: str, files: list[Path]) -> Cost:
    """Of decoding `files` and running YAMNet on them, with nothing done to its scores."""
    network = load_tagger(find_caption_model(model))

    def run(file: Path) -> np.ndarray:
        samples = read_mono(file, network.rate)
        samples = np.pad(samples, (0, max(network.window - len(samples), 0)))
        return network(sliding_window_view(samples, network.window)[:: round(YAMNET_HOP * network.rate)])

    run(files[0])
    return timed(lambda: [run(file) for file in files], REPEATS)


def against_yamnet(model: str, groups: dict[str, list[Path]]) -> None:
    """Print the speed of captions on one thread beside that of the YAMNet `model` in LiteRT."""
    ours = apart(_warm_costs, "caption", list(groups.values()), REPEATS, **ONE_THREAD)
    for (name, files), cost in zip(groups.items(), ours, strict=True):
        theirs = apart(_yamnet_cost, model, files, **ONE_THREAD)
        print_row(f"`caption`, warm: {name}", cost, f"{theirs.cpu / cost.cpu:.2f} x as fast as YAMNet")


def against_decoding(task: str, groups: dict[str, list[Path]]) -> None:
    """Print the CPU time of `task` from Python beside soundfile's, for each of the named `groups`."""
    files = list(groups.values())
    decoding = [apart(_decoding_cost, group) for group in files]
    costs = {"": apart(_warm_costs, task, files, REPEATS)}
    if task == "caption" and apart(_has_avx512):
        costs[", held to AVX2"] = apart(_costs_with_avx2_alone, files, **AVX2_ALONE)
    for condition, measured in costs.items():
        for (name, group), cost, baseline in zip(groups.items(), measured, decoding, strict=True):
            seconds = seconds_of(group)
            formats = ", ".join(sorted({file.suffix for file in group}))
            print_row(
                f"`{task}`, warm{condition}: {name} ({len(group)} x {formats}; {seconds / 60:.0f} min)",
                cost,
                f"{cost.cpu / baseline.cpu:.1f} x the CPU of decoding; {seconds / cost.cpu:.0f} x real time",
            )


def on_a_busy_machine(task: str, file: Path) -> None:
    """Print the time of `task` on `file` from Python while every core is busy, beside that on one thread."""
    with every_core_busy():
        (default,) = apart(_warm_costs, task, [[file]], 3)
        (single,) = apart(_warm_costs, task, [[file]], 3, **ONE_THREAD)
    print_row(f"`{task}`, warm, every core busy", default, f"{default.wall / single.wall:.2f} x one thread")


def from_cold(task: str, file: Path, torch: Cost, scratch: Path, repeats: int) -> Cost:
    """Print and return the cost of the command on one file.

    Args:
        task: The command.
        file: The recording.
        torch: The cost of importing torch.
        scratch: A folder to write in.
        repeats: Of how many runs the best counts.
    """
    command = (*SONOFORM, task, file, "--force")
    cold = process(*command, repeats=repeats)
    work = f"`{task}` from a cold process, {seconds_of([file]):.0f} s of sound"
    print_row(work, cold, f"{cold.wall / torch.wall:.2f} x `import torch`")
    if task == "sections":
        first = process(*command, NUMBA_CACHE_DIR=str(scratch / "numba"))
        print_row(
            "The very first run, which compiles", first, f"{first.wall / torch.wall:.2f} x `import torch`"
        )
    return cold


def on_folders(task: str, files: list[Path], seconds: float, cold: Cost, scratch: Path) -> None:
    """Print the cost of the command on a folder, beside that with one job and that of a tenth of the files.

    Args:
        task: The command.
        files: The recordings to fill the folder with.
        seconds: Of sound for each core.
        cold: The cost of the command on one file, which no number of cores can shorten.
        scratch: A folder to write in.
    """
    jobs = default_jobs()
    folder = scratch / f"{task}-folder"
    copies = fill_folder(folder, files, jobs * seconds)
    tenth = copies[: max(1, round(len(copies) / 10))]
    command = (*SONOFORM, task, "--out")
    few = process(*command, scratch / f"{task}-few", *tenth, "--force")
    serial = process(*command, scratch / f"{task}-serial", folder, "--force", "--jobs=1")
    parallel = process(*command, scratch / f"{task}-parallel", folder, "--force")
    again = process(*command, scratch / f"{task}-parallel", folder)

    after_start = (serial.wall - cold.wall) / (parallel.wall - cold.wall)
    print_row(f"`{task}`, {len(tenth)} files", few)
    print_row(
        f"`{task}`, {len(copies)} files on {jobs} cores",
        parallel,
        f"{serial.wall / parallel.wall:.2f} x as fast as `--jobs 1`; {after_start:.2f} x once started",
    )
    print_row("That folder again", again)


def on_long_recordings(task: str, file: Path, seconds: float, scratch: Path) -> None:
    """Print the cost of `task` on `file` repeated for `seconds`, and for a tenth. `scratch` is a folder."""
    tenth = loop(file, seconds / 10, scratch / f"{task}-tenth.mka")
    whole = loop(file, seconds, scratch / f"{task}-whole.mka")
    quietly = {"PYTHONWARNINGS": "ignore::UserWarning"}  # a joint may leave a gap of milliseconds
    _, short, long = apart(_warm_costs, task, [[file], [tenth], [whole]], **quietly)
    print_row(f"`{task}`, warm, one recording of {seconds / 600:g} min", short)
    print_row(f"`{task}`, warm, one of {seconds / 60:g} min", long, f"{long.cpu / short.cpu:.1f} x that CPU")
