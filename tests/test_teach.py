import json
import shutil

import jsonschema
import numpy as np
import pytest
from conftest import STORED, mltsf, mltsf_without_tensorflow
from drawn_signer import SIGNS, body, sentences, signing, write_clips
from hypothesis import given
from hypothesis import strategies as st

from keras_mltsf import InputError, Recognizer, teach
from keras_mltsf.decoding.chains import Chains, ChainSearch, OneSign
from keras_mltsf.tracking.layout import BODY, mirrored, nobody


def streamed(build, clip, fps=None):
    recognizer = Recognizer(build)
    times = [fps and number / fps for number in range(len(clip))]
    found = [
        g for frame, time in zip(clip, times, strict=True) for g in recognizer.push(frame, time)
    ]
    return found + recognizer.flush()


def heard(build, clip, fps=None):
    return [gloss.gloss for gloss in streamed(build, clip, fps)]


def test_one_example_of_each_sign_reads_sentences_without_tensorflow(tmp_path):
    examples = write_clips(tmp_path / "examples.csv", SIGNS)
    done = mltsf_without_tensorflow("teach", examples, "--out", tmp_path / "build")
    assert done.stdout.startswith("Taught 9 signs from 9 examples") and "alike" not in done.stderr
    test = write_clips(tmp_path / "test.csv", sentences(10), seed=100)
    result = json.loads(
        mltsf_without_tensorflow("evaluate", tmp_path / "build", test, "--json").stdout
    )
    assert result["wer"] == 0 and result["reference_glosses"] == 30


@pytest.mark.parametrize(
    "change",
    [
        mirrored,
        lambda clip: clip * 0.3 + (1.2, 0.4, 0),
        lambda clip: clip.repeat(2, 0),
        lambda clip: clip * (1, 1, 0),
    ],
    ids=["other hand", "small and aside", "slow", "without depth"],
)
def test_the_signers_hand_size_place_and_pace_make_no_difference(taught, change):
    sentence = ["POINT-CIRCLE", "OPEN-RISE", "FIST-WAVE"]
    assert heard(taught, change(signing(sentence, 20))) == sentence


def test_a_doubled_sign_comes_out_twice_and_a_stream_equals_its_file(taught, tmp_path):
    sentence = ["OPEN-RISE", "OPEN-RISE", "FIST-CIRCLE"]
    clip = signing(sentence, 21)
    np.save(tmp_path / "a.npy", clip)
    glosses = Recognizer(taught).transcribe(tmp_path / "a.npy")
    assert [gloss.gloss for gloss in glosses] == sentence == heard(taught, clip.repeat(4, 0), 60)
    for pushed, read in zip(streamed(taught, clip), glosses, strict=True):
        assert (pushed.start, pushed.end) == (read.start, read.end)


def test_a_gloss_is_final_soon_after_its_sign_and_rest_gives_none(taught):
    recognizer = Recognizer(taught)
    clip = np.concatenate([signing(["OPEN-WAVE"], 3), [body()] * 10])
    assert [g.gloss for frame in clip for g in recognizer.push(frame)] == ["OPEN-WAVE"]
    assert heard(taught, np.array([body()] * 300)) == heard(taught, nobody(300)) == []


def test_hands_without_a_body_can_be_taught(tmp_path):
    def alone(gloss, seed):
        clip = signing([gloss], seed) / 2 + 0.2
        clip[:, BODY] = np.nan
        return clip

    for gloss in SIGNS:
        np.save(tmp_path / f"{gloss}.npy", alone(gloss, 1))
    teach(tmp_path, tmp_path / "build")
    assert [heard(tmp_path / "build", alone(g, 2)) for g in SIGNS] == [[g] for g in SIGNS]


def test_signs_are_added_and_forgotten(taught, tmp_path):
    build, clip = tmp_path / "build", signing(["OPEN-SWEEP", "FIST-RISE", "POINT-WAVE"], 5)
    more = write_clips(tmp_path / "more.csv", ["OPEN-SWEEP"])
    assert len(teach(more, build, base=taught).glosses) == 10
    assert heard(build, clip) == ["OPEN-SWEEP", "FIST-RISE", "POINT-WAVE"]
    mltsf("teach", "--out", build, "--base", build, "--forget", "FIST-RISE", "--forget=OPEN-SWEEP")
    assert set(Recognizer(build).card.vocabulary) == set(SIGNS) - {"FIST-RISE"}
    assert heard(build, clip)[-1] == "POINT-WAVE"
    before = (build / "poses.npy").read_bytes()
    for forget, message in ((["GONE"], "does not know 'GONE'"), (SIGNS[1:], "no sign is left")):
        with pytest.raises(InputError, match=message):
            teach(None, build, build, forget)
    assert (build / "poses.npy").read_bytes() == before


def test_signs_that_cannot_be_told_apart_are_named(taught, tmp_path):
    np.save(tmp_path / "TWIN.npy", mirrored(signing(["OPEN-WAVE"], 9)))
    done = mltsf("teach", tmp_path, "--base", taught, "--out", tmp_path / "build")
    assert done.stderr.count("look alike") == 1 and "OPEN-WAVE and TWIN look alike" in done.stderr


