"""A whole export: write every file, verify it, and only then put it in place."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.manifest import read_manifest
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.exporting.builds import write_builds, write_saved_model
from keras_mltsf.exporting.calibration import calibration_samples
from keras_mltsf.exporting.delegates import Delegation, delegation
from keras_mltsf.exporting.tflite import QUANTIZATIONS
from keras_mltsf.exporting.verification import Run, Verifier, build_runner, saved_model_runner
from keras_mltsf.files import StrPath, write_record
from keras_mltsf.formats import VERSIONS, read_record
from keras_mltsf.models import MLTSFNet, load_model
from keras_mltsf.outputs import Outputs
from keras_mltsf.progress import with_progress
from keras_mltsf.run_files import RECORD_FILE, model_file
from keras_mltsf.runtime.build import LiteRTNetwork
from keras_mltsf.runtime.description import described_files
from keras_mltsf.runtime.speed import measure
from keras_mltsf.training.run_folder import RunFolder

SUMMARY_FILE = "export.json"
SAVED_MODEL = "saved_model"
_SAVED_MODEL_FILES = (
    "saved_model.pb", "fingerprint.pb", "assets.extra/card.json", "variables/variables.index",
    "variables/variables.data-00000-of-00001",
)  # fmt: skip
VERIFIED_CLIPS = 100


class Result(msgspec.Struct, frozen=True):
    """How one exported form did.

    Attributes:
        drift: the probability that moved to other classes, on average over all dev steps.
        fps: on one thread.
    """

    bytes: int
    wer: float
    drift: float
    fps: float | None = None
    delegates: dict[str, Delegation] = {}


class Summary(msgspec.Struct, frozen=True):
    format_version: int
    model_digest: str
    decoding: str
    dev_clips: int
    keras_wer: float
    results: dict[str, Result]
    warning: str = ""
    split: str = "dev"
    """Of the clips that were scored: "training" for a run without dev."""


def export(
    model: StrPath | MLTSFNet,
    out: StrPath,
    quantize: Sequence[str] = QUANTIZATIONS,
    train: StrPath | None = None,
    dev: StrPath | None = None,
    overwrite: bool = False,
) -> Summary:
    """Writes `out/saved_model` and a build for each quantization, or nothing if one is wrong.

    Args:
        model: a run folder, a `.keras` file or a model.
        train, dev: the manifests to calibrate and to verify on. By default a run's own; a model
            needs them. Where nothing is calibrated, a given `train` is verified on as well.
        overwrite: replace an export of another model.
    """
    if isinstance(model, MLTSFNet):
        calibrates = "int8" in quantize and model.card.preprocessing.int8_activations
        if not train and (calibrates or not dev):
            raise InputError("give `train`, a manifest of clips to calibrate and verify on")
        with tempfile.TemporaryDirectory() as scratch:  # what is exported is what would be saved
            model.save(file := Path(scratch, "model.keras"))
            return export(file, out, quantize, train, dev or train, overwrite)
    out, quantize = Path(out), list(dict.fromkeys(quantize))
    refuse([
        f"unknown quantization {name!r}; choose from {', '.join(QUANTIZATIONS)}"
        for name in quantize if name not in QUANTIZATIONS
    ])  # fmt: skip
    inputs = [model_file(model), *(Path(path) for path in (train, dev) if path)]
    outputs = Outputs("an export", overwrite=True, inputs=inputs)
    outputs.claim_folder(out, SUMMARY_FILE)
    net = load_model(model)
    if quantize:
        net.backbone.stream_chain()
    digest = _digest(net)
    earlier = None
    if (out / SUMMARY_FILE).exists():
        earlier = read_record(out / SUMMARY_FILE, "export", Summary)
        outputs.adopt(out, _described_files(out, earlier))
    same = earlier is not None and earlier.model_digest == digest
    if earlier and not (same or overwrite):
        raise InputError(
            f"{out} holds another model's export; pass --overwrite or name a new folder"
        )
    preprocessing, samples = net.card.preprocessing, None
    if "int8" in quantize and preprocessing.int8_activations:
        samples = calibration_samples(net, read_manifest(train or _own_manifest(model, "train")))
    manifests = [dev or _own_manifest(model, "dev")]
    if train and train != dev and not samples:
        manifests.append(train)
    verifier, *further = (
        Verifier(net, Dataset(manifest, preprocessing=preprocessing, limit=VERIFIED_CLIPS))
        for manifest in manifests
    )

    def check(name: str, run: Run) -> tuple[float, float, str]:
        wer, drift, fault = verifier.check(name, run)
        return wer, drift, fault or "".join(other.check(name, run)[2] for other in further)

    # Another model's builds must not pass for this one's.
    with outputs.staged(out, [SAVED_MODEL, *(quantize if same else QUANTIZATIONS)]) as stage:
        write_saved_model(net, stage / SAVED_MODEL)
        wer, drift, fault = check(SAVED_MODEL, saved_model_runner(stage / SAVED_MODEL, net))
        size = sum(f.stat().st_size for f in (stage / SAVED_MODEL).rglob("*") if f.is_file())
        results, faults = {SAVED_MODEL: Result(size, wer, drift)}, {SAVED_MODEL: fault}
        builds = write_builds(net, stage, quantize, samples) if quantize else ()
        for build in with_progress(builds, "Converting", len(quantize)):
            network = LiteRTNetwork(build, threads=1)
            wer, drift, faults[build.name] = check(build.name, build_runner(network))
            delegates = {
                g.file: delegation(build / g.file) for g in network.description.graphs.values()
            }
            fps = measure(network, seconds=0.5)["fps"]
            results[build.name] = Result(network.bytes, wer, drift, fps, delegates)
        refuse([f"nothing was exported: {k} is wrong: {why}" for k, why in faults.items() if why])
        results = (earlier.results if earlier and same else {}) | results
        summary = Summary(
            VERSIONS["export"],
            digest,
            net.card.method,
            verifier.clips,
            verifier.keras_wer,
            results,
            verifier.warning,
            "dev" if _is_held_out(model, train, dev) else "training",
        )
        write_record(stage / SUMMARY_FILE, summary)
    return summary


def _is_held_out(model: StrPath, train: StrPath | None, dev: StrPath | None) -> bool:
    return dev != train if dev else bool(RunFolder(model_file(model).parent).record().dev)


def _described_files(out: Path, summary: Summary) -> dict[str, str]:
    files = {SUMMARY_FILE: ""} | {f"{SAVED_MODEL}/{name}": "" for name in _SAVED_MODEL_FILES}
    for build in summary.results:
        files |= {f"{build}/{name}": sha for name, sha in described_files(out / build).items()}
    return files


def _digest(model: MLTSFNet) -> str:
    digest = hashlib.sha256(msgspec.json.encode([model.settings.model, model.card]))
    for weight in model.get_weights():
        digest.update(weight.tobytes())
    return digest.hexdigest()


def _own_manifest(model: StrPath, split: str) -> Path:
    folder = model_file(model).parent
    if not (folder / RECORD_FILE).exists():
        raise InputError(
            f"{model} is not in a run folder; name the {split} manifest with --{split}"
        )
    record = RunFolder(folder).record()
    path = Path(getattr(record, split) or record.train)  # a run without dev is verified on train
    if not path.exists():
        raise InputError(f"the run's {split} manifest {path} is gone; name it with --{split}")
    return path
