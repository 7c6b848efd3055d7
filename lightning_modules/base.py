"""The base class of every task's LightningModule, and the reading of its checkpoints."""

import inspect
import io
import sys
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from sonoform.errors import SonoformError, cause_of
from sonoform.lightning_modules.optimizers import DEFAULT_SCHEDULE, Interval, Optimization
from sonoform.models.choices import Choice, backbone_specs
from sonoform.models.class_paths import check_trust, class_paths
from sonoform.models.files import load_tensors

SCORE = "val/score"  # higher is better; it chooses the best checkpoint and stops a run early
LOSS = "val/loss"
CLASS_SETTINGS = ("network", "backbone", "optimizer", "lr_scheduler")  # each may be a bare class path
NEVER_FROM_A_CHECKPOINT = {"init_from", "trust"}  # these would let the file choose code to open
SETTINGS_KEYS = ("hparams", "module_arguments", "hyper_parameters")  # Lightning reads all, in this order
FORMAT_KEY = "sonoform_format"
CHECKPOINT_FORMAT = 2  # since 2, a checkpoint's settings describe its network


def checkpoint_format(checkpoint: dict[str, Any]) -> int:
    """Return the format of a loaded `checkpoint`.

    Before 0.4.0 no number was stored. Format 1 is then recognised by the seed in its split.
    """
    return checkpoint.get(FORMAT_KEY, 1 if "seed" in checkpoint.get("split", {}) else 2)


def read_checkpoint(checkpoint: Path) -> dict[str, Any]:
    """Read the tensors and plain values of the file `checkpoint`, which runs no code."""
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception as error:  # torch.load raises a different type for each way in which a file can be wrong
        raise SonoformError(f"{checkpoint}: not a checkpoint ({cause_of(error)})") from error
    if not isinstance(saved, dict) or "state_dict" not in saved:
        raise SonoformError(f"{checkpoint}: not a checkpoint (it has no state_dict)")
    if checkpoint_format(saved) > CHECKPOINT_FORMAT:
        raise SonoformError(f"{checkpoint}: made by a newer sonoform; upgrade to open it")
    return saved


def load_weights(module: LightningModule, checkpoint: Path) -> None:
    """Load the weights of a `checkpoint` into a `module` that was built with the same settings."""
    saved = read_checkpoint(checkpoint)
    load_tensors(module, saved["state_dict"], checkpoint)
    module.on_load_checkpoint(saved)


