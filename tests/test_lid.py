import dataclasses
import io
import itertools
import json

import av
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from conftest import STORED, mltsf, mltsf_without_tensorflow
from praatio import textgrid
from sounds import babble, noises, write_wav

from keras_mltsf import InputError
from keras_mltsf.lid import comparison, fitting, pipeline, rhythm, total_variability, training
from keras_mltsf.lid.audio import read_audio, read_speech
from keras_mltsf.lid.detector import Detector
from keras_mltsf.lid.identifier import Identifier
from keras_mltsf.lid.labels import read_phones, write_textgrid
from keras_mltsf.lid.manifest import read_labelled, read_recordings
from keras_mltsf.lid.rhythm import Interval


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    for split, seeds in (("train", range(10)), ("test", range(10, 13))):
        rows = ["path;Language;speaker;labels"]
        for language, seed in itertools.product(("slow", "quick"), seeds):
            samples, phones = babble(language, seed)
            name = write_wav(folder / f"{language}{seed}.wav", samples).stem
            (folder / f"{name}.lab").write_text(
                "".join(f"{a:.4f} {b:.4f} {p}\n" for a, b, p in phones)
            )
            rows.append(f"{name}.wav;{language};{seed};{name}.lab")
        (folder / f"{split}.csv").write_text("\n".join(rows))
    mltsf("lid", "detector", folder / "train.csv", "--vowels", "a", "--out", folder / "detector")
    return folder


def test_the_seven_metrics_by_hand():
    edges, kinds = [0, 0.1, 0.2, 0.4, 0.7, 1.7, 1.8, 2.0], ["C", "V", "C", "V", "", "V", "C"]
    found = rhythm.metrics(
        [Interval(a, b, k) for a, b, k in zip(edges, edges[1:], kinds, strict=False)]
    )
    # V lasts 0.1, 0.3, 0.1 and C 0.1, 0.2, 0.2; both have the mean 1/6.
    expected = [50, 0.094281, 0.047140, 56.5685, 28.2843, 0.05, 100]
    assert list(found.values()) == pytest.approx(expected, rel=1e-4)
    assert rhythm.metrics([Interval(0, 1, "V"), Interval(1, 2, "C")]) is None


def test_short_runs_are_absorbed_and_short_silences_are_closures():
    scores = np.r_[[4] * 10, -9, [4] * 9, [4] * 6, [-4] * 4, [0] * 20, [4] * 5]
    audible = np.r_[[True] * 20, [False] * 6, [True] * 4, [False] * 20, [True] * 5]
    found = rhythm.intervals(rhythm.label_frames(scores, audible))
    assert found == [(0, 0.2, "V"), (0.2, 0.3, "C"), (0.3, 0.5, ""), (0.5, 0.55, "V")]


def test_em_never_lowers_its_objective_and_finds_the_subspace():
    rng = np.random.default_rng(0)
    truth, counts = rng.normal(0, 0.3, (8, 13, 10)), rng.uniform(5, 40, (300, 8, 1))
    sums = counts * np.tensordot(rng.normal(size=(300, 10)), truth, (1, 2))
    sums += np.sqrt(counts) * rng.normal(size=sums.shape)
    loadings, objective = total_variability.fit_loadings(counts[..., 0], sums, seed=0)
    assert np.all(np.diff(objective) > -1e-6) and objective[-1] > objective[0]
    assert (
        scipy.linalg.subspace_angles(loadings.reshape(-1, 10), truth.reshape(-1, 10)).max() < 0.15
    )


def test_rate_channels_and_loudness_do_not_matter(tmp_path):
    samples, _ = babble("slow", 0)
    plain = read_speech(write_wav(tmp_path / "a.wav", samples))
    other = read_speech(
        write_wav(tmp_path / "b.wav", scipy.signal.resample_poly(samples, 3, 1) / 2, 48000, 2)
    )
    assert np.abs(plain.mfcc - other.mfcc).mean() < 0.05


def test_label_formats_agree(tmp_path):
    phones = [Interval(0, 0.25, "s"), Interval(0.25, 0.5, "a")]
    write_textgrid(tmp_path / "x.TextGrid", phones)
    (tmp_path / "festival.lab").write_text("#\n0.25 125 s\n0.5 125 a\n")
    (tmp_path / "htk.lab").write_text("0 2500000 s\r\n2500000 5000000 a\r\n")
    (tmp_path / "x.phn").write_text("0 4000 s\n4000 8000 a\n")
    assert all(read_phones(path, 16000) == phones for path in tmp_path.iterdir())
    (tmp_path / "x.phn").write_text("0 4000 s\nwhat\n")
    with pytest.raises(InputError, match="line 2"):
        read_phones(tmp_path / "x.phn", 16000)


