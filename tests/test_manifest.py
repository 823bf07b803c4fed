import dataclasses
import json
import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from conftest import mltsf

from keras_mltsf import Dataset, InputError, load_settings
from keras_mltsf.data import Clip, Row, cache, read_manifest, table, write_manifest
from keras_mltsf.data.manifest import parse_manifest
from keras_mltsf.files import cache_folder
from keras_mltsf.reporting.lettering import Lettering

CLEAN = "id,path,glosses,start,end\n007,a/b.mp4,NA 1 ÜBER,1.5,62\nNA,c.mp4,<none>,,\n"


def parsed(folder, text):
    (folder / "m.csv").write_bytes(text.encode())
    return [(row.id, row.clip, row.glosses) for row in read_manifest(folder / "m.csv")]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "My corpus, 2026\n\n" + CLEAN.replace("id,path,glosses", ' ID , "Path",Glosses '),
        CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("\n", ",,\n").replace("a/b", "a\\b"),
        CLEAN.replace("end\n", "end,notes\n").replace("62\n", '62,"two\nlines, here"\n'),
        CLEAN.replace("NA 1 ", "NA\u00a01  ").replace("62", "0:01:02"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("NA 1 ÜB", "N\xadA\u200e 1\u2060\u200d \u202aÜB"),
        CLEAN.replace("end\n", "end,start_frame,#speaker,duration,split,sign,state,gender\n"),
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    assert parsed(tmp_path, text) == [
        ("007", Clip(tmp_path / "a" / "b.mp4", 1.5, 62), ("NA", "1", "ÜBER")),
        ("NA", Clip(tmp_path / "c.mp4"), ()),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("glosses", "label"), "missing: glosses"),
        (CLEAN.replace("start", "Path"), "'path' appears twice"),
        (CLEAN.replace("<none>", ""), "row 3: empty label"),
        (CLEAN.replace("NA,c", "007,c"), "row 3: the id '007' is already used in row 2"),
        (CLEAN.replace("NA 1", "NA,1"), "row 2: more cells"),
        (CLEAN.replace("NA 1", '"NA 1'), "row 2: a quote"),
        (CLEAN.replace("1.5", '"1,500"'), "row 2: start '1,500' could mean"),
        (CLEAN.replace("62", "nan"), "row 2: end must be a number"),
        (CLEAN.replace("62", "1"), r"row 2: end \(1\) must come after"),
        ("id,path,glosses,crop\na,b,C,1 2 3", "row 2: crop must be four"),
        ("id,path,glosses\n", "no rows"),
        *(
            (CLEAN.replace("start", name), "give it as 'start'")
            for name in (
                "start_time",
                "Start (s)",
                "StartFrame",
                "strat",
                "Begin Time - ss.msec",
                "clip_start",
            )
        ),
        *(
            (CLEAN.replace("end", name), "give it as 'end'")
            for name in ("stop", "end ms", "duration")
        ),
        ("id,path,glosses,frame_rate,bbox\na,b,C,30,", "(?s)'fps'.*'crop'"),
        ("id,path,glosses,signer_id\na,b,C,1", "give it as 'signer'"),
        ("id,path,glosses,split\na,b,C,train\nb,c,C,test", "mixes test, train"),
        (CLEAN.replace("NA 1 ÜBER", "\"['A', 'B']\""), "is a list"),
        ("id,path,glosses\na,b,我/喜欢/茶/。", "with '/'"),
        ('id,path,glosses\na,b,"A, B"\nb,c,"B, C, D"', "with ','"),
    ],
)
def test_mistakes_are_named_with_their_row(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        parsed(tmp_path, text)


def test_other_encodings_and_too_many_rows_are_refused(tmp_path, monkeypatch):
    (tmp_path / "m.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        parse_manifest(tmp_path / "m.csv")
    monkeypatch.setattr(table, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="limit of 5 rows"):
        parsed(tmp_path, CLEAN * 10)


def test_written_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    row = Row(
        "=1+1", Clip(tmp_path / "-a.mp4", 1, 2, 30, (1, 2, 3, 4)), ("@SUM(A1)", 'x,"y"'), "'z"
    )
    write_manifest(tmp_path / "m.csv", [row])
    assert (tmp_path / "m.csv").read_text().splitlines()[1].startswith("'=1+1,'-a.mp4,\"'@SUM")
    assert dataclasses.replace(read_manifest(tmp_path / "m.csv")[0], file="", number=0) == row


def test_check_finds_every_problem_in_one_pass(corpus, tmp_path):
    video, other = corpus / "clips" / "train-000.mp4", corpus / "clips" / "train-001.mp4"
    shutil.copy(video, tmp_path / "copy.mp4")
    (tmp_path / "text.mp4").write_text("hello")
    (tmp_path / "a.csv").write_text(
        f"id,path,glosses,signer,start,end\nok,{video},A B,s\ngone,gone.mp4,A\nbad,text.mp4,A\n"
        f"empty,{video},\nlong,{video},{'A ' * 40}\nspan,{other},B,,0,0.6\nhuge,{video},A,,0,9999"
    )
    (tmp_path / "b.csv").write_text(
        f"id,path,glosses,signer,start\ntwin,copy.mp4,A C,s\nover,{other},B C,,0.4"
    )
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    result = json.loads(
        mltsf(
            "check", *files, "--preset", "edge", "--json", "--preview", tmp_path / "p.png", status=1
        ).stdout
    )
    expected = [
        (3, "no such file"),
        (4, "not a readable video"),
        (5, "empty label"),
        (6, "too long for its clip"),
        (8, "limit of 3000 frames"),
        (2, "same frames as"),
        (3, "overlaps"),
    ]
    for problem, (row, cause) in zip(result["problems"], expected, strict=True):
        assert problem["row"] == row and cause in problem["message"]
    assert (result["clips"], result["vocabulary"], result["shared_signers"]) == (9, 3, ["s"])
    assert result["manifests"][1]["out_of_vocabulary"] == 50
    assert cv2.imread(tmp_path / "p.png").std() > 10


def test_the_disk_cache_matches_memory_notices_changes_and_checks_space(
    corpus, tmp_path, monkeypatch
):
    shutil.copy(corpus / "clips" / "dev-000.mp4", tmp_path / "a.mp4")
    (tmp_path / "m.csv").write_text("id,path,glosses\na,a.mp4,A")

    def frames(**options):
        clip = Dataset(tmp_path / "m.csv", load_settings("edge", **options)).clips[0]
        return np.asarray(clip[np.arange(len(clip))], float)

    assert 0 < np.abs(frames(memory_gib=0) - frames()).mean() < 2
    shutil.copy(corpus / "clips" / "dev-001.mp4", tmp_path / "a.mp4")
    assert np.abs(frames(memory_gib=0) - frames()).mean() < 2
    for entry in (cache_folder()).rglob("*.*"):
        entry.write_bytes(entry.read_bytes()[:-50])
    assert np.abs(frames(memory_gib=0) - frames()).mean() < 2
    monkeypatch.setattr(cache, "SPARE_BYTES", 2**60)
    with pytest.raises(InputError, match="frame cache needs"):
        frames(memory_gib=0, resize=64, size=64)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epochz": 3}, "did you mean training.epochs"),
        ({"stride": 3}, "model.steps.stride"),
        ({"size": 400}, "cannot exceed"),
        ({"learning_rate": float("inf")}, "finite"),
        ({"preset": "huge"}, "choose from base"),
    ],
)
def test_wrong_settings_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(**options)


def test_a_tilde_a_slash_and_a_persian_joiner_are_ordinary_text(tmp_path):
    found = parsed(tmp_path, "id,path,glosses\na,~a.mp4,HE/SHE\nb,b,می\u200cرود GO")
    assert found[0] == ("a", Clip(tmp_path / "~a.mp4"), ("HE/SHE",))
    assert found[1][2] == ("می\u200cرود", "GO")


def test_equal_frames_under_two_labels_are_a_problem(corpus, tmp_path):
    video = corpus / "clips" / "dev-000.mp4"
    (tmp_path / "m.csv").write_text(f"id,path,glosses\na,{video},A\nb,{video},B")
    done = mltsf("check", tmp_path / "m.csv", "--preset", "tiny", status=1)
    assert "row 3: b shows the same frames as row 2, but has another label" in done.stdout


def test_letters_without_a_font_become_numbers_with_a_key():
    lettering = Lettering()
    assert lettering("ÜBER \U0010fffd 手\U0010fffd \U0010fffd")[0] == "ÜBER [1] [2] [1]"
    assert lettering.key == "[1] is \U0010fffd, [2] is 手\U0010fffd"
    assert len(lettering("\U0001d49c")[1]["family"]) == 2  # only Matplotlib's STIX fonts have it