class TaskModule(LightningModule):
    """A module that the runner can train. It logs `SCORE` and `LOSS`, and writes `export`.

    Attributes:
        task: The task that its model files are saved under: "sections", "caption", "beats", ...
            With `init_from`, it says which model "shipped" means.
        from_data: Its arguments that the runner takes from the data module's attributes of the same name.
        from_checkpoint: Its arguments that `--checkpoint` takes from the file: all that shape the network.
        networks: Our own classes for its `network`, by their short names. A checkpoint may name these.
        optimization: Its optimiser and schedule, as in `OptimizedModule`. It is optional.
        resolved: The final values of the settings whose defaults depend on others.
        split: The settings that define its training split. Checkpoints record it, so that none is scored on
            another split.
        may_stop_early: False during a stage of training that `SCORE` does not measure. The best checkpoint
            is not chosen from that stage either.
    """

    task: str
    from_data: tuple[str, ...] = ("labels",)
    from_checkpoint: tuple[str, ...] = ()
    networks: ClassVar[Mapping[str, Any]] = {}
    optimization: Optimization

    def __init__(self) -> None:
        super().__init__()
        self.resolved: dict[str, Any] = {}
        self.split: dict[str, Any] = {}
        self.may_stop_early = True

    def resolve(self, **settings: Any) -> None:
        """Record the final values of some settings, for `config.yaml` and for `load_from_checkpoint`.

        Call it after `save_hyperparameters`, with every setting that may have been given as a class, so that
        checkpoints hold only plain values. They also hold all the weights, so they need no `init_from`.
        """
        self.resolved |= settings
        self.hparams.update(settings)
        if "init_from" in self.hparams:
            self.hparams["init_from"] = None

    def choose_network(
        self, network: Choice | None, backbone: Choice | None, heads: type, inputs: int
    ) -> Choice | None:
        """Return the user's `network`, or else the class `heads` on their `backbone` for so many `inputs`."""
        if backbone is None:
            return network
        if network is not None:
            raise SonoformError(
                "model.backbone takes the place of model.network and its sizes; "
                "give the backbone's own as in --model.backbone.width"
            )
        setting, whole = backbone_specs(backbone, heads, inputs)
        self.resolve(backbone=setting)
        return whole

    def export(self, path: Path, datamodule: Any) -> None:
        """Write the model file `path`, with whatever it needs from the `datamodule` that trained it."""
        raise NotImplementedError

    def configure_callbacks(self) -> list[Callback]:
        """Add to any trainer's callbacks the one that mixed precision needs on a GPU."""
        return [FullPrecisionRNNs()]

    def configure_optimizers(self) -> Any:
        """Optimise every weight as `optimization` says."""
        if not hasattr(self, "optimization"):
            raise SonoformError(
                f"{type(self).__name__} must set `optimization`, or write configure_optimizers"
            )
        return self.optimization.configure(self.parameters(), self.trainer)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Record the format and the split."""
        checkpoint[FORMAT_KEY] = CHECKPOINT_FORMAT
        checkpoint["split"] = self.split

    @classmethod
    def checkpoint_arguments(cls, saved: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
        """Return the arguments that build the network of the file `checkpoint`, whose content is `saved`."""
        arguments = saved.get("hyper_parameters", {})
        return {name: arguments[name] for name in cls.from_checkpoint if name in arguments}

    def check_split(self, saved: dict[str, Any], checkpoint: Path, datamodule: Any) -> None:
        """Refuse a `checkpoint` with `saved` content of another split, which may include this test data."""
        for name, value in saved.get("split", {}).items():
            current = self.split.get(name, value)
            if isinstance(value, dict) and isinstance(current, dict):  # which a later release may add keys to
                current = {key: current.get(key) for key in value}
            if current != value:
                raise SonoformError(f"{checkpoint}: was trained with {name} {value}, not {current}")

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: Any, *arguments: Any, trust: Collection[str] = (), **keywords: Any
    ) -> Self:
        """Load a checkpoint as Lightning does, but import no code just because the file names it.

        Args:
            checkpoint_path: The file.
            *arguments: Passed to Lightning's method.
            trust: Class paths to allow. An imported network, optimiser or scheduler needs none.
            **keywords: Lightning's options, and hyperparameters to override.
        """
        device = None if torch.cuda.is_available() else "cpu"
        checkpoint = torch.load(checkpoint_path, map_location=device, weights_only=True)
        saved = {name: value for key in SETTINGS_KEYS for name, value in checkpoint.pop(key, {}).items()}
        # Lightning leaves out the settings that a class does not take only if it has no `**kwargs`.
        allowed = _constructor_arguments(cls) - NEVER_FROM_A_CHECKPOINT
        settings = {name: value for name, value in saved.items() if name in allowed}
        # The module only passes the front end's description on, to the model file.
        built = {name: value for name, value in settings.items() if name not in (*keywords, "front_end")}
        for name in CLASS_SETTINGS:
            if isinstance(built.get(name), str) and "." in built[name]:
                built[name] = {"class_path": built[name]}
        imported = [path for path in class_paths(built) if _is_imported_torch_class(path)]
        check_trust(built, {*trust, *imported}, checkpoint_path)

        checked = io.BytesIO()
        torch.save(checkpoint | {"hyper_parameters": settings}, checked)
        checked.seek(0)
        return super().load_from_checkpoint(checked, *arguments, **keywords)


class OptimizedModule(TaskModule):
    """A `TaskModule` whose optimiser and schedule the user can choose. It saves its hyperparameters too.

    A subclass passes its own defaults, and its `**kwargs`, to this constructor.

    Args:
        default_optimizer: Such as `partial(AdamW, lr=3e-3)`.
        default_scheduler: The scheduler that goes with it.
        optimizer: A class to use in place of the default optimiser, or other arguments for that.
        learning_rate: The optimiser's `lr`. --print_config shows the default.
        weight_decay: The optimiser's `weight_decay`.
        lr_scheduler: A scheduler, or null for none. By default only the default optimiser has one.
        lr_interval: When the scheduler steps. By default after each step if it takes `total_steps`, which
            is then filled in, and otherwise after each epoch.
    """

    def __init__(
        self,
        default_optimizer: Choice,
        default_scheduler: Choice,
        optimizer: Choice | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        lr_scheduler: Choice | None = DEFAULT_SCHEDULE,
        lr_interval: Interval | None = None,
    ) -> None:
        super().__init__()
        # This takes the arguments of every subclass's constructor too.
        self.save_hyperparameters(ignore=["default_optimizer", "default_scheduler", "trust"], logger=False)
        self.optimization = Optimization(
            default_optimizer,
            default_scheduler,
            optimizer,
            learning_rate,
            weight_decay,
            lr_scheduler,
            lr_interval,
        )
        self.resolve(**self.optimization.resolved)


def _constructor_arguments(module: type[TaskModule]) -> set[str]:
    """The arguments of a class, and of those parents to which it passes its `**kwargs`."""
    names: set[str] = set()
    for parent in module.__mro__:
        constructor = inspect.getfullargspec(parent.__init__)  # type: ignore[misc]
        names.update(constructor.args, constructor.kwonlyargs)
        if not constructor.varkw:
            break
    return names


def _is_imported_torch_class(class_path: str) -> bool:
    module_name, _, name = class_path.rpartition(".")
    found = vars(sys.modules[module_name]).get(name) if module_name in sys.modules else None
    return isinstance(found, type) and issubclass(found, nn.Module | Optimizer | LRScheduler)


class FullPrecisionRNNs(Callback):
    """Runs every LSTM, GRU and RNN of a module in float32 under `bf16-mixed` on CUDA.

    Autocast hands them to cuDNN in float16, whatever type it was asked for. `bf16-mixed` has no loss scaler,
    so small gradients would round to zero there. `16-mixed` has one, and is left alone.
    """

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        """Take the layers out of autocast."""
        if trainer.strategy.root_device.type == "cuda" and trainer.precision == "bf16-mixed":
            for layer in _recurrent_layers(module):
                layer.forward = partial(_forward_in_float32, layer)  # type: ignore[method-assign]

    def teardown(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        """Leave the layers as they were."""
        for layer in _recurrent_layers(module):
            if getattr(layer.forward, "func", None) is _forward_in_float32:
                del layer.forward


def _recurrent_layers(module: nn.Module) -> list[nn.RNNBase]:
    return [layer for layer in module.modules() if isinstance(layer, nn.RNNBase)]


def _forward_in_float32(layer: nn.RNNBase, *arguments: Any, **keywords: Any) -> Any:
    keywords = {name: _in_float32(value) for name, value in keywords.items()}
    with torch.autocast(next(layer.parameters()).device.type, enabled=False):
        return type(layer).forward(layer, *_in_float32(arguments), **keywords)


def _in_float32(value: Any) -> Any:
    """Convert a layer's input, or its state, which for an LSTM is a pair."""
    if isinstance(value, PackedSequence) or (isinstance(value, Tensor) and value.is_floating_point()):
        return value.float()
    if isinstance(value, tuple | list):
        return tuple(_in_float32(part) for part in value)
    return value
