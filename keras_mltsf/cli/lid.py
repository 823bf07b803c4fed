"""`mltsf lid`: which language is being spoken."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from keras_mltsf.cli import common
from keras_mltsf.cli.common import tell
from keras_mltsf.errors import InputError
from keras_mltsf.outputs import Outputs

app = Typer(help="Identify spoken languages.", no_args_is_help=True, rich_markup_mode=None)

Manifest = Annotated[Path, Argument(help="A CSV of path,language and optionally speaker.")]
Model = Annotated[Path, Argument(help="The folder that `lid train` wrote.")]
DetectorFile = Annotated[Path | None, Option(help="A vowel detector in place of the shipped one.")]
Int8 = Annotated[bool, Option("--int8", help="Use the CNN's int8 file.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1)]


@app.command()
def train(
    manifest: Manifest,
    system: Annotated[Literal["cnn", "ivector", "rvector", "rvector-ivector"], Option()],
    out: Annotated[Path, Option(help="Gets the system as TFLite files.")],
    detector: DetectorFile = None,
    seed: Seed = 0,
    overwrite: common.Overwrite = False,
) -> None:
    """Train one system."""
    if "rvector" not in system:
        common.refuse_unused(f"on the system {system}, which ignores rhythm", detector=detector)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    from keras_mltsf.lid import training
    from keras_mltsf.lid.detector import Detector
    from keras_mltsf.lid.manifest import read_recordings

    stored = training.train(
        read_recordings(manifest), system, out, Detector.load(detector), tell, seed, overwrite
    )
    print(
        f"Saved {out}: {', '.join(stored.languages)}; "
        f"{stored.parameters:,} parameters, {stored.bytes:,} bytes"
    )


@app.command()
def evaluate(
    model: Model, manifest: Manifest, int8: Int8 = False, json: common.Json = False
) -> None:
    """Measure a system's error rate. "cannot tell" counts as an error."""
    from keras_mltsf.lid.identifier import Identifier, summarise
    from keras_mltsf.lid.manifest import read_recordings

    identifier, recordings = Identifier(model, int8), read_recordings(manifest)
    result = summarise(recordings, [identifier.identify(r.speech)[0] for r in recordings])
    if json:
        common.print_json(result)
    else:
        _print_confusion(identifier.description.system, result)


@app.command()
def identify(
    model: Model, recordings: list[Path], int8: Int8 = False, json: common.Json = False
) -> None:
    """Name the language of recordings. Exits with 1 if any could not be read."""
    from keras_mltsf.lid.identifier import CANNOT_TELL, Identifier

    identifier, failed = Identifier(model, int8), False
    for path in recordings:
        try:
            language, scores = identifier.identify(path)
        except InputError as error:
            tell(f"Error: {error}")
            failed = True
            continue
        if json:
            common.print_json({"path": str(path), "language": language, "scores": scores})
        else:
            print(f"{path}\t{language or f'{CANNOT_TELL} (too little speech)'}")
    raise Exit(failed)


@app.command()
def rhythm(
    recording: Path,
    textgrid: Annotated[Path | None, Option(help="Write the intervals for Praat.")] = None,
    detector: DetectorFile = None,
    overwrite: common.Overwrite = False,
    json: common.Json = False,
) -> None:
    """Print a recording's seven rhythm metrics, in seconds or percent."""
    from keras_mltsf.lid import rhythm as measuring
    from keras_mltsf.lid.audio import read_speech
    from keras_mltsf.lid.detector import Detector
    from keras_mltsf.lid.labels import write_textgrid

    if not textgrid:
        common.refuse_unused("without --textgrid", overwrite=overwrite)
    outputs = Outputs("a TextGrid", overwrite, [recording, detector])
    outputs.claim(textgrid)
    speech, found = read_speech(recording), []
    if speech.audible.any():
        scores = Detector.load(detector).vowel_scores(speech.mfcc)
        found = measuring.intervals(measuring.label_frames(scores, speech.audible))
    metrics = measuring.metrics(found)
    if metrics is None:
        raise InputError(f"{recording}: cannot tell its rhythm; it has too little speech")
    if textgrid:
        with outputs.writing(textgrid):
            write_textgrid(textgrid, found)
    if json:
        common.print_json(metrics)
    else:
        common.print_table([[name, f"{value:.3f}"] for name, value in metrics.items()])


@app.command()
def compare(
    manifest: Manifest, detector: DetectorFile = None, seed: Seed = 0, json: common.Json = False
) -> None:
    """Cross-validate all four systems in five folds, grouped by speaker."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    from keras_mltsf.lid import training
    from keras_mltsf.lid.detector import Detector
    from keras_mltsf.lid.manifest import read_recordings

    results = training.compare(read_recordings(manifest), Detector.load(detector), tell, seed)
    if json:
        common.print_json(results)
        return
    for system, result in results.items():
        _print_confusion(system, result)
        print()
    keys = [key for key in results["cnn"] if key not in ("confusion", "clips")]
    rows = [
        [key, *("" if r[key] is None else f"{round(r[key], 2):,}" for r in results.values())]
        for key in keys
    ]
    common.print_table([["", *results], *rows])
    print("macs are for 3 s of speech. The paper's counts leave out input channels and frames.")


@app.command("detector")
def train_detector(
    manifest: Annotated[Path, Argument(help="A CSV of path,labels (.lab, .phn or .TextGrid).")],
    vowels: Annotated[str, Option(help="The phones that are vowels, with spaces between.")],
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    silences: Annotated[str, Option(help="The labels that are no speech.")] = "pau sil sp h# epi",
    tier: Annotated[str, Option(help="The TextGrid tier of the phones.")] = "phones",
    overwrite: common.Overwrite = False,
) -> None:
    """Train a vowel detector on recordings with phone labels."""
    from keras_mltsf.lid.detector import Detector
    from keras_mltsf.lid.manifest import read_labelled

    outputs = Outputs("a vowel detector", overwrite, [manifest])
    outputs.claim(out)
    fitted = Detector.fit(read_labelled(manifest, vowels.split(), silences.split(), tier))
    with outputs.writing(out):
        fitted.save(out)
    print(f"Saved {out}")


def _print_confusion(system: str, result: dict[str, Any]) -> None:
    confusion = result["confusion"]
    print(f"{system}: {result['error_rate']:.2f}% errors in {result['clips']} clips (truth by row)")
    header = ["", *next(iter(confusion.values()))]
    common.print_table(
        [header, *([truth, *map(str, row.values())] for truth, row in confusion.items())]
    )
