import shutil

import cv2
import numpy as np
import pympi
import pytest
from conftest import mltsf, shared

from keras_mltsf import InputError, load_settings
from keras_mltsf.data import Clip, Row, read_manifest
from keras_mltsf.data.corpora.eaf import read_eaf
from keras_mltsf.data.corpora.elan import Choices, elan_rows
from keras_mltsf.data.corpora.folders import given_splits, sign_rows
from keras_mltsf.data.corpora.splits import remarks, split_rows

SPLITS = ("train", "dev", "test")


def write_frames(folder, pattern, count):
    folder.mkdir(parents=True)
    for number in range(count):
        cv2.imwrite(folder / pattern.format(number), np.full((26, 21, 3), number, "uint8"))


def prepared(corpus, root, *options):
    out = root.parent / "out"
    mltsf("prepare", corpus, root, "--out", out, *options)
    return out, {split: read_manifest(out / f"{split}.csv") for split in SPLITS}


@pytest.mark.parametrize(
    ("corpus", "folder", "sizes", "bad", "inner", "pattern"),
    [
        ("phoenix2014", "phoenix2014-release/phoenix-2014-multisigner", [5672, 540, 629],
         "13April_2011_Wednesday_tagesschau_default-14", "1", "x.avi_pid0_fn{:06}-0.png"),
        ("phoenix2014t", "PHOENIX-2014-T", [7096, 519, 642],
         "25August_2009_Tuesday_heute-3301", "", "images{:04}.png"),
    ],
)  # fmt: skip
def test_phoenix_from_its_real_annotations(tmp_path, corpus, folder, sizes, bad, inner, pattern):
    root = tmp_path / "download" / folder
    shutil.copytree(
        shared(f"data/{corpus}"), root / "annotations" / "manual", copy_function=shutil.copyfile
    )
    write_frames(root / "features/fullFrame-210x260px/train" / bad / inner, pattern, 16)
    out, splits = prepared(corpus, tmp_path / "download")
    assert [len(rows) for rows in splits.values()] == sizes
    assert all(row.signer.startswith("Signer") for row in splits["train"])
    assert (
        f"{bad} has 16"
        in mltsf("check", out / "train.csv", "--config", out / "paper.toml", status=1).stdout
    )
    for preset in ("paper", "base"):
        settings = load_settings(config=out / f"{preset}.toml")
        assert (settings.preset, settings.decoding.protocol, settings.decoding.merge_repeats) == (
            preset,
            corpus,
            True,
        )


@pytest.mark.parametrize("real", [False, True])
def test_csl_daily_swaps_its_wrongly_listed_clip(tmp_path, real):
    labels = tmp_path / "CSL-Daily" / "sentence_label"
    labels.mkdir(parents=True)
    listing = "name|split\nS000005_P0004_T00|train\nS000001_P0000_T00|dev\nS000002_P0001_T00|test\n"
    listing = shared("data/csl-daily/split_1.txt").read_text() if real else listing
    names = [
        line.split("|")[0].replace("S000005_P0004", "S000007_P0003") for line in listing.split()[1:]
    ]
    (labels / "split_1.txt").write_text(listing)
    lines = [f'{i}|{name}|50|他 今天 4|" 他|他|r' for i, name in enumerate(names)]
    (labels / "video_map.txt").write_text(
        "\n".join(["index|name|length|gloss|char|word|postag", *lines])
    )
    out, splits = prepared("csl-daily", tmp_path / "CSL-Daily")
    assert sum(map(len, splits.values())) == len(names)
    (row,) = (row for row in splits["train"] if row.id == "S000007_P0003_T00")
    assert (row.glosses, row.signer, row.clip.path.parent.name) == (
        ("他", "今天", "4"),
        "P0003",
        "frames_512x512",
    )
    assert not load_settings(config=out / "base.toml").decoding.merge_repeats


def test_folders_are_split_by_signer_and_never_overwritten(tmp_path):
    for gloss in ("HELP", "THANK YOU"):
        for signer in range(10):
            write_frames(tmp_path / "signs" / gloss / f"s{signer}_take1", "{}.png", 1)
    out, splits = prepared("folders", tmp_path / "signs", "--signer-pattern", r"s(\d+)_")
    signers = [{row.signer for row in rows} for rows in splits.values()]
    assert [len(own) for own in signers] == [8, 1, 1] and len(set().union(*signers)) == 10
    assert {row.glosses for row in splits["dev"]} == {("HELP",), ("THANK_YOU",)}
    assert (
        "--overwrite"
        in mltsf("prepare", "folders", tmp_path / "signs", "--out", out, status=1).stderr
    )
    assert (
        prepared("folders", tmp_path / "signs", "--signer-pattern", r"s(\d+)_", "--overwrite")[1]
        == splits
    )


