"""The browser app in headless Chromium, as its benchmark and its tests drive it."""

import contextlib
import os
import shutil
import subprocess
import threading

from playwright.sync_api import expect

from keras_mltsf.web import SiteServer

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def serving(files, bare=False):
    """As `mltsf web --serve` does, or bare like a static host, without the headers for threads."""
    with SiteServer(files, 0) as server:
        if bare:
            server.further_headers = {}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def launch(playwright, *args, camera=None):
    """With a camera that plays a .y4m file over and over."""
    if camera:
        args += ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream")
        args += (f"--use-file-for-fake-video-capture={camera}",)
    return playwright.chromium.launch(executable_path=CHROMIUM, args=list(args))


def film(clips, target, size="640:480"):
    """Some videos end to end, as a camera's file."""
    sources = [part for clip in clips for part in ("-i", clip)]
    fit = f"scale={size}:force_original_aspect_ratio=increase,crop={size},setsar=1,fps=30"
    graph = "".join(f"[{n}]{fit}[v{n}];" for n in range(len(clips)))
    graph += "".join(f"[v{n}]" for n in range(len(clips))) + f"concat={len(clips)}"
    command = ["ffmpeg", "-v", "error", "-y", *sources, "-filter_complex", graph]
    subprocess.run([*command, "-pix_fmt", "yuv420p", target], check=True)
    return target


def ready(page):
    expect(page.locator("#camera")).to_be_enabled()
    return page


def transcribe(page, clip):
    if page.is_enabled("#clear"):
        page.click("#clear")
    page.set_input_files("#video-file", clip)
    page.wait_for_function("() => document.querySelector('#progress').hidden")
    return page.input_value("#transcript").split()


def teach_from(page, gloss, clip):
    page.fill("#name", gloss)
    page.set_input_files("#example-file", clip)
    page.click("#keep", timeout=60_000)
    expect(page.locator("#record")).to_be_enabled()
