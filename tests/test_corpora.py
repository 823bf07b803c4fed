import shutil

import cv2
import numpy as np
import pympi
import pytest
from conftest import mltsf, shared

from keras_mltsf import InputError, load_settings
from keras_mltsf.data import read_manifest
from keras_mltsf.data.corpora.elan import Choices, elan_rows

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
    assert len(notes) == 1 and "left out 6 to 6.6 s" in notes[0]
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
