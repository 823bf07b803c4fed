"""The page in headless Chromium, with a fake camera."""

import json
import os
import subprocess
from pathlib import Path

import cv2
import pytest
from conftest import ROOT, SMALL_OPTIONS, STORED, mltsf, mltsf_without_tensorflow
from drawn_signer import filmed
from page_driver import CHROMIUM, expect, film, launch, ready, serving, teach_from, transcribe
from playwright.sync_api import sync_playwright

from keras_mltsf import Recognizer
from keras_mltsf.data import read_manifest
from keras_mltsf.data.writing import write_video
from keras_mltsf.web import site_files

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
PATH = "some/sub path/"
CLIP = STORED / "clip.mp4"
CLIP_GLOSSES = json.loads((STORED / "expected.json").read_text())["glosses"]
MARKUP = "=<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and AXE.exists()), reason="needs Chromium, and make fetch"
)


@pytest.fixture(scope="module")
def playwright(web_files):
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for move in ("rise", "sweep"):
        write_video(folder / f"{move}.mp4", filmed(move), 15)
    write_video(folder / "wait.mp4", filmed("rise")[:1] * 55, 15)  # longer than the countdown
    write_video(folder / "slow.mp4", filmed("rise")[10:36], 6)  # so that a busy machine sees it
    film([folder / "wait.mp4", folder / "slow.mp4"], folder / "rise.y4m")
    film([CLIP], folder / "drawn.y4m", "96:96")
    return folder


@pytest.fixture(scope="module")
def sites(web_files):
    return {"blank": site_files(), "pixels": site_files(STORED / "int8")}


@pytest.fixture
def files():
    """What the server has, which a test may change."""
    return {}


@pytest.fixture
def visit(playwright, sites, files):
    """Opens a site under a sub-path, and afterwards checks where its requests went."""
    browsers, requests, errors = [], [], []

    def visiting(site, *args, camera=None, script="", changes=None):
        files.update(
            {
                PATH.replace(" ", "%20") + name: own
                for name, own in (sites[site] | (changes or {})).items()
            }
        )
        browsers.append(launch(playwright, *args, camera=camera))
        context = browsers[-1].new_context(viewport={"width": 360, "height": 740})
        context.add_init_script(
            script + ";addEventListener('securitypolicyviolation', e => alert(e.blockedURI))"
        )
        context.on("request", lambda request: requests.append(request.url))
        context.on("dialog", lambda dialog: errors.append(dialog.message))
        context.on("weberror", lambda event: errors.append(event.error))
        page = context.new_page()
        page.goto(server.url + PATH)
        return page

    with serving(files, bare=True) as server:
        yield visiting
        for browser in browsers:
            browser.close()
    assert not errors and requests
    assert not [url for url in requests if not url.removeprefix("blob:").startswith(server.url)]


def assert_accessible(page):
    page.evaluate(AXE.read_text() + ";0")
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = page.evaluate("axe.run()")["violations"]
        assert not [(own["id"], own["nodes"][0]["html"]) for own in found]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def signs(page):
    return page.locator("#signs bdi")


def downloaded(page, button, folder):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(folder / download.value.suggested_filename)
    return folder / download.value.suggested_filename


def test_a_pixel_build_recognises_the_camera_and_files_offline(visit, clips, files, tmp_path):
    page = ready(visit("pixels", camera=clips / "drawn.y4m"))
    expect(page.locator("#offline")).to_have_text("Yes")
    session = page.context.new_cdp_session(page)
    faults = session.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {fault["errorId"] for fault in faults} <= {"in-incognito"}
    files.clear()
    page.context.set_offline(True)
    page.reload()
    assert transcribe(ready(page), CLIP) == CLIP_GLOSSES
    expect(page.locator("#engine")).to_have_text("WebAssembly, 1 thread")
    assert downloaded(page, "#save", tmp_path).read_text().split() == CLIP_GLOSSES
    page.context.grant_permissions(["clipboard-read", "clipboard-write", "camera"])
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()").split() == CLIP_GLOSSES
    page.click("#camera")
    expect(page.locator("#delay")).to_contain_text("ms")
    expect(page.locator("#captions")).to_contain_text("OPEN-SWEEP")
    assert page.is_visible("#unteachable") and page.is_hidden("#teach")
    assert_accessible(page)
    page.evaluate("void (window.track = video.srcObject.getTracks()[0])")
    page.click("#camera")
    page.wait_for_function("() => track.readyState === 'ended'")


