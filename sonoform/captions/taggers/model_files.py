"""Finding what `--model` names, and reading a tagger's description. A search must not wait for torch here.

A caption model is either a file of ours, or a tagger: a .tflite file, or a folder with an audio classifier
of transformers.
"""

import json
import re
import zipfile
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from sonoform.captions import UNKNOWN
from sonoform.captions.taggers.audioset import NOT_EVENTS, find_kinds, is_audioset
from sonoform.captions.text.vocabulary import Vocabulary, name_key, read_vocabulary
from sonoform.errors import SonoformError
from sonoform.files import cache_dir
from sonoform.models.files import MODEL_FILE, model_path, read_description

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
CLASSIFIERS = ("ForAudioClassification", "ForSequenceClassification")  # how their architectures' names end
HUB_NAME = re.compile(r"(?P<name>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?", re.ASCII)
TFLITE = ".tflite"
YAMNET = "yamnet"
YAMNET_URL = (
    "https://raw.githubusercontent.com/tensorflow/tflite-support/dd3362ea685bb7ab1f7268c81ec567d3b720ae57"
    "/tensorflow_lite_support/cc/test/testdata/task/audio/yamnet_audio_classifier_with_metadata.tflite"
)
YAMNET_CHECKSUM = "sha256:10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
MODEL_SUFFIXES = (TFLITE, ".safetensors", ".ckpt", ".bin", ".pt", ".json")
USUAL_FOLDERS = ("runs", "models", "checkpoints")


@dataclass(frozen=True)
class TaggerClasses:
    """What a tagger's outputs mean.

    Attributes:
        outputs: The class of each.
        is_multi_label: Whether each has its own sigmoid. If not, they share one softmax.
    """

    outputs: list[str]
    is_multi_label: bool

    @property
    def not_events(self) -> set[str]:
        """The classes that are never events."""
        silences = {label for label in self.outputs if name_key(label) == "silence"}
        return silences | NOT_EVENTS if is_audioset(self.outputs) else silences

    @property
    def labels(self) -> list[str]:
        """The classes that an event can have, beside unknown."""
        omitted = {*self.not_events, UNKNOWN}
        return [label for label in dict.fromkeys(self.outputs) if label not in omitted]

    def vocabulary(self) -> Vocabulary:
        """The package's words for `labels`. A class is also found by the words for what it is a kind of."""
        known = Vocabulary.for_labels(self.labels)
        words = {label: known[label] for label in self.labels}
        for parent, kinds in find_kinds(self.outputs).items():
            theirs = known[self.outputs[parent]]
            terms = (self.outputs[parent], theirs.ja_name, *theirs.synonyms)
            for label in (self.outputs[kind] for kind in kinds):
                broader = tuple(dict.fromkeys([*words[label].broader, *terms]))
                words[label] = replace(words[label], broader=broader)
        return Vocabulary(words)


def find_caption_model(model: str | PathLike[str] | None) -> Path:
    """Find the model that `--model` means. One that is downloaded needs no network the second time.

    Args:
        model: What `model_path` takes, a tagger's file or folder, "yamnet", or a name on the hub with an
            optional "@revision". Only a string can be one of the last two.

    Returns:
        A model file of ours, or a tagger's file or folder.

    Raises:
        SonoformError: If there is no such model.
    """
    if model is None or model == "shipped":
        return model_path(None, "caption")
    if model == YAMNET and not Path(YAMNET).exists():
        return _download_yamnet()
    if isinstance(model, str) and (named := HUB_NAME.fullmatch(model)) and not _is_plainly_a_path(model):
        return _download(named["name"], named["revision"])
    path = Path(model)
    folder = path if path.is_dir() else path.parent
    weights = folder / MODEL_FILE
    means_folder = path in (folder, weights, folder / CONFIG)
    if means_folder and (folder / CONFIG).is_file() and not _is_ours(weights):
        return folder
    return model_path(path, "caption")


def is_tagger(model: Path) -> bool:
    """Whether a `model` that `find_caption_model` gave is a tagger, and not a model of ours."""
    return model.is_dir() or model.suffix.lower() == TFLITE


