"""`mltsf lid`: which language is being spoken."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from typer import Argument, Exit, Option, Typer

from keras_mltsf.cli import common
from keras_mltsf.cli.common import tell
from keras_mltsf.errors import InputError
from keras_mltsf.outputs import Outputs

if TYPE_CHECKING:
    from keras_mltsf.lid.description import Description
    from keras_mltsf.lid.identifier import Identifier

app = Typer(help="Identify spoken languages.", no_args_is_help=True, rich_markup_mode=None)

Manifest = Annotated[Path, Argument(help="A CSV of path,language and optionally speaker.")]
Languages = Annotated[
    str | None, Option(metavar="es,fr", help='Name only these; others get "cannot tell".')
]
DetectorFile = Annotated[Path | None, Option(help="A vowel detector in place of the shipped one.")]
Int8 = Annotated[bool, Option("--int8", help="Use the CNN's int8 file.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1)]


@app.callback()
def _convert_with_tensorflow() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"


@app.command()
def identify(
    paths: Annotated[list[Path], Argument(metavar="[MODEL] RECORDING")],
    languages: Languages = None,
    int8: Int8 = False,
    json: common.Json = False,
) -> None:
    """Name the language of recordings, by default with Whisper tiny.

    MODEL is a folder from `lid train` or `lid pretrained`. Exits with 1 if any recording could
    not be read.
    """
    from keras_mltsf.lid.answers import CANNOT_TELL

    identifier, recordings = _open(paths, "recording", languages, int8)
    failed = False
    for path in recordings:
        try:
            answer = identifier.identify(path)
        except InputError as error:
            tell(f"Error: {error}")
            failed = True
            continue
        if json:
            common.print_json({"path": str(path)} | msgspec.structs.asdict(answer))
        elif answer.language:
            print(f"{path}\t{answer.language}\t{answer.probability:.2f}", flush=True)
        else:
            print(f"{path}\t{CANNOT_TELL} ({answer.reason})", flush=True)
    raise Exit(failed)


@app.command()
def pretrained(
    out: Annotated[Path, Option(help="Gets a TFLite file and its description.")],
    languages: Languages = None,
    weights: Annotated[
        Path | None, Option(help="A folder with openai/whisper-tiny, in place of fetching it.")
    ] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write the default model's folder, for a phone or a machine without a network."""
    from keras_mltsf.lid.pretrained import write

    _print_saved(out, write(out, _choices(languages), weights, overwrite))


@app.command()
def train(
    manifest: Manifest,
    system: Annotated[Literal["cnn", "ivector", "rvector", "rvector-ivector"], Option()],
    out: Annotated[Path, Option(help="Gets the system as TFLite files.")],
    detector: DetectorFile = None,
    seed: Seed = 0,
    overwrite: common.Overwrite = False,
) -> None:
    """Train one of the paper's four systems."""
    if "rvector" not in system:
        common.refuse_unused(f"on the system {system}, which ignores rhythm", detector=detector)
    from keras_mltsf.lid import training
    from keras_mltsf.lid.detector import Detector
    from keras_mltsf.lid.manifest import read_recordings

    recordings = read_recordings(manifest, seed)
    stored = training.train(recordings, system, out, Detector.load(detector), tell, seed, overwrite)
    _print_saved(out, stored)
    print(_on_strangers(stored))


@app.command()
def evaluate(
    paths: Annotated[list[Path], Argument(metavar="[MODEL] MANIFEST")],
    languages: Languages = None,
    int8: Int8 = False,
    json: common.Json = False,
) -> None:
    """Measure the error rate on a CSV of path,language. "cannot tell" counts as an error."""
    from keras_mltsf.lid.answers import summarise
    from keras_mltsf.lid.manifest import read_judged

    if len(paths) > 1 + _names_a_model(paths):
        raise InputError("give one manifest, after the model's folder if there is one")
    identifier, (manifest,) = _open(paths, "manifest", languages, int8)
    judged = read_judged(manifest, identifier.identify)
    if others := sorted({truth for truth, _ in judged} - set(identifier.choices)):
        tell(f"The model never answers {', '.join(map(repr, others))}, so those clips are errors.")
    if json:
        common.print_json(summarise(judged))
    else:
        _print_confusion(identifier.description.system, summarise(judged))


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
    """Cross-validate the four systems in five folds, grouped by speaker, beside Whisper tiny."""
    from keras_mltsf.lid import comparison
    from keras_mltsf.lid.detector import Detector
    from keras_mltsf.lid.manifest import read_recordings

    recordings = read_recordings(manifest, seed)
    results = comparison.compare(recordings, Detector.load(detector), tell, seed)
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


def _names_a_model(paths: list[Path]) -> bool:
    """A mistyped folder must not pass for a recording, and bring in the default model."""
    first = paths[0]
    return first.is_dir() or (len(paths) > 1 and not first.exists() and not first.suffix)


def _open(
    paths: list[Path], kind: str, languages: str | None, int8: bool
) -> tuple["Identifier", list[Path]]:
    """The model, and the paths that follow it."""
    from keras_mltsf.lid import whisper
    from keras_mltsf.lid.description import DESCRIPTION_FILE
    from keras_mltsf.lid.identifier import Identifier

    model, rest = (paths[0], paths[1:]) if _names_a_model(paths) else (None, paths)
    if model and not (model / DESCRIPTION_FILE).is_file():
        raise InputError(f"{model} is neither a {kind} nor a folder with {DESCRIPTION_FILE}")
    if not rest:
        raise InputError(f"name a {kind} after the model {model}")
    if not model:
        common.refuse_unused("on the default model, whose weights are int8", int8=int8)
        if not rest[0].exists() and len(paths) == 1:
            raise InputError(f"{rest[0]}: no such file")
    identifier = Identifier(model, int8, _choices(languages))
    stored = identifier.description
    if stored.system != whisper.NAME and not (stored.held_out or stored.voices):
        tell(f"{model} has no record of its voices, so it guesses at strangers; train it again.")
    return identifier, rest


def _choices(languages: str | None) -> list[str] | None:
    from keras_mltsf.data.table import normalise

    return None if languages is None else [normalise(n).strip() for n in languages.split(",")]


def _print_saved(out: Path, stored: "Description") -> None:
    named = (
        ", ".join(stored.choices)
        if len(stored.choices) < 20
        else f"{len(stored.choices)} languages"
    )
    print(f"Saved {out}: {named}; {stored.parameters:,} parameters, {stored.bytes:,} bytes")


def _on_strangers(stored: "Description") -> str:
    wary = "so it names a language only for voices like those it heard"
    if not (found := stored.held_out):
        return (
            f"No speakers could be held out, {wary}. Holding out takes a speaker in every row, "
            "and two or more for each language."
        )
    verdict = "better than chance" if found.beats_chance else f"not clearly better, {wary}"
    return (
        f"On {found.speakers} held-out speakers it made {found.error_rate:.1f}% errors, where "
        f"guessing makes {found.chance:.1f}%: {verdict}."
    )


def _print_confusion(system: str, result: dict[str, Any]) -> None:
    confusion = result["confusion"]
    print(
        f"{system}: {result['error_rate']:.2f}% errors in {result['clips']} clips, "
        f"{result['decline_rate']:.2f}% declined (truth by row)"
    )
    header = ["", *next(iter(confusion.values()))]
    common.print_table(
        [header, *([truth, *map(str, row.values())] for truth, row in confusion.items())]
    )
