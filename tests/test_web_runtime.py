"""Writes what Python gives for some inputs, and has the tests in `web/` hold JavaScript to it."""

import json
import shutil

import cv2
import msgspec
import numpy as np
import pytest
from conftest import ROOT, SMALL, STORED, randomise, run
from drawn_signer import SIGNS, body, filmed, portrait, signing, write_clips
from test_tracking import IMAGE, StandIn, placed

import keras_mltsf
from keras_mltsf import Recognizer
from keras_mltsf.data import Clip, tracked
from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.frontends import Landmarks, Pixels
from keras_mltsf.data.manifest import as_gloss
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.language_model import estimate_arpa
from keras_mltsf.settings import Decoding
from keras_mltsf.tracking.graphs import Region
from keras_mltsf.tracking.layout import BODY, HANDS
from keras_mltsf.tracking.signer import whole
from keras_mltsf.tracking.tracker import Tracker
from keras_mltsf.web import write_site

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")


@pytest.fixture(scope="module")
def sites(web_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    write_site(None, folder / "blank")
    return folder


@pytest.fixture
def check(sites, tmp_path):
    """Runs a file of Node tests on some cases. Pictures go beside them as raw bytes."""

    def plain(value):
        if isinstance(value, np.generic):
            return value.item()
        if value.dtype != np.uint8:
            return value.tolist()
        path = tmp_path / f"{hash(value.tobytes())}.rgb"
        path.write_bytes(value.tobytes())
        return {"file": str(path), "width": value.shape[1], "height": value.shape[0]}

    def checking(name, cases):
        (tmp_path / "cases.json").write_bytes(msgspec.json.encode(cases, enc_hook=plain))
        env = {"SITES": str(sites), "CASES": str(tmp_path / "cases.json")}
        done = run("node", "--test", ROOT / "tests" / "web" / f"{name}.test.js", env=env)
        assert "# pass 0" not in done.stdout

    return checking


def trained_build(folder):
    """Of a landmark network with random weights, and templates."""
    from keras_mltsf.exporting.builds import write_builds
    from keras_mltsf.training import add_templates

    settings = keras_mltsf.load_settings("landmarks", **SMALL)
    signs = keras_mltsf.Dataset(write_clips(folder / "signs.csv", SIGNS), settings)
    model = randomise(keras_mltsf.MLTSFNet.from_preset(settings, signs.vocabulary))
    add_templates(model, signs)
    return next(write_builds(model, folder, ["float32"], None))


@pytest.mark.parametrize("kind", ["pixels", "taught", "trained"])
def test_builds_from_raw_frames_to_timed_glosses(kind, sites, check, taught, tmp_path):
    if kind == "pixels":
        build = STORED / "int8"
        clip = [frame.load() for frame in resampled_frames(Clip(STORED / "clip.mp4"), 25)]
    else:
        build = taught if kind == "taught" else trained_build(tmp_path)
        clip = signing([SIGNS[0], SIGNS[3], SIGNS[3], SIGNS[5]], seed=4)
    write_site(build, sites / kind)
    vectors = json.loads((build / "vectors" / "expected.json").read_text())
    for key, name in (("raw", "raw"), ("inputs", "input")) if kind == "pixels" else ():
        paths = [build / "vectors" / f"{name}_{n}.png" for n in range(10)]
        vectors[key] = [cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in paths]
    recognizer, streams = Recognizer(build), []
    period = 0.9 / recognizer.card.preprocessing.fps
    for options in (
        [{} for _ in clip],
        [{"time": 7 + period * n, "skip": n % 5 == 4} for n in range(len(clip))],
    ):
        pushes = [recognizer.push(f, **own) for f, own in zip(clip, options, strict=True)]
        streams.append({"options": options, "glosses": [*pushes, recognizer.flush()]})
        assert sum(map(len, streams[-1]["glosses"])) >= 3
    check("builds", {"site": kind, "vectors": vectors, "clip": list(clip), "streams": streams})


def test_searches(check):
    rng, glosses, cases = np.random.default_rng(0), tuple("ABCDE"), []
    arpa = estimate_arpa([rng.choice(glosses[:4], 4).tolist() for _ in range(12)])
    for decoding in (
        Decoding(),
        Decoding(merge_repeats=True),
        Decoding(entry_penalty=3.0),
        Decoding(beam=4, language_model=False, entry_penalty=1.0),
        Decoding(beam=8, lm_weight=0.7, gloss_bonus=0.5),
    ):
        for sharpness in (1, 4):
            card = ModelCard(glosses, Pixels(), 4, decoding, arpa)
            scores = rng.normal(0, sharpness, (80, 6)).repeat(rng.integers(1, 6, 80), 0)
            scores += rng.normal(0, 0.5, scores.shape) + sharpness * np.eye(6)[0]
            rows = (scores - np.logaddexp.reduce(scores, 1, keepdims=True)).astype(np.float32)
            search, timeline = card.search(), card.timeline()
            found = [timeline.push(search.push(row[None]), search.settled, 0) for row in rows]
            found.append(timeline.flush(search.flush(), len(rows) * 0.16, 0))
            cases.append(
                {"card": card, "constants": card.constants(), "rows": rows, "glosses": found}
            )
    check("searches", cases)


class Recording(StandIn):
    """Notes each question of the tracker's with its answer."""

    def __init__(self):
        super().__init__()
        self.log = []
        for name in ("people", "body", "palms", "recrop", "hand"):
            setattr(self, name, self._noting(name, getattr(self, name)))

    def _noting(self, name, method):
        def noting(image, region):
            self.log.append((name, region, method(image, region)))
            return self.log[-1][-1]

        return noting


def test_the_tracker(check):
    rest, up = body(), body((0.4, 0.5))
    crossing = [body((x, 0.55), (1 - x, 0.62)) for x in np.linspace(0.25, 0.75, 20)]
    alone = np.array(crossing)
    alone[:, BODY] = np.nan
    stories = [
        [[p] for p in [rest] * 3 + crossing + [rest] * 3],
        [[placed(a, 0.6), placed(b, 1.4)] for a, b in [(rest, rest)] * 4 + [(rest, up)] * 26],
        [[placed(up, 0.5)]] * 4 + [[]] * 5 + [[placed(up, 1.6, 0.65), placed(up, 1)]] * 6,
        [[p] for p in alone],
    ]
    replays = []
    for story in stories:
        graphs = Recording()
        tracker = Tracker(graphs)
        rows = [tracker(IMAGE) for graphs.scene in story]
        replays.append({"image": IMAGE, "log": graphs.log, "rows": rows})
    graphs, picture = tracked.graphs(None), filmed("rise")[20]
    (person,), (palm,) = (
        graphs.people(picture, whole(picture)),
        graphs.palms(picture, whole(picture)),
    )
    regions = dict.fromkeys(("people", "palms"), whole(picture))
    regions |= {"body": person.region, "recrop": palm._replace(side=400), "hand": palm}
    log = [(name, own, getattr(graphs, name)(picture, own)) for name, own in regions.items()]
    real = {"picture": picture, "log": log}
    region = Region(np.array([90.3, 480.6]), 310.0, 0.7)
    crop = {"picture": portrait(), "region": region, "crop": region.cut(portrait(), 64)}
    check("tracker", {"replays": replays, "real": real, "crop": crop})


def test_front_ends_and_teaching(check, taught):
    rng, pixels = np.random.default_rng(0), []
    tall = cv2.copyMakeBorder(portrait(), 500, 100, 0, 0, cv2.BORDER_CONSTANT)
    noise = [
        rng.integers(0, 256, (*shape, 3), np.uint8) for shape in ((90, 171), (77, 81), (20, 27))
    ]
    for picture in (*noise, tall):
        front_end = Pixels(25, 40, 35, 1.3, (0.6, 0.7, 0.5))
        prepared = front_end.step()(SourceFrame.of(picture), None)
        case = {"fields": front_end, "constants": front_end.constants(), "picture": picture}
        pixels.append(case | {"input": front_end.centre(prepared[None])[0]})
    rows = signing(SIGNS[:4])
    rows[:9, BODY] = rows[14:50, BODY] = rows[10:12, :9] = rows[20:28, HANDS[1]] = np.nan
    flat = Landmarks(15, depth=False)
    step = flat.step()
    inputs = flat.centre(np.stack([step(SourceFrame.of(row), None) for row in rows]))
    templates = Recognizer(taught).card.templates
    lesson = {"landmarks": signing(SIGNS[:1]), "lengths": templates.lengths[:2]}
    lesson["poses"] = templates.pose_array()[: sum(templates.lengths[:2])]
    check("front-ends", {"pixels": pixels, "rows": rows, "inputs": inputs, "lesson": lesson})


def test_the_pages_parts(check):
    names = [
        " thank  you\t",
        "cafe\u0301\u200b",
        "\u202bمی\u200cروم",
        "a\u200db",
        "👩\u200d🏫",
        "ขอบ คุณ",
    ]
    check("page", {"names": {name: as_gloss(name) for name in names}})
