"""Scoring a recogniser on a manifest."""

from collections.abc import Sequence

from keras_mltsf.data.manifest import Row
from keras_mltsf.decoding.scoring import ClipScore, score_clip
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.progress import with_progress
from keras_mltsf.runtime.recognizer import NetworkRecognizer


def hypotheses(recognizer: NetworkRecognizer, rows: Sequence[Row]) -> list[list[str]]:
    """Each row's glosses. Nothing is skipped: clips that cannot be read are all named."""
    refuse(
        [
            r.problem(f"{r.clip.path}: no such file or folder")
            for r in rows
            if not r.clip.path.exists()
        ]
    )
    found, problems = [], []
    for row in with_progress(rows, "Recognising", len(rows)):
        try:
            found.append([gloss.gloss for gloss in recognizer.transcribe(row.clip)])
        except InputError as error:
            problems.append(row.problem(error))
    refuse(problems)
    return found


def score_rows(
    rows: Sequence[Row], found: Sequence[Sequence[str]], protocol: str
) -> list[ClipScore]:
    pairs = zip(rows, found, strict=True)
    return [score_clip(row.glosses, own, protocol, row.id, row.signer) for row, own in pairs]
