"""Writing a taught build, and changing one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from keras_mltsf.data.archive import manifest_in
from keras_mltsf.data.corpora.folders import sign_rows
from keras_mltsf.data.dataset import map_rows, read_training_clip
from keras_mltsf.data.frontends import AnyFrontEnd, survey
from keras_mltsf.data.manifest import Row, as_gloss, read_manifest
from keras_mltsf.data.table import Problem
from keras_mltsf.data.vocabulary import Vocabulary
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.templates import Templates
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath
from keras_mltsf.outputs import Outputs
from keras_mltsf.runtime.build import LiteRTNetwork
from keras_mltsf.runtime.description import ENCODER, POSES_FILE, STEP, described_files, write_graph
from keras_mltsf.runtime.packaging import complete_build
from keras_mltsf.settings import Decoding, load_settings
from keras_mltsf.teaching.examples import (
    FEATURE_GRAPH,
    Example,
    ExampleMaker,
    alike_signs,
    examples_of,
    templates_of,
)

MAX_EXAMPLES = 10_000
MAX_SIGN_SECONDS = 20
WITHOUT_A_NETWORK: dict[str, Any] = {
    "quantization": "float32", "lookahead_frames": 0, "flush_steps": 0, "parameters": 0,
    "macs_per_frame": 0, "initial_state": {},
}  # fmt: skip
"""Fields of a taught build's description."""


@dataclass(frozen=True)
class Lesson:
    """What a taught build now knows.

    Attributes:
        alike: pairs of glosses that it can hardly tell apart.
        skipped: clips that show no raised hand, of signs that have other examples.
    """

    glosses: tuple[str, ...]
    examples: int
    alike: list[tuple[str, str]]
    skipped: list[Problem]


def teach(
    examples: StrPath | None,
    out: StrPath,
    base: StrPath | None = None,
    forget: Sequence[str] = (),
    overwrite: bool = False,
) -> Lesson:
    """Writes a streaming recogniser of the signs in some clips, one or more of each.

    Args:
        examples: a manifest, the page's download, or a folder as `mltsf prepare folders` takes it.
            With `base`, None.
        base: a taught build whose signs are kept. It may be `out` itself.
        forget: glosses of `base` to leave out. They may be taught anew at the same time.
    """
    out, forget = Path(out), [forget] if isinstance(forget, str) else forget
    if base is None and (forget or examples is None):
        raise InputError("name the clips to teach, or with --base a taught build to change")
    in_place = base is not None and Path(base).resolve() == out.resolve()
    rows = [] if examples is None else _rows(Path(examples))
    outputs = Outputs("a taught build", overwrite or in_place, (row.clip.path for row in rows))
    outputs.claim_folder(out, POSES_FILE)
    earlier = described_files(out)
    if f"{STEP}.tflite" in earlier:
        raise InputError(f"{out} holds a trained model's build; name another folder")
    outputs.adopt(out, earlier)
    folder = None if base is None else Path(base)
    if folder is None:
        front_end = survey(rows, load_settings("landmarks"))
        card = ModelCard((), front_end, 1, Decoding(language_model=False))
        known: list[Example] = []
    else:
        card, known = _open(folder, {as_gloss(gloss) for gloss in forget})
    if len(known) + len(rows) > MAX_EXAMPLES:
        raise InputError(f"a taught build holds at most {MAX_EXAMPLES} examples; train a model")
    new, skipped = _examples(rows, card.preprocessing, folder)
    known += new
    glosses = sorted({example.gloss for example in known} - {""})
    refuse([problem for row, problem in skipped if row.glosses[0] not in glosses])
    if not glosses:
        raise InputError("no sign is left to recognise")
    with outputs.staged(out) as stage:
        _write(stage, msgspec.structs.replace(card, vocabulary=tuple(glosses)), known, folder)
    return Lesson(tuple(glosses), len(known), alike_signs(known), [pair[1] for pair in skipped])


def _rows(source: Path) -> list[Row]:
    rows = sign_rows(source, None) if manifest_in(source).is_dir() else read_manifest(source)
    refuse([
        row.problem(
            f"{row.id} has {len(row.glosses)} glosses, but an example shows one sign; join its "
            "words with _, cut it with start and end, or use `mltsf train` for sentences"
        )
        for row in rows if len(row.glosses) > 1
    ])  # fmt: skip
    return rows


def _open(base: Path, forget: set[str]) -> tuple[ModelCard, list[Example]]:
    """A taught build's card, and the examples to keep."""
    network = LiteRTNetwork(base, threads=1) if (base / POSES_FILE).is_file() else None
    if not (network and network.card.templates) or STEP in network.description.graphs:
        raise InputError(f"{base} is not a build that `mltsf teach` wrote")
    card = network.card
    refuse([f"{base} does not know {gloss!r}" for gloss in sorted(forget - {*card.vocabulary})])
    examples = examples_of(network.card.templates, card.vocabulary)
    return card, [example for example in examples if example.gloss not in forget]


def _examples(
    rows: Sequence[Row], front_end: AnyFrontEnd, base: Path | None
) -> tuple[list[Example], list[tuple[Row, Problem]]]:
    front_end.read_ahead([row.clip for row in rows], base)
    clips, problems = map_rows(lambda row: read_training_clip(row, front_end, base), rows)
    refuse(problems)
    examples, skipped, make = [], [], ExampleMaker()
    for row, frames in zip(rows, clips, strict=True):
        fault = front_end.fault(frames.view)
        example = None if fault else make("".join(row.glosses), front_end.centre(frames))
        if example and row.glosses and len(example.chains[0]) > MAX_SIGN_SECONDS * front_end.fps:
            problems.append(
                row.problem(f"{row.clip.path}: a sign lasts at most {MAX_SIGN_SECONDS} s")
            )
        elif example:
            examples.append(example)
        elif row.glosses:
            skipped.append(
                (row, row.problem(f"{row.clip.path}: {fault or 'no hand is raised in it'}"))
            )
    refuse(problems)
    return examples, skipped


def _write(folder: Path, card: ModelCard, examples: Sequence[Example], base: Path | None) -> None:
    templates = templates_of(examples, Vocabulary(card.vocabulary), card.templates or Templates())
    complete_build(
        folder,
        msgspec.structs.replace(card, templates=templates),
        card.preprocessing.build_files(base),
        graphs={ENCODER: write_graph(FEATURE_GRAPH.read_bytes(), folder / f"{ENCODER}.tflite")},
        **WITHOUT_A_NETWORK,
    )
