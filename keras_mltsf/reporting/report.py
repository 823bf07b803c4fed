"""One self-contained HTML page about a model's errors."""

import base64
import contextlib
import dataclasses
import io
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from keras_mltsf.data.images import resize
from keras_mltsf.data.manifest import Row
from keras_mltsf.data.table import read_table
from keras_mltsf.decoding import scoring
from keras_mltsf.decoding.scoring import ClipScore
from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath, write_text
from keras_mltsf.reporting import plots
from keras_mltsf.run_files import HISTORY_FILE, model_file
from keras_mltsf.runtime.captions import printable
from keras_mltsf.runtime.recognizer import NetworkRecognizer
from keras_mltsf.runtime.stream import Stream

WORST_CLIPS = 10
CONFUSIONS = 15
GLOSSES = 100
STRIP_WIDTH = 1024
PICTURED_FRAMES = 500
"""Longer clips are pictured from their start."""


def write_report(
    path: StrPath,
    recognizer: NetworkRecognizer,
    rows: Sequence[Row],
    scores: Sequence[ClipScore],
    model: Path,
    method: str,
    show: Sequence[str] = (),
) -> None:
    """Writes the page.

    Args:
        model: named on the page. If it is a run, its training curves are drawn.
        method: how the hypotheses were found.
        show: ids of the clips to picture in detail; by default the best and the worst.
    """
    by_id = {row.id: row for row in rows}
    ranked = sorted(scores, key=lambda clip: (-clip.errors, clip.reference_glosses))
    worst = [clip for clip in ranked[:WORST_CLIPS] if clip.errors]
    chosen = [c for c in scores if c.id in show] or {
        c.id: c for c in (ranked[-1], ranked[0])
    }.values()
    mistakes = Counter(pair for clip in scores for pair in clip.pairs if not clip.same(*pair))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = templates.get_template("report.html").render(
        model=model.resolve().name,
        manifest=Path(rows[0].file).name,
        decoding=method,
        summary=scoring.summarise(scores),
        groups={
            "signer": _groups(scoring.by_signer(scores)),
            "length in glosses": _groups(_by_length(scores)),
        },
        glosses=[item for item in scoring.by_gloss(scores).items() if item[1]["errors"]][:GLOSSES],
        curves=_curves(model),
        confusions=mistakes.most_common(CONFUSIONS),
        worst=[(clip, _strip(recognizer, by_id[clip.id])) for clip in worst],
        pictured=[(clip, _pictures(recognizer, by_id[clip.id])) for clip in chosen],
    )
    write_text(path, page)


def _by_length(scores: Sequence[ClipScore]) -> dict[str, list[ClipScore]]:
    width = max(clip.reference_glosses for clip in scores) // 8 + 1
    groups: dict[str, list[ClipScore]] = {}
    for clip in sorted(scores, key=lambda clip: clip.reference_glosses):
        low = clip.reference_glosses // width * width
        groups.setdefault(f"{low} to {low + width - 1}" if width > 1 else str(low), []).append(clip)
    return groups


def _groups(groups: dict[str, list[ClipScore]]) -> dict[str, dict[str, Any]]:
    return {name: scoring.summarise(clips) for name, clips in groups.items()}


def _curves(model: Path) -> str | None:
    history = model_file(model).parent / HISTORY_FILE
    with contextlib.suppress(InputError, ValueError):  # a build, or a model outside its run
        table = read_table(history, ("epoch", "loss"), ("val_loss", "val_wer"))
        return _png(
            plots.training_curves(
                [{k: float(v) for k, v in row.items() if v} for _, row in table.rows]
            )
        )
    return None


def _frames(recognizer: NetworkRecognizer, row: Row) -> np.ndarray:
    preprocessing = recognizer.card.preprocessing
    frames = itertools.islice(
        preprocessing.read(row.clip, recognizer.network.folder), PICTURED_FRAMES
    )
    return preprocessing.centre(np.stack(list(frames)))


def _pictures(recognizer: NetworkRecognizer, row: Row) -> dict[str, str]:
    card, network, frames = recognizer.card, recognizer.network, _frames(recognizer, row)
    fps, whole = card.preprocessing.fps, len(frames) < PICTURED_FRAMES
    clip = (
        row.clip if whole else dataclasses.replace(row.clip, end=row.clip.start + len(frames) / fps)
    )
    log_probs, count = recognizer.log_probs(clip)
    title, timed = "Recognised glosses", recognizer.transcribe(clip)
    timed = [
        dataclasses.replace(g, start=g.start - clip.start, end=g.end - clip.start) for g in timed
    ]
    if whole:
        with contextlib.suppress(InputError):  # an unknown gloss, or a label that cannot fit
            timed, title = card.align(log_probs, row.glosses, count), "Alignment of the reference"
    pictures = {"Frames": _strip(recognizer, row)}
    figure = plots.alignment(log_probs, card.vocabulary, timed, card.step_seconds)
    pictures[". ".join(filter(None, (title, plots.key_of(figure))))] = _png(figure)
    features = Stream(network).encode(frames)
    fusion = getattr(getattr(network, "model", None), "fusion", None)  # a build hides its layers
    offsets = None
    if fusion is not None:
        from keras import ops

        features = features[:, : fusion.channels]
        offsets = ops.convert_to_numpy(fusion.cfs(features[None])[0])[0]
        shares = ops.convert_to_numpy(fusion.cma.shares(ops.convert_to_tensor(features[None])))[0]
        pictures["Weights of the scales"] = _png(
            plots.scale_shares(shares, fusion.region_sizes, fps)
        )
    pictures["Similarity of the frames"] = _png(plots.similarity_map(features, offsets))
    return pictures


def _strip(recognizer: NetworkRecognizer, row: Row) -> str:
    image = recognizer.card.preprocessing.strip(_frames(recognizer, row), row.clip)
    image = resize(image, STRIP_WIDTH, round(STRIP_WIDTH * image.shape[0] / image.shape[1]))
    return _data_url("jpeg", cv2.imencode(".jpg", image[..., ::-1])[1].tobytes())


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return _data_url("png", buffer.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
