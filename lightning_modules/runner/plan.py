"""From a command line to a run's settings, data module, model, trainer and folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning import seed_everything

from sonoform.datamodules.cache import user_code_digest
from sonoform.errors import SonoformError
from sonoform.files import digest, file_digest
from sonoform.lightning_modules.base import read_checkpoint
from sonoform.lightning_modules.runner.config import ConfigSection, merge_configs, parse_options
from sonoform.lightning_modules.runner.report import data_name
from sonoform.lightning_modules.runner.runs import BEST, Run, folder_safe_name
from sonoform.lightning_modules.runner.settings import (
    CLASS_SECTIONS,
    UNHASHED,
    Setting,
    settings_from_document,
)
from sonoform.lightning_modules.runner.trainer import build_trainer, quieten_lightning, trainer_section
from sonoform.models.choices import path_of
from sonoform.models.class_paths import check_trust, class_paths, search_working_directory
from sonoform.models.files import model_path

PACKAGE = Path(__file__).parents[2]
DEFAULT_RUNS = "runs"
# Where a run is and what it prints are not part of it, so `config.yaml` leaves them out.
UNRECORDED = ("default_root_dir", "enable_progress_bar")
# Data settings that do not decide what is trained on and what is tested on.
IRRELEVANT_TO_SPLIT = ("root", "embeddings", "split_file", "mapping", "workers", "seed", "augment")
# Recorded as absolute paths, so that `config.yaml` works from any folder.
PATHS = (
    ("data", "root"),
    ("data", "embeddings"),
    ("data", "split_file"),
    ("data", "mapping"),
    ("model", "init_from"),
)
INIT_FROM = "model.init_from"
NAMES_CLASSES = ("network", "backbone", "trust")  # the arguments in which a user names a class to trust
MAX_SEED = 2**32 - 1  # NumPy's limit
HASH_DIGITS = 8
CODE_DIGITS = 12


@dataclass
class GeneralSettings:
    """The settings that are in no section.

    Args:
        seed_everything: The seed of the initial weights, the data order and the augmentation.
        patience: Validations without a gain before training stops.
        checkpoint: Score this checkpoint, or this run folder's best; do not train.
    """

    seed_everything: bool | int = 0
    patience: int = 10
    checkpoint: str | None = None


class Plan:
    """A run that is ready to start. Nothing is written yet.

    Args:
        task: A name in `TASKS`.
        argv: The arguments of `sonoform train-<task>`.

    Attributes:
        options: The runner's own options, from `parse_options`.
        name: The value of `--name`, or else the configs' names.
        settings: Every setting in plain values, as `--config` takes them.
        datamodule: The data.
        model: The LightningModule.
        evaluation: The callback that scores it.
        trainer: The Trainer.
        checkpoint: The weights to score in place of training, or None.
        fingerprint: A digest of the data's content.
        training: A digest of all that decides the weights.
        code: A digest of sonoform's source.
        own_code: A digest of the user's classes that it uses, and of the weights that it starts from.
        run: Its folder, which belongs to exactly one set of settings, data and user's code.
    """

    def __init__(self, task: str, argv: list[str]) -> None:
        quieten_lightning()
        self.task = task
        self.options, overrides = parse_options(task, argv)
        self.merged_config = merge_configs(task, self.options.config, overrides)
        self.name = self.options.name or self.merged_config.name
        given = self.merged_config.settings
        search_working_directory()  # jsonargparse imports the user's callbacks, loggers and plugins itself

        classes = self.merged_config.classes
        sections = {
            "trainer": trainer_section(given, self.options.online),
            "model": ConfigSection("model", classes["model"], given, classes["model"].from_data),
            "data": ConfigSection("data", classes["data"], given),
            "evaluation": ConfigSection("evaluation", classes["evaluation"], given),
        }
        general = _general_settings([each for each in given if each.key.partition(".")[0] not in sections])
        self.checkpoint = Path(general.checkpoint) if general.checkpoint else None
        saved_network = self.checkpoint and SavedNetwork(self.checkpoint, sections["model"])
        if saved_network:
            for_model = saved_network.replace_in(given)
            sections["model"] = ConfigSection(
                "model", classes["model"], for_model, classes["model"].from_data
            )

        self.evaluation = sections["evaluation"].build()
        self.evaluation.is_automatic = False
        self.datamodule = sections["data"].build()
        from_data = {name: getattr(self.datamodule, name) for name in sections["model"].given_later}
        self.model = sections["model"].build(**from_data)

        values = self._final_values(sections)
        if saved_network:
            saved_network.check_agrees(values["model"])
        runs = Path(values["trainer"]["default_root_dir"] or DEFAULT_RUNS)
        values["trainer"] = _without(values["trainer"], UNRECORDED)
        self.settings: dict[str, Any] = vars(general) | values
        for name in CLASS_SECTIONS:
            self.settings[name] = {
                "class_path": self.merged_config.class_paths[name],
                "init_args": values[name],
            }

        self._fingerprint_data(sections["data"], values["data"])
        self._name_run(values, general, runs)
        self.trainer = build_trainer(
            sections["trainer"], self.run.folder, general.seed_everything, general.patience, self.evaluation
        )

    def _final_values(self, sections: dict[str, ConfigSection]) -> dict[str, dict[str, Any]]:
        """Each section's settings, with defaults as the built objects resolved them, and paths absolute."""
        values = {name: section.values() for name, section in sections.items()}
        for name, built in (("model", self.model), ("data", self.datamodule)):
            for key, value in getattr(built, "resolved", {}).items():
                if key in sections[name].parameters:
                    values[name][key] = value
        for name, key in PATHS:
            if values[name].get(key) and values[name][key] != "shipped":
                values[name][key] = _absolute(values[name][key])
        return values

    def _fingerprint_data(self, section: ConfigSection, values: dict[str, Any]) -> None:
        """Set `fingerprint`, and give the module the settings that define its split."""
        if not hasattr(self.datamodule, "fingerprint"):
            raise SonoformError(
                f"{type(self.datamodule).__name__} needs a fingerprint(): a digest of its data"
            )
        self.fingerprint = self.datamodule.fingerprint()
        split = _without(values, IRRELEVANT_TO_SPLIT)
        self.model.split = {name: value for name, value in split.items() if not name.endswith("_size")}
        self.model.split["data"] = self.fingerprint
        if values.get("fold") and getattr(self.datamodule, "fingerprint_depends_on_fold", False):
            # All folds take the first one's, so that they form one experiment.
            first_fold = section.target(**section.arguments() | {"fold": 0})
            self.fingerprint = first_fold.fingerprint()

    def _name_run(self, values: dict[str, dict[str, Any]], general: GeneralSettings, runs: Path) -> None:
        """Hash the run's settings, data and user code, and name its folder.

        Training is hashed apart from scoring, so that other evaluation settings find the same weights.
        """
        data = data_name(self.datamodule)
        fold = values["data"].get("fold")
        hashed = {
            name: {
                "class_path": self.merged_config.class_paths.get(name, ""),
                **_without(values[name], unhashed),
            }
            for name, unhashed in UNHASHED.items()
        }
        scoring = hashed.pop("evaluation")
        training_classes = [*class_paths(hashed), *data.split("+")]  # a source may be a user's function
        scoring_classes = list(class_paths(scoring))

        init_from = values["model"].get("init_from")
        own_training = (
            user_code_digest(training_classes),
            init_from and file_digest(model_path(init_from, self.model.task)),
            self.checkpoint and file_digest(self.checkpoint),
        )
        own_scoring = user_code_digest(scoring_classes)
        self.own_code = digest(*own_training, own_scoring)
        self.code = package_digest()

        any_fold = digest(hashed, general.seed_everything, general.patience, self.fingerprint, *own_training)
        self.training = digest(any_fold, fold)
        tag = digest(any_fold, scoring, own_scoring)[:HASH_DIGITS]
        self.run = Run(runs, f"{self.task}-{data}-{folder_safe_name(self.name)}-{tag}", fold, data)


