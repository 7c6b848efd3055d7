"""Model files: plain tensors with a JSON description, so loading one never runs code.

A safetensors file starts with the length of its header in 8 bytes, then the header as JSON. Our description
is in that header's metadata.
"""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonoform.errors import SonoformError
from sonoform.files import replacing

if TYPE_CHECKING:  # searching saved results reads a model's description, and must not wait for torch
    import torch

FORMAT_VERSION = 2  # since 2, a description may name classes
MODEL_FILE = "model.safetensors"
SHIPPED_MODELS = Path(__file__).parent
METADATA_KEY = "sonoform"
LENGTH_BYTES = 8
LONGEST_HEADER = 100_000_000  # bytes; safetensors' own limit


def model_path(model: str | PathLike[str] | None, task: str) -> Path:
    """Find the file that `--model` means: a file, a run folder, or None or "shipped" for the `task`'s own."""
    if model is None or model == "shipped":
        return SHIPPED_MODELS / f"{task}.safetensors"
    path = Path(model)
    if path.is_dir():
        path /= MODEL_FILE
    if not path.is_file():
        raise SonoformError(f"{path}: no such model file")
    return path


def run_model(checkpoint: Path) -> Path:
    """Find the model file that the run of a `checkpoint` wrote beside it."""
    model = checkpoint.with_name(MODEL_FILE)
    if not model.is_file():
        raise SonoformError(
            f"{checkpoint}: needs its run's {MODEL_FILE} beside it, which describes its training"
        )
    return model


def save_model(path: Path, task: str, tensors: dict[str, torch.Tensor], description: dict[str, Any]) -> None:
    """Write a model file, whole or not at all.

    Args:
        path: The file.
        task: The command that the model is for, such as "sections" or "caption".
        tensors: The weights by name, on any device.
        description: All else that is needed to use them, in values that JSON can hold.
    """
    from safetensors.torch import save

    header = json.dumps({"format": FORMAT_VERSION, "task": task, **description})
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(copies, {METADATA_KEY: header}))


def read_description(path: Path) -> dict[str, Any]:
    """Read a model file's description, with its "format" and "task". It needs no torch or NumPy."""
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(LENGTH_BYTES), "little")
            header = json.loads(file.read(length if length <= LONGEST_HEADER else 0))
        description = json.loads(header["__metadata__"][METADATA_KEY])
        is_newer = description["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise SonoformError(f"{path}: not a sonoform model; give a run folder or its {MODEL_FILE}") from error
    if is_newer:
        raise SonoformError(f"{path}: made by a newer sonoform; upgrade to open it")
    return description


def load_model(path: Path, task: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Read a model file for this `task`: its tensors, on the CPU, and its description."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    description = read_description(path)
    del description["format"]
    found = description.pop("task", None)
    if found != task:
        raise SonoformError(f"{path}: this is a model for {_use(found)}, not {_use(task)}")
    try:
        return load_file(path), description
    except SafetensorError as error:
        raise SonoformError(f"{path}: the model file is damaged or cut short ({error})") from error


def _use(task: str | None) -> str:
    """The command or the option that takes a model of this task."""
    return {"beats": "`--beat-tracker`", "voice": "`--voice-detector`"}.get(str(task), f"`sonoform {task}`")


def load_tensors(network: torch.nn.Module, tensors: dict[str, torch.Tensor], file: object) -> None:
    """Load a `network`'s whole state, or name the `file` and the first tensor that does not fit."""
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        first_fault = str(error).splitlines()[1].strip()[:200]
        raise SonoformError(
            f"{file}: the weights do not fit {type(network).__name__} ({first_fault})"
        ) from error