@pytest.fixture
def conversation(tmp_path):
    eaf = pympi.Eaf()
    for person, origin in (("Ana", 2000), ("Ben", None)):
        eaf.add_linked_file(
            f"file:///C:/old disk/talk_{person}.mp4", mimetype="video/mp4", time_origin=origin
        )
        (tmp_path / "c" / "moved").mkdir(parents=True, exist_ok=True)
        (tmp_path / "c" / "moved" / f"talk_{person}.mp4").touch()
    tiers = {
        ("Ana RH gloss", "Ana"): [
            (1000, 1400, "GOOD MORNING"),
            (1500, 1800, "GO"),
            (1800, 2100, "GO"),
            (9000, 9500, "BYE"),
        ],
        ("Ana LH gloss", "Ana"): [(1050, 1450, "GOOD MORNING"), (2200, 2400, "IX")],
        ("Ben RH gloss", "Ben"): [(3000, 3500, "YES"), (6000, 6300, "NO"), (6400, 6600, "")],
        ("Ana sentences", "Ana"): [(900, 1480, "Good morning."), (4000, 5000, "Not glossed.")],
    }
    for (name, person), annotations in tiers.items():
        eaf.add_tier(name, part=person)
        for annotation in annotations:
            eaf.add_annotation(name, *annotation)
    eaf.to_file(tmp_path / "c" / "talk.eaf")
    return tmp_path / "c"


def cut(root, **choices):
    notes = []
    rows = elan_rows(root, Choices(**choices), notes.append)
    assert all(row.clip.path == root / "moved" / f"talk_{row.signer}.mp4" for row in rows)
    return [
        (round(r.clip.start, 3), round(r.clip.end, 3), " ".join(r.glosses)) for r in rows
    ], notes


def test_elan_is_cut_at_pauses(conversation):
    rows, notes = cut(conversation)
    assert rows == [(3, 4.4, "GOOD_MORNING GO GO IX"), (11, 11.5, "BYE"), (3, 3.5, "YES")]
    assert len(notes) == 3 and "left out 6 to 6.6 s" in notes[2]
    assert (
        "for Ana, glosses from 'Ana RH gloss', 'Ana LH gloss', cut at pauses, in 'talk_Ana"
        in notes[0]
    )
    assert sum(map(len, prepared("elan", conversation)[1].values())) == 3


def test_elan_is_cut_at_sentences_of_the_chosen_tiers(conversation):
    rows, _ = cut(conversation, tiers=["ana rh*"], sentence_tier="*sentences")
    assert rows == [(2.9, 3.48, "GOOD_MORNING"), (3.5, 4.1, "GO GO"), (11, 11.5, "BYE")]


def test_elan_does_not_guess(conversation):
    with pytest.raises(InputError, match="cannot tell which video shows Ana"):
        cut(conversation, media="talk*")
    (conversation / "moved" / "talk_Ben.mp4").unlink()
    with pytest.raises(InputError, match=r"'talk_Ben\.mp4' has moved"):
        cut(conversation)
    (conversation / "talk.eaf").write_text("<ANNOTATION_DOCUMENT>")
    with pytest.raises(InputError, match="not a valid ELAN file"):
        cut(conversation)


