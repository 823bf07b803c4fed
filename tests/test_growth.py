"""Work and memory grow in proportion to the input. Work is counted, not timed."""

import math
import tracemalloc

import cv2
import numpy as np
import pytest
from test_reading import FRAMES, assert_same, stored

from keras_mltsf.data import frames, video
from keras_mltsf.data.writing import write_video
from keras_mltsf.decoding import alignment
from keras_mltsf.decoding.language_model import LanguageModel


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_label_aligns_as_the_full_search_would_in_little_memory(monkeypatch):
    rng = np.random.default_rng(0)
    label = rng.integers(1, 30, 1500)
    logits = rng.normal(size=(4 * len(label), 30)) + 4 * np.eye(30)[0]
    logits[4 * np.arange(len(label)) + 1, label] += 9 * (rng.random(len(label)) < 0.8)
    path, peak = peak_bytes(lambda: alignment.best_path(logits, label))
    assert peak < 1.2 * len(logits) * alignment.BAND
    monkeypatch.setattr(alignment, "BAND", 10**6)
    assert path == alignment.best_path(logits, label)


def test_a_label_that_only_just_fits_is_still_spelled_whole(monkeypatch):
    monkeypatch.setattr(alignment, "BAND", 8)
    blanks = np.log(np.tile([0.98, 0.01, 0.01], (40, 1)))
    assert alignment.best_path(blanks, [1, 2, 2] * 10) == [1, 2, 0, 2] * 10


def test_a_span_of_a_video_with_its_own_rate_is_sought(tmp_path, monkeypatch):
    write_video(tmp_path / "v.mp4", np.tile(FRAMES, (10, 1, 1, 1)), keyframes=20)
    decoded, frame = [], video.SourceFrame
    monkeypatch.setattr(video, "SourceFrame", lambda *args: decoded.append(0) or frame(*args))
    assert_same(stored(tmp_path / "v.mp4", fps=50, start=11, end=11.8), FRAMES[10:50:2])
    assert len(decoded) <= 61


def test_a_folder_is_listed_once_for_all_its_spans(tmp_path, monkeypatch):
    for number, frame in enumerate(FRAMES):
        cv2.imwrite(tmp_path / f"{number}.png", frame[..., ::-1])
    listings, entries = [], frames.visible_entries
    monkeypatch.setattr(frames, "visible_entries", lambda path: listings.append(0) or entries(path))
    for start in range(0, 60, 5):
        np.testing.assert_array_equal(
            stored(tmp_path, start=start / 25, end=(start + 5) / 25), FRAMES[start : start + 5]
        )
    assert len(listings) == 2  # for images, and for arrays


def test_a_language_model_takes_under_100_bytes_an_n_gram():
    lines = [f"-{a % 7 + 1} W{a} W{b}" for a in range(150) for b in range(150)]
    text = "\n".join(
        ["\\1-grams:", *(f"-2 W{a}" for a in range(150)), "\\2-grams:", *lines, "\\end\\"]
    )
    lm, peak = peak_bytes(lambda: LanguageModel.from_arpa(text))
    assert peak < 100 * len(lines)
    assert lm.log_prob(("W9",), "W3") == pytest.approx(-3 * math.log(10))
