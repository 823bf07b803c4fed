"""Putting a site together, and writing it."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath
from keras_mltsf.outputs import Outputs, files_below
from keras_mltsf.tracking import layout
from keras_mltsf.tracking.drawing import HAND_COLOURS
from keras_mltsf.web.build import build_files
from keras_mltsf.web.libraries import ENGINES, library_files

STATIC = Path(__file__).with_name("static")
INDEX, SERVICE_WORKER = "index.html", "service-worker.js"
_SUFFIXES = (".html", ".css", ".js", ".json")
_BACKGROUND = (20, 32, 43)


def site_files(build: StrPath | None = None) -> dict[str, bytes]:
    """Every file of a build's site, by its path. Without a build, it starts with no signs."""
    model, tracker_licence = build_files(None if build is None else Path(build))
    libraries, licences = library_files()
    own = (path for path in files_below(STATIC) if path.suffix in _SUFFIXES)
    files = {path.relative_to(STATIC).as_posix(): path.read_bytes() for path in own}
    files |= model | libraries | {f"icon-{side}.png": _icon(side) for side in (192, 512)}
    files["licences.txt"] = _licences(licences, tracker_licence).encode()
    files[SERVICE_WORKER] = _service_worker(files.pop(SERVICE_WORKER), files)
    return files


def write_site(build: StrPath | None, out: StrPath, overwrite: bool = False) -> dict[str, bytes]:
    """Writes the site's files to a new or empty folder, and returns them."""
    out = Path(out)
    if build is not None and Path(build).resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds this command's input, {build}; name another folder")
    outputs = Outputs("a site", overwrite)
    outputs.claim_folder(out, SERVICE_WORKER)
    files = site_files(build)
    with outputs.staged(out, replacing=("build", "lib", "page", "runtime")) as stage:
        for name, content in files.items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_bytes(content)
    return files


def _service_worker(source: bytes, files: Mapping[str, bytes]) -> bytes:
    """With the list of files to keep. Any change to them changes it, and so browsers update."""
    digests = {
        name: f"sha256-{base64.b64encode(hashlib.sha256(content).digest()).decode()}"
        for name, content in sorted(files.items())
    }
    version = hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:16]
    engines = {name: digests.pop(name) for name in files if Path(name).name.startswith(ENGINES)}
    del digests[INDEX]
    digests["./"] = ""  # unchecked, as some hosts add to a page
    site = json.dumps({"version": version, "files": digests, "engines": engines}, indent=2)
    return source.replace(b'JSON.parse("{}")', site.encode())


def _licences(libraries: str, tracker: str) -> str:
    text = "The page and its runtime are from keras_mltsf: Apache-2.0.\n\n" + libraries
    if tracker:
        return (
            f"{text}The graphs in build/tracking are MediaPipe's (Google), one pruned:\n\n{tracker}"
        )
    return f"{text}The Apache License 2.0 is at https://www.apache.org/licenses/LICENSE-2.0\n"


def _icon(side: int) -> bytes:
    """An open hand, within the circle that any launcher's mask leaves."""
    image = np.full((side, side, 3), _BACKGROUND, np.uint8)
    points = side * (0.27 * layout.open_hand([1] * 5)[:, :2] + (0.475, 0.76))
    bones = list(points[np.array(layout.HAND_BONES)].round().astype(np.int32))
    cv2.polylines(image, bones, False, HAND_COLOURS[1], side // 20, cv2.LINE_AA)
    return cv2.imencode(".png", image[..., ::-1])[1].tobytes()