def test_an_example_of_no_sign_keeps_that_movement_from_being_taken_for_one(tmp_path):
    manifest, fidget = write_clips(tmp_path / "m.csv", ["OPEN-SWEEP"]), ["OPEN-CIRCLE"]
    teach(manifest, tmp_path / "plain")
    assert heard(tmp_path / "plain", signing(fidget, 1)) == ["OPEN-SWEEP"]
    np.save(tmp_path / "fidget.npy", signing(fidget, 2))
    manifest.write_text(manifest.read_text() + "f,fidget.npy,<none>\n")
    teach(manifest, tmp_path / "wary")
    assert heard(tmp_path / "wary", signing([*fidget, "OPEN-SWEEP"], 1)) == ["OPEN-SWEEP"]


def test_what_cannot_be_taught_is_refused_and_nothing_is_written(taught, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(InputError, match="row 2: m0 has 2 glosses"):
        teach(write_clips(tmp_path / "m.csv", ["OPEN-RISE FIST-RISE"]), out)
    (tmp_path / "flat").mkdir()
    np.save(tmp_path / "flat" / "IDLE.npy", [body()] * 20)
    with pytest.raises(InputError, match=r"IDLE\.npy: no hand is found"):
        teach(tmp_path / "flat", out)
    with pytest.raises(InputError, match="not a build that `mltsf teach` wrote"):
        teach(None, out, STORED / "int8")
    with pytest.raises(InputError, match="--overwrite"):
        teach(tmp_path / "flat", taught)
    with pytest.raises(InputError, match="no beam"):
        Recognizer(taught, beam=4)
    assert not out.exists()
    shutil.copytree(taught, out)
    (out / "poses.npy").write_bytes(b"")
    with pytest.raises(InputError, match=r"poses\.npy is missing, damaged"):
        Recognizer(out)


def test_rankings_errors_by_gloss_and_the_report(taught, tmp_path):
    test = write_clips(tmp_path / "test.csv", SIGNS[:4], seed=30)
    test.write_text(test.read_text().replace("FIST-RISE", "FIST-WAVE"))
    options = ["--isolated", "--json", "--report", tmp_path / "r.html"]
    result = json.loads(mltsf("evaluate", taught, test, *options).stdout)
    assert (result["top1"], result["top5"], result["wer"]) == (75, 100, 25)
    assert next(iter(result["by_gloss"].items())) == (
        "FIST-WAVE",
        {"references": 1, "errors": 1, "substitutions": 1, "deletions": 0, "insertions": 0,
         "taken_for": {"FIST-RISE": 1}},
    )  # fmt: skip
    assert "By gloss" in (tmp_path / "r.html").read_text()
    done = mltsf("transcribe", taught, tmp_path / "test0.npy", "--top", 3, "--format", "json")
    top = json.loads(done.stdout)["top"]
    assert len(top) == 3 and top[0]["gloss"] == "FIST-RISE" and top[0]["probability"] > 0.5
    sentence = write_clips(tmp_path / "two.csv", ["OPEN-RISE FIST-RISE"])
    assert "one gloss a clip" in mltsf("evaluate", taught, sentence, "--isolated", status=1).stderr


def test_a_build_fits_its_schema_and_its_vectors(taught):
    described, schema, expected = (
        json.loads((taught / name).read_text())
        for name in ("build.json", "build.schema.json", "vectors/expected.json")
    )
    jsonschema.validate(described, schema)
    raw = np.array(expected["raw"], np.float32)
    assert heard(taught, raw) == [gloss["gloss"] for gloss in expected["glosses"]]
    assert np.shape(expected["log_probs"]) == (len(raw), 1 + len(SIGNS))


def best_reading(rows, lengths, penalty, stay, skip):
    """The labels of the best of all paths, found by trying each."""
    starts = np.cumsum([1, *lengths])

    def walk(time, chain, place):
        finished = chain is None or place == lengths[chain] - 1
        if time == len(rows):
            return (0 if finished else -np.inf), ()
        moves = []
        if finished:
            moves.append((None, 0, 0, ()))
            for new, length in enumerate(lengths):
                moves += [(new, p, penalty + skip * p, (new + 1,)) for p in range(min(3, length))]
        if chain is not None:
            reach = range(min(4, lengths[chain] - place))
            moves += [(chain, place + j, skip * (j - 1) if j else stay, ()) for j in reach]
        found = []
        for new, to, cost, label in moves:
            score, labels = walk(time + 1, new, to)
            own = rows[time, 0 if new is None else starts[new] + to]
            found.append((score + own - cost, label + labels))
        return max(found)

    return walk(0, None, 0)[1]


@given(seed=st.integers(0, 999), lengths=st.lists(st.integers(1, 5), min_size=1, max_size=2))
def test_the_streaming_search_finds_the_best_of_all_paths(seed, lengths):
    rows = np.random.default_rng(seed).normal(size=(5, 1 + sum(lengths))).astype("float32")
    chains = Chains(range(1, len(lengths) + 1), lengths, [1.0] * len(lengths), 0.1, 0.2)
    chains.beam = np.inf
    search = ChainSearch(chains, len(lengths) + 1, patience=99)
    found = [run for row in rows for run in search.push(row[None])] + search.flush()
    assert tuple(run.label for run in found) == best_reading(rows, lengths, 1.0, 0.1, 0.2)


def test_one_sign_ranks_by_the_best_stretch_and_not_the_best_step():
    rows = np.log([[0.1, 0.01, 0.89], [0.9, 0.09, 0.01], *[[0.2, 0.7, 0.1]] * 3])
    ranker = OneSign(Chains([1, 2], [1, 1], [2, 2]), 3)
    ranker.push(rows)
    first, second = ranker.ranking("AB")
    assert first.gloss == "A"
    assert first.probability / second.probability == pytest.approx(3.5**3 / 8.9, rel=1e-2)
