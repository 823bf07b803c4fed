import json
import ntpath
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pympi
import pytest
from conftest import ROOT, STORED, mltsf, mltsf_without_tensorflow, run

from keras_mltsf import InputError, Recognizer
from keras_mltsf.data import Clip, read_manifest
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.data.writing import write_video
from keras_mltsf.decoding.emissions import Gloss
from keras_mltsf.runtime import captions, live

BUILD, VIDEO = STORED / "int8", STORED / "clip.mp4"
EXPECTED = json.loads((STORED / "expected.json").read_text())
FRAMES = [frame.load() for frame in resampled_frames(Clip(VIDEO), 25)]
NASTY = '<b>&amp;-->{\\an8}"]]>手\x07'


def names(glosses):
    return [gloss.gloss for gloss in glosses]


@pytest.mark.parametrize(("model", "tolerance"), [("run", 1e-3), ("int8", 0.15)])
def test_models_and_builds_of_format_version_1_still_open(model, tolerance):
    recognizer = Recognizer(STORED / model)
    np.testing.assert_allclose(
        np.exp(recognizer.log_probs(VIDEO)[0]), EXPECTED["probabilities"], atol=tolerance
    )
    assert names(recognizer.transcribe(VIDEO)) == EXPECTED["glosses"]
    assert names(Recognizer(STORED / model, beam=4).transcribe(VIDEO)) == EXPECTED["glosses"]


def test_a_run_of_format_version_3_still_opens():
    folder = STORED.with_name("v3")
    expected = json.loads((folder / "expected.json").read_text())["probabilities"]
    found = np.exp(Recognizer(folder / "run").log_probs(VIDEO)[0])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_builds_scoring_and_help_load_neither_tensorflow_nor_keras(corpus):
    for args in (
        ["--help"],
        ["score", *[corpus / "dev.csv"] * 2],
        ["evaluate", BUILD, corpus / "dev.csv"],
    ):
        mltsf_without_tensorflow(*args)
    done = mltsf_without_tensorflow("transcribe", BUILD, VIDEO)
    assert done.stdout.split() == EXPECTED["glosses"] and not done.stderr
    assert (
        "full install"
        in mltsf_without_tensorflow("transcribe", STORED / "run", VIDEO, status=1).stderr
    )


