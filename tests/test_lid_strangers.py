"""What the trained systems do about voices that they have not heard."""

import numpy as np
import pytest
from conftest import STORED, mltsf
from sounds import babble, music, prompts, write_wav

from keras_mltsf.lid import disguise, held_out
from keras_mltsf.lid.answers import Answer, summarise
from keras_mltsf.lid.audio import analyse
from keras_mltsf.lid.identifier import Identifier
from keras_mltsf.lid.manifest import Recording


def judged(shares_right):
    """Two languages, each with a speaker of 20 clips for each share."""
    right = np.tile(np.concatenate([np.arange(20) < 20 * share for share in shares_right]), 2)
    classes = np.repeat([0, 1], len(right) // 2)
    scores = np.eye(2)[np.where(right, classes, 1 - classes)]
    return held_out.judge(scores, classes, np.arange(len(right)) // 20)


def test_beating_chance_takes_agreement_among_speakers():
    steady, erratic = judged([0.7, 0.75, 0.8]), judged([1, 1, 0.25])
    assert steady.error_rate == erratic.error_rate == pytest.approx(25)
    assert (steady.speakers, steady.chance) == (6, 50)
    assert steady.beats_chance and not erratic.beats_chance
    assert not judged([0.5, 0.5]).beats_chance
    assert steady.scale == pytest.approx(np.log(0.75 / 0.25), abs=0.05)


def test_a_held_out_speaker_is_never_trained_on():
    def rows(speakers):
        return [Recording(None, name[:1] or "a", name, name, None, []) for name in speakers * 3]

    tried = []

    def fit(seen):
        def score(recording):
            assert recording.speaker not in {own.speaker for own in seen}
            tried.append(recording)
            return np.array([recording.language == "a", recording.language == "b"], float)

        return score

    assert held_out.hold_out(rows(["a1", "a2", "b1", "b2"]), fit, 0).error_rate == 0
    assert len(tried) == 12
    assert held_out.hold_out(rows(["a1", "a2", "b1"]), fit, 0) is None
    assert held_out.hold_out(rows(["a1", "a2", "b1", "b2", ""]), fit, 0) is None


def test_disguises_change_the_voice_and_the_tempo_within_their_limits():
    samples = babble("slow", 0, 8000)[0].astype("float32")
    plain, rng = analyse(samples), np.random.default_rng(0)
    copies = [copy for _ in range(5) for copy in disguise.disguises(samples, rng)]
    lengths = np.array([len(copy.mfcc) for copy in copies]) / len(plain.mfcc)
    assert 0.85 < lengths.min() < 0.95 and 1.05 < lengths.max() < 1.2
    assert all(np.abs(copy.mean - plain.mean)[1:].max() > 0.5 for copy in copies)


def test_one_voice_a_language_names_none_for_a_stranger_or_music(tmp_path):
    clips = {code: prompts(code, 40) for code in ("en", "es")}
    rows = [f"{path},{code},{code}" for code, own in clips.items() for path in own[5:]]
    (tmp_path / "m.csv").write_text("\n".join(["path,language,speaker", *rows]))
    done = mltsf("lid", "train", tmp_path / "m.csv", "--system", "ivector", "--out", tmp_path / "m")
    assert "No speakers could be held out" in done.stdout
    identify = Identifier(tmp_path / "m").identify
    assert sum(identify(p).language == code for code, own in clips.items() for p in own[:5]) >= 8
    assert {identify(path).reason for path in prompts("it", 10)} == {"unfamiliar voice"}
    assert not any(identify(write_wav(tmp_path / "a.wav", piece)).language for piece in music())


def test_a_stored_identifier_declines_music_and_says_what_it_lacks(tmp_path):
    paths = [write_wav(tmp_path / f"{n}.wav", piece) for n, piece in enumerate(music())]
    done = mltsf("lid", "identify", STORED / "lid", *paths)
    assert done.stdout.count("cannot tell") == len(paths) and "train it again" in done.stderr


def test_an_identifier_of_format_version_2_keeps_its_answers_and_its_guard(tmp_path):
    identify = Identifier(STORED.with_name("v3") / "lid").identify
    for language, probability in (("slow", 0.959), ("quick", 0.906)):
        answer = identify(write_wav(tmp_path / "a.wav", babble(language, 11)[0]))
        assert answer.language == language
        assert answer.probability == pytest.approx(probability, abs=0.01)
    assert identify(prompts("it", 1)[0]).reason == "unfamiliar voice"


def test_declining_is_an_error_and_is_counted_apart():
    scores = {"a": 0.6, "b": 0.4}
    named, declined = Answer("a", 0.6, None, scores), Answer(None, 0, "unfamiliar voice", scores)
    found = summarise([("a", named), ("b", named), ("a", declined), ("a", declined)])
    assert (found["error_rate"], found["decline_rate"], found["forced_error_rate"]) == (75, 50, 25)
    assert found["confusion"]["a"] == {"a": 1, "b": 0, "cannot tell": 2}
