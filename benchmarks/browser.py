"""The browser app in headless Chromium: its glosses beside Python's, and its speed on a camera.

python benchmarks/browser.py test.csv --build build
python benchmarks/browser.py test.csv --teach one-example.csv
"""

import argparse
import contextlib
import os
import re
import signal
import statistics
import tempfile
import threading
import time
from pathlib import Path

from page_driver import expect, film, launch, ready, serving, teach_from, transcribe
from playwright.sync_api import sync_playwright

import keras_mltsf
from keras_mltsf.data import read_manifest
from keras_mltsf.decoding.scoring import wer
from keras_mltsf.runtime.evaluation import hypotheses, score_rows
from keras_mltsf.web import site_files

FILMED_CLIPS = 8
READINGS = 10


def compare(page, build, rows):
    start = time.perf_counter()
    found = [transcribe(page, row.clip.path) for row in rows]
    seconds = time.perf_counter() - start
    wanted = hypotheses(keras_mltsf.Recognizer(build), rows)
    same = sum(list(own) == other for own, other in zip(wanted, found, strict=True))
    ours, python = (wer(score_rows(rows, own, "plain")) for own in (found, wanted))
    print(f"Files: {same} of {len(rows)} as in Python, in {seconds:.0f} s.", end=" ")
    print(f"WER {ours:.1f} on the page, {python:.1f} in Python.")


@contextlib.contextmanager
def throttled(browser, times):
    """Pauses the page's processes in turns. Chromium's own throttling leaves workers alone."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    pids = [process["id"] for process in processes if process["type"] == "renderer"]
    done = threading.Event()

    def alternate():
        while times > 1 and not done.is_set():
            for order, share in ((signal.SIGSTOP, times - 1), (signal.SIGCONT, 1)):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, order)
                time.sleep(0.003 * share)

    thread = threading.Thread(target=alternate)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def time_camera(browser, url, times):
    """A first visit, whose camera starts as soon as it can."""
    page = browser.new_context().new_page()
    with throttled(browser, times):
        start = time.perf_counter()
        page.goto(url)
        page.evaluate("""async () => {
            const { Meter } = await import("./page/meter.js");
            const { count } = Meter.prototype;
            Meter.prototype.count = function (ms) { window.seen = true; count.call(this, ms); };
        }""")
        page.click("#camera", timeout=120_000)
        page.wait_for_function("() => window.seen")
        first = time.perf_counter() - start
        expect(page.locator("#offline")).to_have_text("Yes")
        expect(page.locator("#delay")).to_contain_text("ms")
        readings = []
        for _ in range(READINGS):
            time.sleep(2.1)
            texts = page.inner_text("#rate"), page.inner_text("#delay")
            readings.append([float(re.match(r"[\d.]+", text)[0]) for text in texts])
    rates, delays = zip(*readings, strict=True)
    print(
        f"Camera, {times} times slower: {statistics.mean(rates):.1f} frames/s (least "
        f"{min(rates):.1f}), {statistics.mean(delays):.0f} ms a frame, first after {first:.1f} s."
    )
    page.context.close()


class Counting(dict):
    """A site's files that know which of them were asked for."""

    def __init__(self, files):
        super().__init__(files)
        self.asked = set()

    def get(self, name):
        self.asked.add(name)
        return super().get(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("test", help="a manifest of videos")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--build")
    source.add_argument("--teach", help="a manifest of videos, to teach through the page")
    parser.add_argument("--skip", choices=["files", "camera"])
    parser.add_argument("--bare", action="store_true", help="serve as a static host does")
    args = parser.parse_args()
    rows, files = read_manifest(args.test), Counting(site_files(args.build))
    with (
        sync_playwright() as playwright,
        serving(files, args.bare) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        camera = film(
            [row.clip.path for row in rows[:: len(rows) // FILMED_CLIPS + 1]],
            Path(scratch, "c.y4m"),
        )
        browser = launch(playwright, "--disable-gpu", camera=camera)
        if args.skip != "files":
            page, build = browser.new_page(), args.build or Path(scratch, "build")
            page.goto(server.url)
            ready(page)
            if args.teach:
                keras_mltsf.teach(args.teach, build)
                for row in read_manifest(args.teach):
                    teach_from(page, row.glosses[0], row.clip.path)
            compare(page, build, rows)
            page.context.close()
        if args.skip != "camera":
            for times in (1, 4):
                time_camera(browser, server.url, times)
            size = sum(len(content) for name, content in files.items() if name in files.asked)
            print(f"A first visit downloads {size / 1e6:.1f} MB, with no compression by the host.")


if __name__ == "__main__":
    main()