def test_files_as_phones_save_them_give_the_same_glosses_and_bad_ones_a_cause(visit, tmp_path):
    def saved(name, *options, source=("-i", CLIP)):
        subprocess.run(["ffmpeg", "-v", "error", *source, *options, tmp_path / name], check=True)
        return tmp_path / name

    page = ready(visit("pixels"))
    sideways = saved("sideways.mp4", "-vf", "transpose=1", "-crf", "10")
    for clip in (
        saved("turned.mov", "-c", "copy", "-metadata:s:v", "rotate=90", source=("-i", sideways)),
        saved("late.webm", "-r", "50", "-crf", "10", "-output_ts_offset", "3"),
        saved("wide.mp4", "-vf", "scale=192:96", "-crf", "10"),
    ):
        assert transcribe(page, clip) == CLIP_GLOSSES, clip.name
    whole = saved("whole.mp4", "-c", "copy", "-movflags", "faststart").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    for clip, cause in (
        (Path(__file__), "is no MP4"),
        (tmp_path / "cut.mp4", "is cut off"),
        (saved("tall.mp4", "-vf", "pad=96:300"), "differ too much in shape"),
    ):
        transcribe(page, clip)
        expect(page.locator("#message")).to_contain_text(cause, timeout=5000)


def test_a_sign_is_taught_by_keyboard_survives_a_reload_and_goes_to_python(visit, clips, tmp_path):
    page = ready(visit("blank", camera=clips / "rise.y4m"))
    assert_accessible(page)
    page.focus("#name")
    page.keyboard.type("שלום עולם\n")
    expect(page.locator("#cue")).to_have_text("3")
    expect(page.locator("#keep")).to_be_focused()
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.locator("#captions")).to_contain_text("שלום_עולם")
    expect(page.locator("#hint")).to_have_text("No raised hand in view.")
    teach_from(page, MARKUP, clips / "sweep.mp4")
    names = ["שלום_עולם", MARKUP.replace(" ", "_")]
    page.reload()
    expect(signs(ready(page))).to_have_text(names)
    assert transcribe(page, clips / "sweep.mp4") == names[1:]
    page.click("#camera")
    expect(page.locator("#captions")).to_contain_text(names[0])
    assert_accessible(page)

    archive = downloaded(page, "#download", tmp_path)
    page.close()
    mltsf_without_tensorflow("teach", archive, "--out", tmp_path / "build")
    # What the camera caught depends on the machine's load, so that take is its own clip.
    takes = read_manifest(archive)[0].clip, clips / "sweep.mp4"
    for name, take in zip(names, takes, strict=True):
        found = Recognizer(tmp_path / "build").transcribe(take)
        assert [gloss.gloss for gloss in found] == [name]
    options = [*SMALL_OPTIONS[2:], "--epochs", 1, "--out", tmp_path / "run"]
    assert "landmarks" in mltsf("train", archive, *options).stderr


