"""`mltsf train` and `mltsf demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import keras_mltsf
from keras_mltsf.allocator import keep_freed_memory
from keras_mltsf.cli import common, deploy
from keras_mltsf.cli.common import tell
from keras_mltsf.files import write_text
from keras_mltsf.outputs import Outputs, files_below
from keras_mltsf.run_files import model_file

DEMO_CLIPS = {"train": 320, "dev": 40, "test": 60}
DEMO_EPOCHS = 14
NOTE_FILE = "SYNTHETIC.txt"
DEMO_NOTE = (
    "The data is synthetic: a drawn signer with invented signs. It says nothing about real signing."
)


def train(
    manifest: common.Manifest,
    out: Annotated[Path, Option(help="The run folder.")],
    dev: Annotated[
        Path | None, Option(help="Clips on which the best epoch is chosen; without, the last.")
    ] = None,
    preset: common.Preset = None,
    config: common.Config = None,
    overrides: common.Overrides = None,
    epochs: Annotated[int | None, Option(min=1)] = None,
    seed: Annotated[int | None, Option(min=0)] = None,
    init: Annotated[Path | None, Option(help="A trained model to fine-tune.")] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Train a model. Run the same command again to resume."""
    settings = common.settings_from(preset, config, overrides, epochs=epochs, seed=seed)
    keep_freed_memory()
    from keras_mltsf.data import read_manifest

    for path in filter(None, (manifest, dev)):
        read_manifest(path)  # mistakes show before TensorFlow has loaded
    best = keras_mltsf.train(manifest, dev, out, settings, init, overwrite)
    from keras_mltsf.decoding.scoring import USELESS, USELESS_WER

    method, wer = (
        keras_mltsf.load_model(out).card.method,
        best.get("val_wer", best.get("train_wer")),
    )
    if "val_wer" in best:
        result = f"Dev WER {wer:.2f}% ({method}) at epoch {best['epoch']}."
    else:
        result = "Without --dev, the last epoch is kept and no WER is measured on new clips."
    if wer is not None and wer >= USELESS_WER:
        result += f" {USELESS}"
    print(f"{result} Saved {model_file(out)}")


def demo(out: Annotated[Path, Option(help="Where its files go.")] = Path("mltsf-demo")) -> None:
    """Draw a synthetic corpus, train, export, and transcribe with the int8 build."""
    outputs = Outputs("a demo", overwrite=True)
    outputs.claim_folder(out, NOTE_FILE)

    def own_files() -> list[Path]:
        return [path for part in ("data", "run", "export") for path in files_below(out / part)]

    outputs.claim_within(out, own_files())
    with outputs.writing(out / NOTE_FILE):
        write_text(out / NOTE_FILE, DEMO_NOTE + "\n")
    outputs.remove(out, own_files())
    keep_freed_memory()
    try:
        _demo(out)
    finally:
        outputs.vouch(out, own_files())


def _demo(out: Path) -> None:
    from keras_mltsf.data import read_manifest
    from keras_mltsf.data.synthetic import write_corpus
    from keras_mltsf.decoding.scoring import wer
    from keras_mltsf.runtime.evaluation import hypotheses, score_rows

    data = out / "data"
    tell(f"Drawing {sum(DEMO_CLIPS.values())} clips of a synthetic signer into {data}")
    write_corpus(data, DEMO_CLIPS)
    settings = keras_mltsf.load_settings("tiny", epochs=DEMO_EPOCHS)
    keras_mltsf.train(data / "train.csv", data / "dev.csv", out / "run", settings)
    tell("Exporting")
    summary = keras_mltsf.export(out / "run", out / "export")
    deploy.print_summary(summary)
    rows, build = read_manifest(data / "test.csv"), out / "export" / "int8"
    found = hypotheses(keras_mltsf.Recognizer(build), rows)
    for row, glosses in list(zip(rows, found, strict=True))[:3]:
        print(
            f"\n{row.clip.path}\n  signed      {' '.join(row.glosses)}"
            f"\n  recognised  {' '.join(glosses)}"
        )
    int8 = summary.results["int8"]
    print(
        f"\nint8 build: WER {wer(score_rows(rows, found, 'plain')):.1f}% on {len(rows)} unseen "
        f"sentences ({summary.decoding}), {int8.bytes / 1e6:.2f} MB, {int8.fps:,.0f} frames/s on "
        f"one thread.\n{DEMO_NOTE}\n"
        f"Next: mltsf transcribe {build} {rows[0].clip.path} --format json"
    )