def package_digest() -> str:
    """Hash all of sonoform's Python source."""
    # In a checkout some subpackages are links, which `rglob` does not follow.
    files = [*PACKAGE.glob("*.py"), *(path for folder in PACKAGE.glob("*/") for path in folder.rglob("*.py"))]
    return digest(sorted(map(file_digest, files)))[:CODE_DIGITS]


def _general_settings(settings: list[Setting]) -> GeneralSettings:
    """Check the `settings` that are in no section, find the checkpoint's file, and seed everything."""
    general = GeneralSettings(**ConfigSection("", GeneralSettings, settings).values())
    if general.patience < 1:
        raise SonoformError(f"patience must be 1 or more, not {general.patience}")
    if not 0 <= general.seed_everything <= MAX_SEED:
        raise SonoformError(f"seed_everything must be from 0 to {MAX_SEED}, not {general.seed_everything}")
    if general.checkpoint is not None:
        general.checkpoint = str(_checkpoint_file(general.checkpoint))
    if general.seed_everything is not False:
        seed = None if general.seed_everything is True else general.seed_everything
        general.seed_everything = seed_everything(seed, workers=True, verbose=False)
    return general


def _without(values: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _absolute(paths: str) -> str:
    """One path, or several joined by commas."""
    names = [paths] if Path(paths).exists() else paths.split(",")
    return ",".join(str(Path(name).absolute()) if name and Path(name).exists() else name for name in names)


def _checkpoint_file(name: str) -> Path:
    path = Path(name, BEST) if Path(name).is_dir() else Path(name)
    if not path.is_file():
        raise SonoformError(f"{path}: no such checkpoint")
    return path.absolute()


class SavedNetwork:
    """The network that a checkpoint describes, which `--checkpoint` scores whatever the configs now say.

    Args:
        checkpoint: The file.
        section: The model's section, as the user's settings make it.
    """

    def __init__(self, checkpoint: Path, section: ConfigSection) -> None:
        self.checkpoint = checkpoint
        self.section = section
        arguments = section.target.checkpoint_arguments(read_checkpoint(checkpoint), checkpoint)
        self.arguments = {name: value for name, value in arguments.items() if name in section.parameters}
        self.settings = settings_from_document({"model": self.arguments}, checkpoint)

    def replace_in(self, given: Sequence[Setting]) -> list[Setting]:
        """Return the model's `given` settings, with the checkpoint's in place of those of the configs.

        Those of the command line stay, for `check_agrees`. Only its `init_from` goes, which has done its job.

        Raises:
            SonoformError: If the checkpoint names a class that is neither ours nor named in `given`.
        """
        given = [self.section.renamed(setting) for setting in given if setting.key.startswith("model.")]
        naming = [str(setting.value) for setting in given if _argument(setting) in NAMES_CLASSES]
        named = re.findall(r"[\w.]+", " ".join(naming))
        ours = map(path_of, self.section.target.networks.values())
        check_trust(self.arguments, {*named, *ours}, self.checkpoint)

        kept = []
        for setting in given:
            if _argument(setting) == "trust":  # which applies only with a model to start from
                is_replaced = "init_from" in self.arguments and self.arguments["init_from"] is None
            else:
                is_replaceable = setting.origin is not None or setting.key == INIT_FROM
                is_replaced = is_replaceable and _argument(setting) in self.arguments
            if not is_replaced:
                kept.append(setting)
        return self.settings + kept

    def check_agrees(self, values: dict[str, Any]) -> None:
        """Refuse a module whose `values` build another network, which its weights' shapes may not show."""
        built = {setting.key: setting.value for setting in settings_from_document({"model": values}, None)}
        for key, value, _ in self.settings:
            if key != INIT_FROM and built.get(key) != value:
                raise SonoformError(
                    f"{self.checkpoint}: was trained with {key} {value}, not {built.get(key)}"
                )


def _argument(setting: Setting) -> str:
    """The module's argument that `setting` is, or is a part of."""
    return setting.key.split(".")[1].removesuffix("+")
