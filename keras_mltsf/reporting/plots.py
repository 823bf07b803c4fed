"""The report's pictures. Each function returns a Matplotlib figure."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from keras_mltsf.data.dataset import read_training_clip
from keras_mltsf.data.frontends import FrontEnd
from keras_mltsf.data.manifest import Row
from keras_mltsf.decoding.emissions import Gloss
from keras_mltsf.files import StrPath, atomic_file
from keras_mltsf.reporting.lettering import Lettering

PREVIEW_CLIPS = 8


def save(figure: Figure, path: StrPath) -> None:
    with atomic_file(path) as partial:
        figure.savefig(partial, format="png", dpi=110)


def key_of(figure: Figure) -> str:
    """What the numbers stand for, where no installed font has the letters of a gloss."""
    return str(figure.get_label())


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def preview(rows: Sequence[Row], preprocessing: FrontEnd) -> Figure:
    """Evenly spaced clips exactly as the model sees them outside training."""
    rows = rows[:: -(-len(rows) // PREVIEW_CLIPS)]
    figure, lettering = _figure(10, 1.55 * len(rows)), Lettering()
    for row, axes in zip(rows, figure.subplots(len(rows), squeeze=False)[:, 0], strict=True):
        frames = preprocessing.centre(read_training_clip(row, preprocessing))
        axes.imshow(preprocessing.strip(frames, row.clip), interpolation="nearest")
        title, font = lettering(f"{row.id} ({len(frames)} frames): {' '.join(row.glosses)}"[:120])
        axes.set_title(title, loc="left", fontsize=9, **font)
        axes.set_axis_off()
    figure.set_label(lettering.key)
    return figure


def training_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    """From the rows of a run's `history.csv`."""
    figure = _figure(7, 2.8)
    scored = "val_wer" in history[0]
    losses, *errors = figure.subplots(1, 1 + scored, squeeze=False)[0]
    epochs = [row["epoch"] for row in history]
    losses.plot(epochs, [row["loss"] for row in history], ".-", label="train, all terms")
    if scored:
        losses.plot(epochs, [row["val_loss"] for row in history], ".-", label="dev, CTC")
        errors[0].plot(epochs, [row["val_wer"] for row in history], ".-", color="C1")
        errors[0].set(xlabel="epoch", ylabel="dev WER (%)", ylim=0)
    losses.set(xlabel="epoch", ylabel="loss", ylim=0)
    losses.legend()
    return figure


def similarity_map(features: np.ndarray, offsets: np.ndarray | None = None) -> Figure:
    """The paper's Figure 1: the cosine similarity of (frames, width) features.

    Args:
        offsets: (frames, k) from `CFS`, drawn as dots.
    """
    unit = features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)
    figure = _figure(4.6, 3.9)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(unit @ unit.T, cmap="Blues"), label="cosine similarity")
    if offsets is not None:
        own = np.arange(len(features))[:, None] + 0 * offsets
        real = (own + offsets >= 0) & (own + offsets < len(features))
        axes.scatter((own + offsets)[real], own[real], 200 / len(features), "C1", linewidths=0)
        axes.set_title(f"Dots: the {offsets.shape[1]} frames CFS chose for each row", fontsize=9)
    axes.set(xlabel="frame", ylabel="frame")
    return figure


def scale_shares(shares: np.ndarray, region_sizes: Sequence[int], fps: float) -> Figure:
    """CMA's (frames, scales) weights over time."""
    figure = _figure(7, 2.1)
    axes = figure.subplots()
    axes.stackplot(
        np.arange(len(shares)) / fps, shares.T, labels=[f"k = {k}" for k in region_sizes]
    )
    axes.set(xlabel="seconds", ylabel="CMA's weight", ylim=(0, 1), xmargin=0)
    axes.legend(loc="upper right", ncols=len(region_sizes), fontsize=8)
    return figure


def alignment(
    log_probs: np.ndarray, vocabulary: Sequence[str], glosses: Sequence[Gloss], step_seconds: float
) -> Figure:
    """The paper's Figure 5: the probability of the blank and of each gloss, with its span."""
    figure, lettering = _figure(7, 2.6), Lettering()
    axes = figure.subplots()
    times = (np.arange(len(log_probs)) + 0.5) * step_seconds
    axes.plot(times, np.exp(log_probs[:, 0]), ":", color="grey", label="blank")
    colours = {name: f"C{n % 10}" for n, name in enumerate(dict.fromkeys(g.gloss for g in glosses))}
    for name, colour in colours.items():
        axes.plot(times, np.exp(log_probs[:, vocabulary.index(name) + 1]), ".-", color=colour)
    for gloss in glosses:
        axes.axvspan(
            gloss.start, gloss.end, fc=colours[gloss.gloss], alpha=0.14, ec="white", linewidth=2
        )
        middle, (name, font) = (gloss.start + gloss.end) / 2, lettering(gloss.gloss[:24])
        axes.text(middle, 1.08, name, fontsize=8, rotation=25, rotation_mode="anchor", **font)
    figure.set_label(lettering.key)
    axes.set(xlabel="seconds", ylabel="probability", ylim=(0, 1.05))
    axes.legend(loc="center left", fontsize=8)
    return figure
