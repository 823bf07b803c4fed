"""Video is decoded once, small, on all cores and with progress."""

import itertools
import os
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from conftest import STORED, run

from keras_mltsf import Dataset, InputError, Recognizer, load_settings, progress
from keras_mltsf.data import Clip, images, kept_frames, read_manifest, video
from keras_mltsf.data.check import check
from keras_mltsf.data.dataset import fingerprint_of
from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.frontends import Pixels
from keras_mltsf.data.writing import write_video
from keras_mltsf.files import cache_folder
from keras_mltsf.runtime.evaluation import hypotheses
from keras_mltsf.training.run_folder import digest

COARSE = np.random.default_rng(0).integers(0, 256, (9, 12, 3), dtype="uint8")


@pytest.mark.parametrize("memory_gib", [0, 2])
def test_what_check_decoded_is_not_decoded_again(corpus, memory_gib, monkeypatch):
    manifest, recognizer = corpus / "dev.csv", Recognizer(STORED / "int8")
    settings = load_settings("tiny", memory_gib=memory_gib)
    wanted = hypotheses(recognizer, read_manifest(manifest))
    front_end = check([manifest], settings).preprocessing
    monkeypatch.setattr(video, "open_media", None)
    assert len(Dataset(manifest, settings, front_end)) == 6
    assert hypotheses(recognizer, read_manifest(manifest)) == wanted


def test_a_clip_has_one_fingerprint_in_memory_and_as_jpeg(corpus):
    sets = (Dataset(corpus / "dev.csv", load_settings("tiny", memory_gib=n)) for n in (0, 2))
    lossy, exact = ([fingerprint_of(clip) for clip in own.clips] for own in sets)
    assert lossy == exact and len(set(exact)) == 6


def test_the_frames_used_longest_ago_make_room(corpus, monkeypatch):
    clips = Dataset(corpus / "dev.csv", "tiny")
    for path in (cache_folder() / "frames").iterdir():
        os.utime(path, (0, 0))
    kept_frames.load(clips.rows[2].clip, clips.preprocessing)
    monkeypatch.setattr(kept_frames, "MOST_BYTES", clips.prepared(2).nbytes + 1000)
    first = clips.prepared(0)
    kept_frames.prune()
    np.testing.assert_array_equal(clips.prepared(0), first)  # a running dataset loses nothing
    kept = [kept_frames.load(row.clip, clips.preprocessing) is not None for row in clips.rows]
    assert kept == [False, False, True, False, False, False]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
@pytest.mark.parametrize("turn", [0, 90, 180])
@pytest.mark.parametrize(("aspect", "crop"), [(1.0, None), (1.1, (31, 50, 560, 600))])
def test_frames_that_the_decoder_shrinks_match_those_shrunk_later(tmp_path, turn, aspect, crop):
    write_video(tmp_path / "a.mp4", [cv2.resize(COARSE, (960, 720))] * 2)
    tag = ["-c", "copy", "-metadata:s:v", f"rotate={turn}"]
    run("ffmpeg", "-i", tmp_path / "a.mp4", *tag, tmp_path / "b.mp4")
    front_end, clip = Pixels(25, 40, 36, aspect), Clip(tmp_path / "b.mp4", crop=crop)
    whole = front_end.step()(SourceFrame.of(next(front_end.source(clip)).load()), crop)
    assert 0 < np.abs(next(front_end.read(clip)) - whole.astype(float)).mean() < 2
    with pytest.raises(InputError, match=r"leaves the (960x720|720x960) frame"):
        next(front_end.read(Clip(clip.path, crop=(400, 400, 600, 600))))


@pytest.mark.parametrize("memory_gib", [0, 2])
def test_a_run_of_format_version_1_knows_its_large_clips_again(tmp_path, memory_gib, monkeypatch):
    write_video(tmp_path / "a.mp4", [cv2.resize(COARSE, (960, 720))] * 8)
    (tmp_path / "m.csv").write_text("id,path,glosses\na,a.mp4,A")
    settings = load_settings("tiny", memory_gib=memory_gib, frame_signer=False)
    now = Dataset(tmp_path / "m.csv", settings)
    monkeypatch.setenv("MLTSF_CACHE", str(tmp_path / "then"))
    monkeypatch.setattr(images, "WORTH_SHRINKING", np.inf)
    then = digest(Dataset(tmp_path / "m.csv", settings), 3)
    monkeypatch.undo()
    assert digest(now, 1) == then != digest(now, 3)


def test_piped_progress_is_quiet_at_first_and_then_gives_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    assert list(progress.with_progress(range(15), "Reading", 15)) == list(range(15))
    lines = ["Reading: 5 of 15, 0:00:10 left", "Reading: 10 of 15, 0:00:05 left"]
    assert capsys.readouterr().err.splitlines() == lines
