"""The speed of captioning and of training the captioners: `python -m benchmarks.captions [FILE...]`.

Give real recordings. With none, one is generated and saved as MP3.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
import torch

import sonoform
from benchmarks.training import timed_run
from sonoform.audio import stream_array, stream_audio, write_audio
from sonoform.captions import RATE
from sonoform.captions.analysis import Captioner
from sonoform.captions.detector import Detector
from sonoform.datamodules.sounds.datamodule import MixtureData
from sonoform.threads import one_thread

FILE_RATE = 44_100
REPEATS = 3


def cpu_seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """The least CPU time that `work` takes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def generated(folder: Path) -> Path:
    samples = np.hstack([mixture.samples for mixture in MixtureData(test_size=20).mixtures("test")])
    resampled = np.hstack(list(stream_array(samples, RATE, FILE_RATE)))
    write_audio(folder / "generated.mp3", resampled.repeat(2, axis=0), FILE_RATE)
    return folder / "generated.mp3"


def against_decoding(files: list[Path]) -> None:
    duration = sum(sonoform.caption(path).duration for path in files)
    decoding = cpu_seconds(lambda: [soundfile.read(path, dtype="float32") for path in files])
    captioning = cpu_seconds(lambda: [sonoform.caption(path) for path in files])
    print(f"{len(files)} files, {duration:.0f} s, warm; decoding with soundfile takes {decoding:.2f} CPU s")
    print(f"captioning: {captioning / decoding:.1f} times that, {duration / captioning:.0f} times real time")

    captioner = Captioner()
    if isinstance(captioner.network, Detector) and captioner.network.is_halved:
        captioner.network.network.float()
        captioner.network.is_halved = False
        with one_thread():
            slow = cpu_seconds(lambda: [captioner(stream_audio(path, RATE)) for path in files])
        print(f"without bfloat16: {slow / decoding:.1f} times, {duration / slow:.0f} times real time")


def ten_times_the_length(path: Path, minutes: int) -> None:
    captioner = Captioner()
    blocks = list(stream_audio(path, RATE))
    for count in (minutes // 5, 2 * minutes):  # blocks of 30 s
        with one_thread():
            seconds = cpu_seconds(lambda count=count: captioner(islice(cycle(blocks), count)), repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{count} blocks in one recording: {seconds:.1f} CPU s; the process has peaked at {peak:.2f} GB"
        )


def training(config: str) -> None:
    small = ["--trainer.max_epochs=1", "--data.train_size=320", "--data.validation_size=2"]
    small += ["--data.test_size=2", "--evaluation.condition_size=0"]
    print(f"captioner step, {config}: {timed_run('captioner', f'--config={config}', *small)[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="recordings that soundfile reads")
    parser.add_argument("--minutes", type=int, default=60, help="of the long recording (default: 60)")
    parser.add_argument("--no-training", action="store_true", help="time only the captioning")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = options.files or [generated(Path(folder))]
        against_decoding(files)
        ten_times_the_length(files[0], options.minutes)
    if not options.no_training:
        print(f"{torch.get_num_threads()} threads")
        for config in ("reference", "timed"):
            training(config)


if __name__ == "__main__":
    main()