def test_signs_are_renamed_deleted_and_brought_back_and_full_storage_loses_none(
    visit, clips, tmp_path
):
    page = ready(visit("blank"))
    teach_from(page, "", clips / "rise.mp4")
    page.click(".rename")
    assert_accessible(page)
    page.keyboard.type("UP\n")
    expect(signs(page)).to_have_text(["UP"])
    assert transcribe(page, clips / "rise.mp4") == ["UP"]
    page.click(".delete")
    expect(signs(page)).to_have_count(0)
    assert transcribe(page, clips / "rise.mp4") == []
    for name in ("UP", "rise"):
        page.click("#undo")
        expect(signs(page)).to_have_text([name])

    page.evaluate("""() => { window.put = IDBObjectStore.prototype.put;
        IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError") };
    }""")
    teach_from(page, "SIDE", clips / "sweep.mp4")
    expect(page.locator("#unsaved")).to_contain_text("storage is full")
    assert_accessible(page)
    page.click("#dismiss")
    archive = downloaded(page, "#download", tmp_path)
    page.reload()
    expect(signs(ready(page))).to_have_text(["rise"])
    page.set_input_files("#archive-file", CLIP)
    expect(page.locator("#message")).to_contain_text("Nothing was loaded")
    page.set_input_files("#archive-file", archive)
    expect(page.locator("#message")).to_have_text("Loaded 1 example, and had 1 already.")
    page.set_input_files("#example-file", clips / "wait.mp4")
    expect(page.locator("#message")).to_contain_text("No hand was")
    page.reload()
    expect(signs(ready(page))).to_have_text(["rise", "SIDE"])


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_from_the_second_visit_on_it_has_threads_offline_too(visit, files):
    page = ready(visit("pixels"))
    expect(page.locator("#offline")).to_have_text("Yes")
    for _ in ("online", "offline"):
        page.reload()
        expect(ready(page).locator("#engine")).to_contain_text("threads", timeout=1000)
        assert transcribe(page, CLIP) == CLIP_GLOSSES
        files.clear()


def test_a_new_build_at_the_same_address_replaces_the_kept_one(visit, sites, files):
    page = ready(visit("pixels"))
    expect(page.locator("#offline")).to_have_text("Yes")
    prefix = PATH.replace(" ", "%20")
    files.update({prefix + name: content for name, content in sites["blank"].items()})
    page.reload()
    expect(page.locator("#teach")).to_be_visible()
    expect(page.locator("#offline")).to_have_text("Yes")
    assert len(page.evaluate("caches.keys()")) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream=deny"],
            "was refused",
        ),
        (
            ["--use-fake-device-for-media-stream=device-count=0", "--use-fake-ui-for-media-stream"],
            "No camera",
        ),
    ],
)
def test_a_refused_or_missing_camera_is_named(visit, options, cause):
    page = ready(visit("pixels", *options))
    page.click("#camera")
    expect(page.locator("#message")).to_contain_text(cause, timeout=10_000)
    expect(page.locator("#camera")).to_have_text("Start camera")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"script": "delete window.OffscreenCanvas"}, "browser is too old"),
        (
            {"changes": {"build/frame_encoder.tflite": b"cut"}},
            "frame_encoder.tflite is missing, damaged",
        ),
        ({"changes": {"build/build.json": b'{"format_version": 3}'}}, "newer than this page"),
        ({"changes": {"build/build.json": b"{"}}, "build.json is damaged"),
        ({"changes": {"runtime/stream.js": None}}, "could not run"),
    ],
)
def test_an_old_browser_and_a_damaged_or_newer_build_are_named(visit, fault, cause):
    page = visit("pixels", **fault)
    expect(page.locator("#idle")).to_contain_text(cause, timeout=10_000)
    assert page.is_disabled("#camera")


def test_the_runtime_alone_finds_the_same_hand_on_webgpu(visit):
    changes = {
        "index.html": b"<title>An app</title>",
        "hand.png": cv2.imencode(".png", filmed("rise")[20][..., ::-1])[1].tobytes(),
    }
    page = visit(
        "blank", "--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", changes=changes
    )
    script = """async (accelerator) => {
        const { WorkerRecognizer } = await import("./runtime/index.js");
        const recognizer = await WorkerRecognizer.load("build", { accelerator });
        let hand;
        recognizer.onSight = ({ landmarks }) => { hand = [...landmarks.slice(3 * 54)]; };
        await recognizer.push(await createImageBitmap(await (await fetch("hand.png")).blob()));
        recognizer.close();
        return [recognizer.about.accelerators, hand];
    }"""
    (usual, wanted), (forced, found) = (page.evaluate(script, own) for own in ("auto", "webgpu"))
    assert usual == ["wasm"] and "webgpu" in forced  # this GPU is emulated, and slower
    assert found == pytest.approx(wanted, abs=0.01)