def document(folder, tiers, videos=("v.mp4",)):
    """Each tier is (name, participant, parent, words), and a word lasts the second of its place."""
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{1000 * n}"/>' for n in range(9))
    media = "".join(f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/old/{name}"/>' for name in videos)
    body = ""
    for name, participant, parent, words in tiers:
        body += f'<TIER TIER_ID="{name}" PARTICIPANT="{participant}" PARENT_REF="{parent}">'
        for n, word in enumerate(words.split()):
            kind = "REF_ANNOTATION" if parent else "ALIGNABLE_ANNOTATION"
            place = f'ANNOTATION_REF="{parent}{n}" TIME_SLOT_REF1="t{n}" TIME_SLOT_REF2="t{n + 1}"'
            value = f"<ANNOTATION_VALUE>{word}</ANNOTATION_VALUE>"
            note = f'<{kind} ANNOTATION_ID="{name}{n}" {place}>{value}</{kind}>'
            body += f"<ANNOTATION>{note}</ANNOTATION>" * (word != "-")
        body += "</TIER>"
    (folder / "d.eaf").write_text(
        f"<D><HEADER>{media}</HEADER><TIME_ORDER>{slots}</TIME_ORDER>{body}</D>"
    )
    for name in videos:
        (folder / name).touch()

    def rows(**choices):
        found = elan_rows(folder, Choices(**choices), print)
        return [(row.clip.path.name, " ".join(row.glosses)) for row in found]

    return rows


def test_a_tier_below_a_gloss_tier_only_describes_it_even_if_it_dangles(tmp_path):
    rows = document(
        tmp_path, [("gloss", "", "", "ONE TWO"), ("gloss class", "", "gloss", "n v orphan")]
    )
    assert rows() == rows(tiers=["gloss*"]) == [("v.mp4", "ONE TWO")]
    with pytest.raises(
        InputError, match="1 annotations of the tier 'gloss class' refer to nothing"
    ):
        rows(tiers=["gloss class"])
    with pytest.raises(InputError, match="no tier matches 'glos'"):
        rows(tiers=["gloss", "glos"])
    assert read_eaf(tmp_path / "d.eaf")[1][0].places[0] == tmp_path / "C:/old/v.mp4"


def test_people_without_participants_stay_apart_and_their_hands_together(tmp_path):
    tiers = [
        ("GlossR S1", "", "", "YOU"),
        ("GlossL S1", "", "", "- NAME"),
        ("GlossR S2", "", "", "YES"),
    ]
    assert document(tmp_path, tiers)() == [("v.mp4", "YOU NAME"), ("v.mp4", "YES")]
    rows = document(tmp_path, [("gloss teacher", "", "", "YOU"), ("gloss pupil", "", "", "YES")])
    with pytest.raises(InputError, match="name the tiers of one signer's glosses with --tier"):
        rows()
    assert rows(tiers=["*pupil"]) == [("v.mp4", "YES")]


def test_a_mark_in_the_tiers_names_links_signers_to_cameras_and_sentences(tmp_path):
    tiers = [("gloss_r_A", "p-1", "", "ONE TWO"), ("gloss_r_B", "p-2", "", "SIX TEN")]
    tiers += [("text_A", "", "", "a b"), ("text_B", "", "", "- - c")]
    rows = document(tmp_path, tiers, ["9_1c.mp4", "9_1b1.mp4", "9_1a1.mp4"])
    assert (
        rows() == rows(media="*1{mark}1*") == [("9_1a1.mp4", "ONE TWO"), ("9_1b1.mp4", "SIX TEN")]
    )
    assert [label for _, label in rows(sentence_tier="text*")] == ["ONE", "TWO", "SIX TEN"]
    with pytest.raises(InputError, match="the same of several videos"):
        rows(media="*1a1*")


def test_a_participant_is_no_part_of_a_word_and_a_lone_signer_gets_the_sentences(tmp_path):
    with pytest.raises(InputError, match="cannot tell which video shows A"):
        document(tmp_path, [("gloss", "A", "", "ONE")], ["front.mp4", "camera2.mp4"])()
    rows = document(tmp_path, [("gloss", "", "", "ONE TWO"), ("text", "p", "", "a b")])
    assert [label for _, label in rows(sentence_tier="text")] == ["ONE", "TWO"]


def test_sentence_tiers_that_disagree_are_refused_and_those_that_agree_are_one(tmp_path):
    tiers = [("gloss", "", "", "ONE TWO"), ("text", "", "", "a b"), ("textual", "", "", "c d")]
    rows = document(tmp_path, tiers)
    assert [label for _, label in rows(sentence_tier="text*")] == ["ONE", "TWO"]
    span = '"textual0" ANNOTATION_REF="0" TIME_SLOT_REF1="t0" TIME_SLOT_REF2="t{}"'
    file = tmp_path / "d.eaf"
    file.write_text(file.read_text().replace(span.format(1), span.format(2)))
    with pytest.raises(
        InputError, match="'text' and 'textual' divide the signing differently at 0"
    ):
        rows(sentence_tier="text*")


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_splits_and_corpora_are_not_taken_for_glosses(tmp_path):
    touch(tmp_path / "a" / "signs", "train/HELLO/1.mp4", "test/HELLO/2.mp4", "docs/notes.txt")
    splits = given_splits(tmp_path / "a" / "signs", None)
    assert [row.glosses for rows in splits.values() for row in rows] == [("HELLO",)] * 2
    touch(tmp_path / "b", "signs/HELLO/1.mp4", "signs/BYE/1.mp4")
    touch(tmp_path / "c", "HELLO/1.mp4", "old/BYE/1.mp4")
    for root, cause in (("a", "like a split"), ("b", "all clips would get"), ("c", "lie deeper")):
        with pytest.raises(InputError, match=cause):
            sign_rows(tmp_path / root, None, least_glosses=2)
    touch(tmp_path / "d", "TRAIN/1.mp4", "TEST/1.mp4", "BUS/1.mp4")
    assert given_splits(tmp_path / "d", None) is None and len(sign_rows(tmp_path / "d", None)) == 3


def test_splits_cover_every_gloss_that_they_can_and_say_what_they_share(tmp_path):
    counts = {f"G{n}": 5 for n in range(22)} | {"PAIR": 2, "ONLY": 1}
    rows = [
        Row(f"{g}{n}", Clip(tmp_path / f"{g}{n}"), (g,)) for g in counts for n in range(counts[g])
    ]
    splits, _ = split_rows(rows, 0, keep_glosses=True)
    assert [len({row.glosses for row in own}) for own in splits.values()] == [24, 23, 22]
    assert remarks(splits)[:2] == [
        "Signers are unknown, so dev may share them with train.",
        "dev lacks 1 of 24 glosses, such as ONLY.",
    ]
