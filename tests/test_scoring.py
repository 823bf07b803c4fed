import json
import random
import re
import shutil

import pytest
from conftest import mltsf, run, shared

from keras_mltsf.data.transcripts import paired, read_transcripts
from keras_mltsf.decoding.protocols import PROTOCOLS
from keras_mltsf.decoding.scoring import ClipScore, sclite_alignment, score_clip, summarise

COUNTS = ("substitutions", "deletions", "insertions")


def test_the_official_phoenix2014_counts():
    folder = shared("data/phoenix2014")
    files = folder / "phoenix2014-groundtruth-test.stm", folder / "test-hypotheses.csv"
    result = json.loads(mltsf("score", *files, "--protocol", "phoenix2014", "--json").stdout)
    assert [result[key] for key in (*COUNTS, "reference_glosses")] == [757, 1489, 151, 6504]
    assert result["wer_interval"][0] < result["wer"] < result["wer_interval"][1]
    assert len(result["wer_by_signer"]) == 9


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs Debian's sctk")
def test_alignments_agree_with_sclite_ties_included(tmp_path):
    rng = random.Random(0)
    cases = [[rng.choices("ABCaÜü", k=rng.randint(1, 9)) for _ in range(2)] for _ in range(600)]
    for side, name in enumerate(("ref", "hyp")):
        lines = (f"{' '.join(case[side])} (s_{n:03})\n" for n, case in enumerate(cases))
        (tmp_path / name).write_text("".join(lines))
    options = ["-r", "ref", "trn", "-h", "hyp", "trn", "-i", "spu_id", "-o", "pra", "stdout"]
    found = re.findall(
        r"Scores: \(.*\) \d+ (\d+) (\d+) (\d+)",
        run("sctk", "sclite", *options, cwd=tmp_path).stdout,
    )
    ours = [score_clip(*case, "phoenix2014") for case in cases]
    assert [tuple(map(int, counts)) for counts in found] == [
        tuple(getattr(clip, key) for key in COUNTS) for clip in ours
    ]


def test_sclites_tie_and_the_empty_hypothesis():
    assert score_clip("AAB", "BCC", "phoenix2014").substitutions == 3
    empty = score_clip("AB", [], "phoenix2014")
    assert (empty.substitutions, empty.deletions) == (1, 1)
    assert score_clip("AB", []).deletions == 2 and score_clip([], "A").insertions == 1


@pytest.mark.parametrize(
    ("protocol", "side", "before", "after"),
    [
        (
            "phoenix2014",
            "hypothesis",
            "loc-NORD S0NNE __PU__ ZEIGEN SUEDRAUM RAUM",
            "NORD SONNE ZEIGEN-BILDSCHIRM SUED RAUM",
        ),
        (
            "phoenix2014",
            "hypothesis",
            "__ON__ REGEN-PLUSPLUS REGEN A__EPENTHESIS__",
            "__ON__ REGEN REGEN",
        ),
        ("phoenix2014t", "hypothesis", "__ON__ loc-REGEN REGEN-PLUSPLUS cl-NORDRAUM", "REGEN NORD"),
        (
            "phoenix2014t",
            "reference",
            "WIE AUSSEHEN A SCH NN WIND WIND IX-A IX-A",
            "WIE-AUSSEHEN A+SCH+NN WIND IX-A IX-A",
        ),
    ],
)
def test_rewriting_rules(protocol, side, before, after):
    assert getattr(PROTOCOLS[protocol], side)(before.split()) == after.split()


def test_the_interval_is_that_of_a_binomial():
    summary = summarise([score_clip("A", "B" if n < 80 else "A") for n in range(400)])
    assert summary["wer"] == 20 and summary["wer_interval"] == pytest.approx((16.1, 23.9), abs=0.4)


def test_score_matches_by_id_across_formats(tmp_path):
    (tmp_path / "r.stm").write_text(";; note\nx 1 s1 0 9 <o> A B\ny 1 s2 0 9 C\nz 1 s2 0 9 C\n")
    (tmp_path / "h.ctm").write_text("y 1 0 1 C\nx 1 2 1 B 0.9\nx 1 0 1 A\n")
    done = mltsf("score", tmp_path / "r.stm", tmp_path / "h.ctm", "--json")
    result = json.loads(done.stdout)
    assert (result["wer"], result["missing"], result["wer_by_signer"]) == (
        25,
        ["z"],
        {"s1": 0, "s2": 50},
    )
    assert "'z'" in done.stderr
    for rows, cause in (
        ("x,A\nx,B", "row 3: the id 'x' is already"),
        ("q,A", "row 2: the id 'q' is not"),
    ):
        (tmp_path / "h.csv").write_text(f"id,glosses\n{rows}")
        assert cause in mltsf("score", tmp_path / "r.stm", tmp_path / "h.csv", status=1).stderr


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs Debian's sctk")
def test_the_segments_of_a_recording_are_scored_as_sclite_does(tmp_path):
    rng, stm, ctm = random.Random(0), [], []
    for recording in range(30):
        for start in range(0, 12, 4):
            words = " ".join(rng.choices("ABC", k=3))
            words = "IGNORE_TIME_SEGMENT_IN_SCORING" if rng.random() < 0.1 else words
            stm.append(f"r{recording:02} 1 s {start} {start + 3} {words}")
        starts = sorted(rng.sample(range(24), 14))
        ctm += [f"r{recording:02} 1 {n / 2} 0.4 {rng.choice('ABC')}" for n in starts]
    for name, lines in (("r.stm", stm), ("h.ctm", ctm)):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    options = ["-r", "r.stm", "stm", "-h", "h.ctm", "ctm", "-o", "pra", "stdout"]
    found = re.findall(
        r"Scores: \(.*\) \d+ (\d+) (\d+) (\d+)",
        run("sctk", "sclite", *options, cwd=tmp_path).stdout,
    )
    pairs = [
        paired(own, read_transcripts(tmp_path / "h.ctm")[name])
        for name, own in read_transcripts(tmp_path / "r.stm").items()
    ]
    ours = [sclite_alignment(part.glosses, heard) for own in pairs for part, heard in own]
    assert [tuple(map(int, counts)) for counts in found] == [
        tuple(getattr(ClipScore("", "", own, True), key) for key in COUNTS) for own in ours
    ]


def test_timed_glosses_that_overlap_are_in_the_order_of_their_starts(tmp_path):
    (tmp_path / "h.ctm").write_text("a 1 1.0 0.2 SHORT\na 1 0.5 3.0 LONG\n")
    assert read_transcripts(tmp_path / "h.ctm")["a"].glosses == ("LONG", "SHORT")
