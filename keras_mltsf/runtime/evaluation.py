"""Scoring a recogniser on a manifest."""

from collections.abc import Callable, Sequence

from keras_mltsf.data.dataset import map_rows
from keras_mltsf.data.manifest import Clip, Row
from keras_mltsf.decoding.chains import Candidate
from keras_mltsf.decoding.emissions import Gloss
from keras_mltsf.decoding.scoring import ClipScore, score_clip
from keras_mltsf.errors import refuse
from keras_mltsf.runtime.recognizer import NetworkRecognizer


def hypotheses(recognizer: NetworkRecognizer, rows: Sequence[Row]) -> list[list[str]]:
    """Each row's glosses. Nothing is skipped: clips that cannot be read are all named."""
    return _each(recognizer, rows, recognizer.transcribe)


def rankings(recognizer: NetworkRecognizer, rows: Sequence[Row]) -> list[list[str]]:
    """The five likeliest glosses of each row, which must hold one sign."""
    refuse([
        row.problem(f"isolated scoring needs one gloss a clip, and {row.id} has {len(row.glosses)}")
        for row in rows if len(row.glosses) != 1
    ])  # fmt: skip
    return _each(recognizer, rows, recognizer.rank)


def top_accuracy(rows: Sequence[Row], ranked: Sequence[Sequence[str]], top: int) -> float:
    """The percentage of rows whose gloss is among the first of their ranking."""
    return (
        100
        * sum(r.glosses[0] in own[:top] for r, own in zip(rows, ranked, strict=True))
        / len(rows)
    )


def _each(
    recognizer: NetworkRecognizer,
    rows: Sequence[Row],
    recognise: Callable[[Clip], Sequence[Gloss | Candidate]],
) -> list[list[str]]:
    missing = [row for row in rows if not row.clip.path.exists()]
    refuse([row.problem(f"{row.clip.path}: no such file or folder") for row in missing])
    recognizer.read_ahead([row.clip for row in rows])
    found, problems = map_rows(
        lambda row: [result.gloss for result in recognise(row.clip)], rows, "Recognising"
    )
    refuse(problems)
    return found


def score_rows(
    rows: Sequence[Row], found: Sequence[Sequence[str]], protocol: str
) -> list[ClipScore]:
    pairs = zip(rows, found, strict=True)
    return [score_clip(row.glosses, own, protocol, row.id, row.signer) for row, own in pairs]