def test_a_users_detector_finds_the_intervals(speech, tmp_path):
    detector = Detector.load(speech / "detector")
    for own, kinds in read_labelled(speech / "test.csv", ["a"], []):
        assert (
            np.mean(rhythm.label_frames(detector.vowel_scores(own.mfcc), own.audible) == kinds)
            > 0.8
        )
    options = ["--json", "--textgrid", tmp_path / "x.TextGrid", "--detector", speech / "detector"]
    metrics = json.loads(mltsf("lid", "rhythm", speech / "slow10.wav", *options).stdout)
    assert metrics["percent_v"] == pytest.approx(100 * 0.24 / 0.31, abs=6)
    entries = textgrid.openTextgrid(tmp_path / "x.TextGrid", False).getTier("rhythm").entries
    assert rhythm.metrics([Interval(*entry) for entry in entries]) == pytest.approx(metrics)


@pytest.mark.parametrize("system", pipeline.SYSTEMS)
def test_each_system_learns_and_its_tflite_files_agree(speech, tmp_path, monkeypatch, system):
    parts, fit = {}, fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *args: parts.update(fit(*args)) or parts)
    monkeypatch.setattr(fitting, "CNN_MIN_STEPS", 80)
    training.train(
        read_recordings(speech / "train.csv"),
        system,
        tmp_path,
        Detector.load(speech / "detector"),
        print,
    )
    stored, fitted = Identifier(tmp_path), {name: part.fitted for name, part in parts.items()}
    for recording in read_recordings(speech / "test.csv"):
        scores = pipeline.scores(stored.parts, recording.speech)
        np.testing.assert_allclose(scores, pipeline.scores(fitted, recording.speech), atol=5e-3)
        answer = Identifier(tmp_path, int8=system == "cnn").identify(recording.path)
        assert answer.language == recording.language and 0.5 < answer.probability <= 1
    assert stored.description.held_out.beats_chance and not stored.description.voices
    for name, samples in noises().items():
        answer = stored.identify(write_wav(tmp_path / "noise.wav", samples))
        assert (answer.language, answer.reason) == (None, "too little speech"), name


def test_the_cnns_real_size():
    convolutions = 5 * 64 + (4 * 64 + 1) * 128 + (4 * 128 + 1) * 256
    assert (
        fitting.build_cnn(2).count_params() == convolutions + 2049 * 256 + 2 * 257 * 256 + 257 * 2
    )


def test_commands_train_and_a_stored_system_runs_without_tensorflow(speech, tmp_path):
    mltsf(
        "lid",
        "train",
        speech / "train.csv",
        "--system",
        "rvector",
        "--detector",
        speech / "detector",
        "--out",
        tmp_path / "m",
    )
    for model in (tmp_path / "m", STORED / "lid"):
        result = json.loads(
            mltsf_without_tensorflow("lid", "evaluate", model, speech / "test.csv", "--json").stdout
        )
        assert result["error_rate"] == 0 and result["confusion"]["slow"] == {"quick": 0, "slow": 3}
    files = (
        write_wav(tmp_path / "quiet.wav", np.zeros(32000)),
        STORED / "clip.mp4",
        speech / "quick11.wav",
    )
    done = mltsf("lid", "identify", tmp_path / "m", *files, status=1)
    assert [line.split("\t")[1][:11] for line in done.stdout.splitlines()] == [
        "cannot tell",
        "quick",
    ]
    assert "has no sound" in done.stderr


def test_compare_keeps_speakers_in_one_fold(speech, monkeypatch):
    recordings, notes = read_recordings(speech / "train.csv"), []
    folds = comparison.make_folds(recordings, notes.append, 0)
    assert len(folds) == 5 and not notes
    for seen, unseen in folds:
        assert not {recordings[i].group for i in seen} & {recordings[i].group for i in unseen}
    one_each = [dataclasses.replace(r, group=r.language) for r in recordings]
    comparison.make_folds(one_each, notes.append, 0)
    assert "too few speakers" in notes[0]
    monkeypatch.setattr(pipeline, "SYSTEMS", ["rvector"])
    result = comparison.compare(recordings, Detector.load(speech / "detector"), notes.append)[
        "rvector"
    ]
    assert (result["error_rate"], result["clips"], result["paper_parameters"]) == (0, 20, 2366)
    assert any("Leaving out whisper-tiny" in note and "'slow'" in note for note in notes)
    assert result["macs"] >= 300 * 26 * 13 * 13


@pytest.mark.parametrize(("name", "text"), [("a.phn", ""), ("a.lab", "#\n")])
def test_a_label_file_without_phones_is_not_taken_for_silence(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="holds no phones"):
        read_phones(tmp_path / name, 16000)


def test_joined_recordings_of_different_rates_are_read_whole(tmp_path):
    joined = io.BytesIO()
    for rate, layout in ((16000, "mono"), (44100, "stereo")):
        with av.open(joined, "w", "adts") as file:
            stream = file.add_stream("aac", rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(np.full((1, 24000), 0.1, "float32"), "flt", "mono")
            frame.sample_rate = 8000
            file.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "a.aac").write_bytes(joined.getvalue())
    assert len(read_audio(tmp_path / "a.aac")[0]) / 8000 == pytest.approx(6, abs=0.2)
    assert len(read_audio(write_wav(tmp_path / "a.wav", np.zeros(20002)))[0]) == 10001
