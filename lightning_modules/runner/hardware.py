"""Where a run trains: the device, its precision and the cluster."""

import os
from typing import Any

import torch
from pytorch_lightning.plugins.environments import SLURMEnvironment

from sonoform.errors import SonoformError


def choose_device(config: dict[str, Any]) -> dict[str, Any]:
    """The device and precision, where the config leaves them open. They stay out of the run's hash."""
    accelerator = config["accelerator"]
    if accelerator == "auto":
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    precision = "32-true"
    if accelerator in ("cuda", "gpu"):
        precision = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return {"accelerator": accelerator, "precision": config["precision"] or precision}


def cluster_plugins(config: dict[str, Any]) -> list[SLURMEnvironment]:
    if not SLURMEnvironment.detect():
        return []
    tasks, devices = int(os.environ["SLURM_NTASKS"]), config["devices"]
    if str(devices).isdigit() and tasks != int(devices) * config["num_nodes"]:
        raise SonoformError(
            f"SLURM started {tasks} tasks, and trainer.devices is {devices}: give one task a device"
        )
    # Requeueing is the batch script's job: Lightning's would resume from the middle of an epoch.
    return [SLURMEnvironment(auto_requeue=False)]