def _download_yamnet() -> Path:
    path = cache_dir() / "models" / f"{YAMNET}{TFLITE}"
    if not path.is_file():
        from sonoform.downloads import download_file  # here, because importing requests is slow

        download_file(YAMNET_URL, YAMNET_CHECKSUM, path)
    return path


def _is_plainly_a_path(model: str) -> bool:
    """Whether `model` looks like a local path. A mistyped path is private, and must not go to the hub."""
    top = Path(model).parts[0]
    return Path(top).exists() or top in USUAL_FOLDERS or model.lower().endswith(MODEL_SUFFIXES)


def _is_ours(weights: Path) -> bool:
    try:
        read_description(weights)
    except (SonoformError, OSError):
        return False
    return True


def _download(name: str, revision: str | None) -> Path:
    from sonoform.models.hub import DownloadFailed, MissingFile, hub_file

    try:
        folder = hub_file(name, CONFIG, revision).parent
        read_classes(folder, name)  # before the weights, which are large
        for file in (PREPROCESSOR, MODEL_FILE):
            hub_file(name, file, revision=folder.name)  # the folder is named after its commit
    except MissingFile as error:
        raise SonoformError(f"{error}; a tagger needs {CONFIG}, {PREPROCESSOR} and {MODEL_FILE}") from error
    except DownloadFailed as error:
        raise SonoformError(f"{name}: no such file or folder, and {error.reason}") from error
    return folder


def tagger_files(folder: Path) -> list[Path]:
    """The files that decide the answers of the tagger in `folder`, which may also be a single file.

    Raises:
        SonoformError: If one is missing.
    """
    if folder.is_file():
        return [folder]
    weights = sorted(folder.glob("model*.safetensors*"))  # one file, or shards and their index
    if not weights:
        raise SonoformError(f"{folder}: has no {MODEL_FILE}; other formats can run code, and are not read")
    if not (folder / PREPROCESSOR).is_file():
        raise SonoformError(f"{folder}: has no {PREPROCESSOR}; save the feature extractor there too")
    return [folder / CONFIG, folder / PREPROCESSOR, *weights]


def read_classes(folder: Path, name: str | None = None) -> TaggerClasses:
    """Read a tagger's classes from its configuration, or from the label file inside a .tflite file.

    Args:
        folder: The tagger's folder or file.
        name: What messages call it. By default the folder.

    Raises:
        SonoformError: If it is not an audio classifier with named classes.
    """
    if folder.is_file():
        return _read_tflite_classes(folder)
    name = name or str(folder)
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        architectures = config.get("architectures") or []
        is_classifier = any(architecture.endswith(CLASSIFIERS) for architecture in architectures)
        names = config.get("id2label") or {}
        outputs = [" ".join(str(names[str(index)]).split()) for index in range(len(names))]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SonoformError(f"{name}: its {CONFIG} is damaged") from None
    problem = config.get("problem_type")
    if not is_classifier or problem == "regression":
        raise SonoformError(f"{name}: not an audio classifier")
    if not outputs:
        raise SonoformError(f"{name}: its {CONFIG} names no classes; give it an id2label")

    outputs = [UNKNOWN if name_key(label) in ("", UNKNOWN) else label for label in outputs]
    # AST's own checkpoints do not say that they are multi-label.
    is_multi_label = problem == "multi_label_classification" or is_audioset(outputs) or len(outputs) == 1
    return TaggerClasses(outputs, is_multi_label)


def _read_tflite_classes(path: Path) -> TaggerClasses:
    try:
        with zipfile.ZipFile(path) as archive:  # a model with metadata is also a zip file
            lines = archive.read(archive.namelist()[0]).decode().splitlines()
    except (zipfile.BadZipFile, IndexError, UnicodeDecodeError):
        raise SonoformError(f"{path}: holds no labels; a .tflite tagger needs its metadata") from None
    return TaggerClasses([line.strip().strip('"') for line in lines if line.strip()], is_multi_label=True)


def caption_vocabulary(model: Path) -> Vocabulary:
    """The vocabulary of a `model` that `find_caption_model` gave. No weights are read."""
    return read_classes(model).vocabulary() if is_tagger(model) else read_vocabulary(model)
