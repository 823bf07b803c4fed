"""`mltsf train` and `mltsf demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import keras_mltsf
from keras_mltsf.allocator import keep_freed_memory
from keras_mltsf.cli import common, deploy
from keras_mltsf.cli.common import tell
from keras_mltsf.files import claim_folder, write_text
from keras_mltsf.run_files import model_file

DEMO_CLIPS = {"train": 320, "dev": 40, "test": 60}
DEMO_EPOCHS = 14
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
    if dev:
        method = keras_mltsf.load_model(out).card.method
        result = f"Dev WER {best['val_wer']:.2f}% ({method}) at epoch {best['epoch']}."
    else:
        result = "Without --dev, the last epoch is kept and no WER is measured."
    print(f"{result} Saved {model_file(out)}")


def demo(out: Annotated[Path, Option(help="Where its files go.")] = Path("mltsf-demo")) -> None:
    """Draw a synthetic corpus, train, export, and transcribe with the int8 build."""
    from keras_mltsf.data import read_manifest
    from keras_mltsf.data.synthetic import write_corpus
    from keras_mltsf.decoding.scoring import wer
    from keras_mltsf.runtime.evaluation import hypotheses, score_rows

    claim_folder(out, "SYNTHETIC.txt", overwrite=True)
    write_text(out / "SYNTHETIC.txt", DEMO_NOTE + "\n")
    data = out / "data"
    tell(f"Drawing {sum(DEMO_CLIPS.values())} clips of a synthetic signer into {data}")
    write_corpus(data, DEMO_CLIPS)
    settings = keras_mltsf.load_settings("tiny", epochs=DEMO_EPOCHS)
    keras_mltsf.train(data / "train.csv", data / "dev.csv", out / "run", settings, overwrite=True)
    tell("Exporting")
    summary = keras_mltsf.export(out / "run", out / "export", overwrite=True)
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
