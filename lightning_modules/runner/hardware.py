"""Where a run trains: the device, its precision and the cluster."""

import os
from typing import Any

import torch
from pytorch_lightning.plugins.environments import SLURMEnvironment

from sonoform.errors import SonoformError


def choose_device(config: dict[str, Any]) -> dict[str, Any]:
    """Choose the accelerator and the precision where a trainer's `config` leaves them open.

    What is chosen here stays out of the run's hash, so that a run can resume on another kind of node.
    """
    accelerator = config["accelerator"]
    if accelerator == "auto":
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    precision = "32-true"
    if accelerator in ("cuda", "gpu") and torch.cuda.is_available():
        precision = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return {"accelerator": accelerator, "precision": config["precision"] or precision}


def cluster_plugins(config: dict[str, Any]) -> list[SLURMEnvironment]:
    """Return the plugin for SLURM if this is one of its jobs, and else none.

    Raises:
        SonoformError: If the job's tasks are not one for each device of the trainer's `config`.
    """
    if not SLURMEnvironment.detect():
        return []
    tasks = int(os.environ["SLURM_NTASKS"])
    devices = config["devices"]
    if str(devices).isdigit() and tasks != int(devices) * config["num_nodes"]:
        raise SonoformError(
            f"SLURM started {tasks} tasks, and trainer.devices is {devices}: give one task a device"
        )
    # Requeueing is the batch script's job: Lightning's would resume from the middle of an epoch.
    return [SLURMEnvironment(auto_requeue=False)]
