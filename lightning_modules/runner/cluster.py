"""Where a run executes: its device and precision, its processes under SLURM, and how signals stop it."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins import ClusterEnvironment
from pytorch_lightning.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.utilities.exceptions import SIGTERMException

from sonoform.errors import SonoformError

GPU_ACCELERATORS = ("cuda", "gpu")
SLURM_GPU_IDS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")
NO_DEVICES = ("", "-1", "NoDevFiles")  # values of CUDA_VISIBLE_DEVICES that hide every GPU
DEVICE_FILES = Path("/dev")
SECONDS_TO_LIST_GPUS = 20
LONGEST_CAUSE = 200  # characters
ON_THE_CPU = "To train on the CPU, give --trainer.accelerator=cpu"


def choose_device(config: dict[str, Any]) -> dict[str, Any]:
    """Choose the accelerator and the precision where a trainer's `config` leaves them open.

    The choice stays out of the run's hash, so that a run can resume on another kind of node.
    """
    accelerator = config["accelerator"]
    has_cuda = torch.cuda.is_available()
    if accelerator == "cuda" and not has_cuda:
        raise SonoformError(f"torch cannot use a GPU: {why_no_cuda()}")
    if accelerator == "auto":
        accelerator = "cuda" if has_cuda else "cpu"
    precision = "32-true"
    if accelerator in GPU_ACCELERATORS and has_cuda:
        precision = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return {"accelerator": accelerator, "precision": config["precision"] or precision}


def check_device(device: torch.device, accelerator: str) -> None:
    """Refuse a GPU that runs nothing, and a CPU that "auto" chose only because a GPU does not work."""
    if device.type == "cuda":
        try:
            torch.ones(1, device=device).sum().item()  # torch calls a GPU available without trying a kernel
        except RuntimeError as error:
            name = torch.cuda.get_device_name(device)
            cause = _why_no_kernel(device, error)
            raise SonoformError(f"torch cannot use the {name}: {cause}. {ON_THE_CPU}") from error
    elif accelerator == "auto" and (sign := _sign_of_a_gpu()):
        raise SonoformError(f"{sign}, but torch cannot use it: {why_no_cuda()}. {ON_THE_CPU}")


def describe_device(trainer: Trainer) -> str:
    """Return a line that names the device and the precision of a `trainer`."""
    device = trainer.strategy.root_device
    if device.type == "cuda":
        name = f"{torch.cuda.get_device_name(device)} ({device})"
    elif device.type == "cpu":
        name = f"CPU, {torch.get_num_threads()} thread(s)"
    else:
        name = str(device)
    processes = trainer.num_devices * trainer.num_nodes
    others = f", in each of {processes} processes" if processes > 1 else ""
    return f"Device: {name}, precision {trainer.precision}{others}"


def why_no_cuda() -> str:
    """Return the reason that `torch.cuda.is_available()` is false."""
    if not (torch.version.cuda or torch.version.hip):
        return f"torch {torch.__version__} is built without CUDA; install a CUDA build"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in NO_DEVICES:
        return f"CUDA_VISIBLE_DEVICES={visible!r} hides it"
    build = f"torch {torch.__version__} is built for CUDA {torch.version.cuda}"
    try:
        torch.cuda.init()
    except RuntimeError as error:  # such as a driver that is too old
        return f"{_first_sentence(error)} ({build})"
    return f"CUDA lists no device ({build})"


def _why_no_kernel(device: torch.device, error: RuntimeError) -> str:
    major, minor = torch.cuda.get_device_capability(device)
    built_for = [name for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    # Code runs on later cards of its own generation. The names are like sm_86, sm_90a and sm_120.
    versions = [divmod(int(name.removeprefix("sm_").rstrip("af")), 10) for name in built_for]
    if not versions or any((major, 0) <= version <= (major, minor) for version in versions):
        return _first_sentence(error)
    return (
        f"it is sm_{major}{minor}, and torch {torch.__version__} has code only for {', '.join(built_for)}; "
        "install a build for this card (for a V100 or older, the one for CUDA 12.6)"
    )


def _first_sentence(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return first_line.partition(". ")[0].removesuffix(".")[:LONGEST_CAUSE]


def _sign_of_a_gpu() -> str | None:
    """Say what shows that this process is meant to have a GPU, if anything does."""
    has_count = os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"
    if has_count or any(os.environ.get(name) for name in SLURM_GPU_IDS):
        return "SLURM gave this job a GPU"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return None if visible in NO_DEVICES else f"CUDA_VISIBLE_DEVICES={visible} names a GPU"
    # A job without GPUs on a node that has some sees their files, but may not open them.
    for path in sorted(DEVICE_FILES.glob("nvidia[0-9]*")):
        if os.access(path, os.R_OK | os.W_OK):
            return f"{path} is a GPU"
    try:  # Windows and WSL have no such files
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=SECONDS_TO_LIST_GPUS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return "nvidia-smi lists a GPU" if listed.stdout.startswith(b"GPU ") else None


def cluster_plugins(config: dict[str, Any]) -> list[ClusterEnvironment]:
    """Return the plugin for a SLURM job with this trainer's `config`, or none if Lightning's is right."""
    if "SLURM_NTASKS" not in os.environ or TorchElasticEnvironment.detect():
        return []
    tasks = _started_tasks()
    nodes = config["num_nodes"]
    if tasks == 1:
        if nodes > 1 and "NODE_RANK" not in os.environ:
            raise SonoformError(f"num_nodes is {nodes}, so start the command with srun, one task a device")
        return [LightningEnvironment()]  # which starts the other processes itself, if there are to be any

    devices = config["devices"]
    is_counted = str(devices).isdigit()
    if is_counted and tasks != int(devices) * nodes:
        raise SonoformError(
            f"srun started {tasks} tasks, and trainer.devices is {devices} on {nodes} node(s): "
            "give one task a device, or ask for cores with --cpus-per-task"
        )
    if "SLURM_NTASKS_PER_NODE" not in os.environ:
        raise SonoformError(f"Lightning needs --ntasks-per-node, where the job has only --ntasks={tasks}")
    # Requeueing is the batch script's job: Lightning's would resume from the middle of an epoch.
    slurm = SLURMEnvironment(auto_requeue=False)
    if is_counted:
        slurm.validate_settings(int(devices), nodes)
    return [slurm]


def _started_tasks() -> int:
    """How many copies of this command SLURM started.

    A batch script runs once, whatever `SLURM_NTASKS` says that the job may start. Only srun makes a step.
    """
    if "SLURM_STEP_ID" not in os.environ:
        return 1
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", os.environ["SLURM_NTASKS"]))


EXIT_INTERRUPTED = 130  # as a shell reports Ctrl-C
EXIT_TERMINATED = 143  # and SIGTERM
SECONDS_TO_EXIT = 20  # SLURM kills a job 30 s after its SIGTERM, by default


class _SigtermHandler:
    """A SIGTERM handler that waits for no other process.

    Lightning's own broadcasts to the others. That hangs whenever they are in another collective just then.
    """

    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.pid = os.getpid()
        self.was_called = False

    def __call__(self, signum: int, frame: FrameType | None) -> None:
        if os.getpid() != self.pid:  # a forked worker, which has nothing to tidy
            os._exit(EXIT_TERMINATED)
        if self.was_called:  # SLURM signals both make and this process, and make passes its signal on
            return
        self.was_called = True
        self.trainer._signal_connector.received_sigterm = True  # in case a finaliser swallows the exception
        raise SIGTERMException


@contextmanager
def _watching_for_signals(trainer: Any) -> Iterator[None]:
    """On a signal, kill the processes that this one started, and set a limit to this one's life.

    Python runs no handler while the main thread waits for another process, so a second thread listens.
    """
    reader, writer = socket.socketpair()

    def watch() -> None:
        while numbers := reader.recv(1):
            if numbers[0] in (signal.SIGTERM, signal.SIGINT):
                signal.alarm(SECONDS_TO_EXIT)  # it has no handler, so the kernel ends the process
                if launcher := trainer.strategy.launcher:
                    launcher.kill(signal.SIGKILL)
                    getattr(launcher, "procs", []).clear()  # or Lightning would kill this process in turn
                return

    writer.setblocking(False)
    earlier_fd = signal.set_wakeup_fd(writer.fileno())
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))  # a worker's signals are its own
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    with reader, writer:
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier_fd)
            writer.shutdown(socket.SHUT_WR)
            watcher.join()


@contextmanager
def handle_stop_signals(trainer: Any) -> Iterator[None]:
    """Let signals end the block, in which a `trainer` runs, with the usual message and exit status.

    Raises:
        KeyboardInterrupt: After Ctrl-C, where Lightning would exit with 1.
        SystemExit: With 143 after SIGTERM, where Lightning's 0 would pass for a finished run.
    """
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    handler = _SigtermHandler(trainer)
    # Lightning calls its own handler before any other, and offers no public way to replace it.
    trainer._signal_connector._sigterm_notifier_fn = handler
    earlier_handler = signal.signal(signal.SIGTERM, handler)
    has_peers = trainer.num_devices * trainer.num_nodes > 1 and os.name == "posix"
    try:
        with _watching_for_signals(trainer) if has_peers else nullcontext():
            yield
    except BaseException as error:
        if handler.was_called:  # the error may also be that of a peer or a loader's worker that is gone
            if trainer.is_global_zero:
                print("sonoform: terminated; run the same command to resume", file=sys.stderr)
            raise SystemExit(EXIT_TERMINATED) from None
        if isinstance(error, SystemExit) and isinstance(error.__context__, KeyboardInterrupt):
            raise (KeyboardInterrupt if trainer.is_global_zero else SystemExit(EXIT_INTERRUPTED)) from None
        raise
    finally:
        if not handler.was_called:
            signal.signal(signal.SIGTERM, earlier_handler)