def test_pushed_frames_give_the_files_glosses_at_any_camera_rate():
    recognizer = Recognizer(BUILD)
    expected = recognizer.transcribe(VIDEO)
    early = [gloss for frame in FRAMES for gloss in recognizer.push(frame)]
    assert early and early + recognizer.flush() == expected
    assert recognizer.flush() == []
    timed = [
        g for n in range(4 * len(FRAMES)) for g in recognizer.push(FRAMES[n // 4], 50 + n / 100)
    ]
    timed += recognizer.flush()
    assert names(timed) == names(expected)
    assert [g.start - 50 for g in timed] == pytest.approx([g.start for g in expected])


def test_wrong_frames_and_times_are_named():
    recognizer = Recognizer(BUILD)
    with pytest.raises(InputError, match="uint8 RGB"):
        recognizer.push(FRAMES[0] / 255)
    recognizer.push(FRAMES[0], 2.0)
    with pytest.raises(InputError, match="must not go back"):
        recognizer.push(FRAMES[0], 1.0)
    with pytest.raises(InputError, match="every frame"):
        recognizer.push(FRAMES[0])


def test_memory_does_not_grow_with_a_videos_length(tmp_path):
    recognizer, peaks = Recognizer(BUILD, beam=2), []
    for repeats in (3, 30):
        write_video(tmp_path / "long.mp4", FRAMES * repeats)
        tracemalloc.start()
        glosses = recognizer.transcribe(tmp_path / "long.mp4")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0] and len(glosses) > 25 * len(EXPECTED["glosses"])


def test_a_crop_and_a_span_keep_the_sources_clock(tmp_path):
    wide = [np.pad(frame, ((8, 0), (200, 24), (0, 0))) for frame in [FRAMES[0]] * 50 + FRAMES]
    write_video(tmp_path / "wide.mp4", wide)
    glosses = Recognizer(BUILD).transcribe(
        Clip(tmp_path / "wide.mp4", start=2, crop=(200, 8, 96, 96))
    )
    assert names(glosses) == EXPECTED["glosses"] and glosses[0].start >= 2
    span = Clip(tmp_path / "wide.mp4", start=2)
    assert Recognizer(BUILD).transcribe(span, crop=(200, 8, 96, 96)) == glosses
    assert mltsf(
        "transcribe", BUILD, tmp_path / "wide.mp4", "--crop", "200,8,96,96"
    ).stdout.split() == names(glosses)


def test_damaged_and_newer_builds_are_refused(tmp_path):
    build = shutil.copytree(BUILD, tmp_path / "int8")
    with pytest.raises(InputError, match="one of its builds"):
        Recognizer(tmp_path)
    (build / "sequence_step.tflite").write_bytes(b"junk")
    with pytest.raises(InputError, match="damaged"):
        Recognizer(build)
    (build / "build.json").write_text('{"format_version": 3}')
    with pytest.raises(InputError, match="upgrade"):
        Recognizer(build)


def test_a_bad_file_does_not_stop_a_batch_and_nothing_is_overwritten(tmp_path):
    for name in ("a/x.mp4", "b/x.mp4", "b/x.mov"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(VIDEO, tmp_path / "in" / name)
    (tmp_path / "in" / "a" / "bad.mp4").write_text("hello")
    done = mltsf("transcribe", BUILD, tmp_path / "in", "--format", "json", status=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == 3 and "bad.mp4: not a readable video" in done.stderr
    assert list(lines[0]["glosses"][0]) == ["gloss", "start", "end", "confidence"]
    args = ["transcribe", BUILD, tmp_path / "in", "--format", "eaf", "--out", tmp_path / "out"]
    mltsf(*args, status=1)
    written = sorted(
        str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").rglob("*.eaf")
    )
    assert written == ["a/x.eaf", "b/x.mov.eaf", "b/x.mp4.eaf"]
    assert "exists; pass --overwrite" in mltsf(*args, status=1).stderr


@pytest.mark.filterwarnings("ignore:.*unknown version")
def test_elan_files_read_back_with_text_intact(tmp_path):
    glosses = [Gloss(NASTY, 0.5, 1.25, 0.875), Gloss("B", 3601, 3602, 0.5)]
    (tmp_path / "x.eaf").write_text(
        captions.to_eaf({"gloss": glosses}, tmp_path / "v&.mp4", tmp_path)
    )
    eaf = pympi.Eaf(tmp_path / "x.eaf")
    assert eaf.get_annotation_data_for_tier("gloss") == [
        (500, 1250, NASTY[:-1] + "\ufffd"),
        (3601000, 3602000, "B"),
    ]
    assert [note[2] for note in eaf.get_annotation_data_for_tier("gloss confidence")] == [
        "0.88",
        "0.50",
    ]
    assert eaf.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "./v&.mp4"


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
@pytest.mark.parametrize(
    ("format", "shown"), [("srt", "＜b＞&amp;--＞｛＼an8｝"), ("vtt", "<b>&amp;-->")]
)
def test_ffmpeg_reads_subtitles_without_finding_markup(tmp_path, format, shown):
    glosses = [Gloss(NASTY, 0.5, 1.25, 0.9), Gloss("B", 3601, 3602, 0.5)]
    (tmp_path / f"x.{format}").write_text(getattr(captions, f"to_{format}")(glosses))
    events = run("ffmpeg", "-i", tmp_path / f"x.{format}", "-f", "ass", "-").stdout.split(
        "Dialogue: "
    )[1:]
    assert [event.split(",")[1:3] for event in events] == [
        ["0:00:00.50", "0:00:01.25"],
        ["1:00:01.00", "1:00:02.00"],
    ]
    assert shown in events[0] and "{\\b1}" not in events[0]


def test_align_times_every_gloss_and_names_the_rows_it_cannot(corpus, tmp_path):
    rows = read_manifest(corpus / "dev.csv")
    lines = [
        json.loads(line) for line in mltsf("align", BUILD, corpus / "dev.csv").stdout.splitlines()
    ]
    assert [tuple(g["gloss"] for g in line["glosses"]) for line in lines] == [
        row.glosses for row in rows
    ]
    (tmp_path / "m.csv").write_text(
        f"id,path,glosses\na,{VIDEO},WHO\nb,{VIDEO},{' '.join(EXPECTED['glosses'])}"
    )
    done = mltsf("align", BUILD, tmp_path / "m.csv", "--format", "eaf", status=1)
    assert "row 2: the gloss 'WHO'" in done.stderr and done.stdout.count("<ALIGNABLE") == len(
        EXPECTED["glosses"]
    )


def test_evaluate_counts_unknown_glosses_and_writes_what_score_reads(tmp_path):
    manifest, found = tmp_path / "m.csv", tmp_path / "h.csv"
    manifest.write_text(f"id,path,glosses\n=a,{VIDEO},{' '.join(EXPECTED['glosses'])} WHO")
    done = mltsf("evaluate", BUILD, manifest, "--json", "--hypotheses", found)
    result, scored = (
        json.loads(done.stdout),
        json.loads(mltsf("score", manifest, found, "--json").stdout),
    )
    assert (
        result["deletions"] == 1 and result["wer"] == scored["wer"] > 0 and "row 2" in done.stderr
    )
    assert (
        "this command's input"
        in mltsf("evaluate", BUILD, manifest, "--hypotheses", manifest, status=1).stderr
    )


@pytest.mark.parametrize(("model", "pictures"), [("run", 6), ("int8", 4)])
def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path, model, pictures):
    (tmp_path / "m.csv").write_text(
        f"id,path,glosses,signer\n<script>,{VIDEO},<script>$\\x$,<script>"
    )
    mltsf("evaluate", STORED / model, tmp_path / "m.csv", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and page.count("&lt;script&gt;") >= 4
    assert page.count(" src=") == page.count(' src="data:image/') == pictures


def test_live_skips_frames_rather_than_fall_behind(monkeypatch):
    recognizer, encoded = Recognizer(BUILD), []
    encode = recognizer.network.encode

    def slow(*frames):
        encoded.append(time.sleep(0.08))
        return encode(*frames)

    monkeypatch.setattr(recognizer.network, "encode", slow)
    *_, status = live.follow(
        recognizer, live.paced_frames(Clip(VIDEO), recognizer.card.preprocessing), threading.Event()
    )
    assert status.frames == len(FRAMES) and status.skipped > len(FRAMES) / 4
    assert len(encoded) <= status.frames - status.skipped + recognizer.card.stride + 1


def test_live_flushes_on_ctrl_c(tmp_path):
    write_video(tmp_path / "long.mp4", FRAMES * 40)
    args = [sys.executable, "-m", "keras_mltsf", "live", BUILD, "--source", tmp_path / "long.mp4"]
    process = subprocess.Popen(args, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert process.stdout.readline().split()[-1] == EXPECTED["glosses"][0]
    process.send_signal(signal.SIGINT)
    rest, status = process.communicate(timeout=60)
    assert process.returncode == 0 and rest and "frames/s, delay" in status
    assert "camera 99" in mltsf("live", BUILD, "--source", "99", status=1).stderr


def test_the_phone_script_against_a_stand_in_adb(tmp_path):
    adb = tmp_path / "adb"
    adb.write_text(
        '#!/bin/sh\necho "$@" >> "$0.log"\ncase "$*" in *use_gpu*) echo no delegate; exit 1;;\n'
        "*--graph*encoder*) echo 'Init: 9, Inference (avg): 8000';;\n"
        "*--graph*) echo 'Inference (avg): 8e+03';; esac\n"
    )
    adb.chmod(0o755)
    done = run(
        sys.executable,
        ROOT / "export" / "android_benchmark.py",
        BUILD,
        "--binary",
        adb,
        "--adb",
        adb,
        "--threads",
        2,
    )
    table = [line.split() for line in done.stdout.splitlines()[1:3]]
    assert table == [["CPU", "x2", "8.00", "8.00", "10.00", "0.250"], ["GPU", "failed", "failed"]]
    log = (tmp_path / "adb.log").read_text()
    assert log.count("push ") == 3 and "--signature_to_run_for=serving_default" in log


def test_the_phone_script_reads_milliseconds_and_never_calls_the_cpu_a_gpu(tmp_path):
    adb = tmp_path / "adb"
    adb.write_text(
        '#!/bin/sh\ncase "$*" in *use_gpu*) echo the model graph will not be executed by the '
        "delegate.;; esac\necho 'INFO: Inference (avg):      2.00 ms (50 runs)'\n"
    )
    adb.chmod(0o755)
    script = ROOT / "export" / "android_benchmark.py"
    done = run(sys.executable, script, BUILD, "--binary", adb, "--adb", adb, "--threads", 1)
    table = [line.split()[:4] for line in done.stdout.splitlines()[1:3]]
    assert table == [["CPU", "x1", "2.00", "2.00"], ["GPU", "failed", "failed"]]


@pytest.mark.parametrize("model", ["run", "int8"])
def test_threads_may_share_a_recognizer(corpus, model):
    recognizer, clips = Recognizer(STORED / model), sorted(corpus.glob("clips/*"))[:12]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(recognizer.transcribe, clips))
    assert together == list(map(recognizer.transcribe, clips))


def test_the_camera_opens_on_the_callers_thread_and_is_released_before_live_ends(monkeypatch):
    events = []

    class Camera:
        def __init__(self, _):
            events.append(threading.current_thread())

        def read(self):
            time.sleep(0.04)
            return True, FRAMES[0]

        def release(self):
            events.append("released")

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    stop = threading.Event()
    for _ in live.follow(Recognizer(BUILD), live.camera_frames(0), stop):
        stop.set()
    assert events == [threading.current_thread(), "released"]


def test_an_elan_file_on_another_drive_than_its_video_has_no_relative_link(tmp_path, monkeypatch):
    monkeypatch.setattr(captions.os.path, "relpath", lambda *_: ntpath.relpath("C:/v", "D:/"))
    text = captions.to_eaf({"gloss": []}, tmp_path / "v.mp4", tmp_path)
    assert "RELATIVE_MEDIA_URL" not in text and (tmp_path / "v.mp4").as_uri() in text
