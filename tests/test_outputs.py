"""The one rule for writing, over every command that writes."""

import functools
import os
import shutil

import pytest
import typer.main
from conftest import SMALL_OPTIONS, STORED, use_fetched
from drawn_signer import SIGNS, write_clips
from sounds import babble, write_wav

import keras_mltsf
from keras_mltsf import InputError
from keras_mltsf.cli import app, learn
from keras_mltsf.outputs import RECORD, files_below

BUILD, CLIP = STORED / "int8", STORED / "clip.mp4"
COMMAND = typer.main.get_command(app)
QUICK = [*SMALL_OPTIONS, "--epochs", "1"]

# Each command's arguments, and one of the files that it writes.
WRITERS = {
    "demo": ("demo --out out", "out/data/train.csv"),
    "teach": ("teach signs.csv --out out --overwrite", "out/vectors/expected.json"),
    "track": ("track signs0.npy --out out --overlay --overwrite", "out/signs0.overlay.mp4"),
    "prepare": ("prepare folders flat --out out --overwrite", "out/dev.csv"),
    "check": ("check m.csv --preset tiny --preview out/p.png", "out/p.png"),
    "train": (
        f"train m.csv --out out --overwrite {' '.join(QUICK).replace(', ', ',')}",
        "out/history.csv",
    ),
    "evaluate": ("evaluate build m.csv --hypotheses out/h.csv", "out/h.csv"),
    "evaluate --report": ("evaluate build m.csv --report out/r.html", "out/r.html"),
    "export": (
        "export run --dev m.csv --quantize float32 --out out",
        "out/float32/build.schema.json",
    ),
    "web": ("web build --out out --overwrite", "out/page/main.js"),
    "transcribe": ("transcribe build clip.mp4 --out out --overwrite", "out/clip.txt"),
    "align": ("align build m.csv --out out --overwrite", "out/clip.json"),
    "lid train": (
        "lid train lid.csv --system ivector --out out --overwrite",
        "out/classifier.tflite",
    ),
    "lid pretrained": ("lid pretrained --out out --overwrite", "out/whisper.tflite"),
    "lid rhythm": ("lid rhythm 0.wav --textgrid out/t.TextGrid --overwrite", "out/t.TextGrid"),
    "lid detector": (
        "lid detector lid.csv --vowels a --out out/d.safetensors --overwrite",
        "out/d.safetensors",
    ),
}


def call(line):
    assert not COMMAND.main(line.split(), standalone_mode=False)


def contents(folder):
    return {path: path.read_bytes() for path in files_below(folder) if path.name != RECORD}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(BUILD, "build")
    shutil.copytree(STORED / "run", "run")
    shutil.copy(CLIP, ".")
    (tmp_path / "m.csv").write_text("id,path,glosses\na,clip.mp4,FIST-CIRCLE OPEN-RISE\n")
    write_clips(tmp_path / "signs.csv", SIGNS[:2])
    (tmp_path / "flat").mkdir()
    for name in ("A", "B"):
        shutil.copy("signs0.npy", f"flat/{name}.npy")
    monkeypatch.setattr(learn, "DEMO_CLIPS", {"train": 2, "dev": 1, "test": 1})
    monkeypatch.setattr(learn, "DEMO_EPOCHS", 1)
    quick = functools.partial(keras_mltsf.load_settings, min_epoch_steps=1)
    monkeypatch.setattr(keras_mltsf, "load_settings", quick, raising=False)
    rows = ["path,language,labels"]
    for number, language in enumerate(["slow", "quick"] * 3):
        samples, phones = babble(language, number)
        write_wav(tmp_path / f"{number}.wav", samples)
        (tmp_path / f"{number}.lab").write_text(
            "".join(f"{a:.4f} {b:.4f} {p}\n" for a, b, p in phones)
        )
        rows.append(f"{number}.wav,{language},{number}.lab")
    (tmp_path / "lid.csv").write_text("\n".join(rows))
    return tmp_path


def test_every_command_that_writes_is_listed():
    commands = COMMAND.commands | {
        f"lid {k}": v for k, v in COMMAND.commands["lid"].commands.items()
    }
    places = {"out", "hypotheses", "report", "preview", "textgrid"}
    writing = {name for name, own in commands.items() if places & {p.name for p in own.params}}
    assert writing - {"score"} == {name.split(" --")[0] for name in WRITERS}


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_its_own_result_and_nothing_else(name, project, offline, monkeypatch):
    if name == "web":
        use_fetched(offline, monkeypatch, "packages")
    if name == "lid pretrained":
        use_fetched(offline, monkeypatch, "whisper")
    line, target = WRITERS[name][0], project / WRITERS[name][1]
    call(line)
    if name != "demo":  # which takes long, and refuses a folder with anything else in it
        notes = target.with_name("notes.txt")
        notes.write_text("mine")
        call(line)
        assert notes.read_text() == "mine"

    target.write_bytes(target.read_bytes() + b"\n")  # now it is the user's work
    before = contents(project / "out")
    with pytest.raises(InputError, match=f"{target.name} exists, and mltsf did not write it"):
        call(line)
    assert contents(project / "out") == before


def test_a_file_that_only_looks_like_ours_a_link_and_a_pipe_are_left(project):
    (project / "references.csv").write_text("id,glosses\na,MINE\n")
    call("evaluate build m.csv --hypotheses h.csv")
    (project / "h.csv").rename("real.csv")
    (project / "h.csv").symlink_to("real.csv")
    os.mkfifo("pipe.csv")
    call("prepare folders flat --out .")
    for name in ("references.csv", "h.csv", "pipe.csv", "train.csv"):
        with pytest.raises(InputError, match="did not write it as hypotheses"):
            call(f"evaluate build m.csv --hypotheses {name}")
    assert (project / "h.csv").is_symlink() and (project / "pipe.csv").is_fifo()


def test_no_command_writes_over_or_into_its_input(project):
    call("track signs0.npy --out out")
    (project / "frames").mkdir()
    call("check m.csv --preset tiny --preview frames/0001.png")
    (project / "f.csv").write_text("id,path,glosses\na,frames,A\n")
    for line in (
        "track out/signs0.npy --out out --overwrite",
        "check f.csv --preset tiny --preview frames/0001.png",
        "check f.csv --preset tiny --preview frames/0002.png",
        "evaluate build m.csv --report m.csv",
    ):
        with pytest.raises(InputError, match="this command's input"):
            call(line)


def test_an_export_without_a_record_is_replaced_by_its_description(project):
    """As the first release wrote them."""
    call("export run --dev m.csv --quantize float32,dynamic --out out")
    (project / "out" / RECORD).unlink()
    for name in ("dynamic/notes.txt", "saved_model/notes.txt"):
        (project / "out" / name).write_text("mine")
    # An untrained model's frames are all alike, and kernels rank such near-ties differently.
    call(WRITERS["train"][0].replace("--out out", "--out other --set selector=centre"))
    call("export other --quantize float32 --out out --overwrite")
    assert [path.name for path in files_below(project / "out" / "dynamic")] == ["notes.txt"]
    assert (project / "out" / "saved_model" / "notes.txt").exists()
