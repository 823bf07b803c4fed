"""MediaPipe's networks, each as a function from a region of an image to points in that image."""

import math
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np

from keras_mltsf.graph_edits import pruned
from keras_mltsf.tracking.layout import BODY_POINTS
from keras_mltsf.tracking.model_files import GRAPHS

MOST_DETECTIONS = 4


class Region(NamedTuple):
    """A square in pixels, turned clockwise by `angle` radians."""

    centre: np.ndarray
    side: float
    angle: float = 0.0

    @property
    def axes(self) -> np.ndarray:
        """The directions of its right and its down, as rows."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def place(self, points: np.ndarray) -> np.ndarray:
        """From shares of the region's side, counted from its centre, to pixels of the image."""
        return self.centre + self.side * points @ self.axes

    def cut(self, image: np.ndarray, size: int) -> np.ndarray:
        """Its part of an image, upright and so many pixels wide. Beyond the image it is black."""
        linear = self.axes.T * self.side / size
        matrix = np.c_[linear, self.centre - 0.5 - linear.sum(1) * (size - 1) / 2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (size, size), flags=flags)

    def raised(self, share: float) -> "Region":
        return self._replace(centre=self.place(np.array([0, -share])))


def pointing(start: np.ndarray, end: np.ndarray) -> float:
    """The angle of a region in which `end` lies straight above `start`."""
    return math.atan2(end[0] - start[0], start[1] - end[1])


def around(centre: np.ndarray, top: np.ndarray, scale: float) -> Region:
    return Region(centre, scale * math.dist(centre, top), pointing(centre, top))


class Person(NamedTuple):
    face: np.ndarray
    region: Region


class Body(NamedTuple):
    """(33, 3) points, how sure it is that each is in view, and where to look next time."""

    points: np.ndarray
    visible: np.ndarray
    region: Region


class Hand(NamedTuple):
    """(21, 3) points, how sure it is of them, and how likely it is a right hand."""

    points: np.ndarray
    score: float
    right: float


class Graphs:
    """Each thread gets interpreters of its own, when it first needs them."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = {name: for_running(name, files) for name in GRAPHS}
        self._own = threading.local()
        self._person_anchors = _anchors(224, {8: 2, 16: 2, 32: 6})
        self._palm_anchors = _anchors(192, {8: 2, 16: 6})

    def people(self, image: np.ndarray, region: Region) -> list[Person]:
        outputs = self._run("pose_detection", image, region, lowest=-1)
        return [
            Person(centre, around(points[0], points[1], 2.5))
            for centre, _, points in _detections(outputs, self._person_anchors, 224, region)
        ]

    def body(self, image: np.ndarray, region: Region) -> Body | None:
        values, present = self._run("pose_landmark_full", image, region)
        if present[0] < 0.5:
            return None
        values = values.reshape(-1, 5)
        points = _placed(values[:, :3], 256, region)
        centre, top = points[BODY_POINTS : BODY_POINTS + 2, :2]
        visible = (1 + np.tanh(values[:BODY_POINTS, 3] / 2)) / 2
        return Body(points[:BODY_POINTS], visible, around(centre, top, 2.5))

    def palms(self, image: np.ndarray, region: Region) -> list[Region]:
        """The region of the whole hand, for each palm."""
        outputs = self._run("palm_detection_lite", image, region)
        return [
            Region(centre, 2.6 * size, pointing(points[0], points[2])).raised(0.5 / 2.6)
            for centre, size, points in _detections(outputs, self._palm_anchors, 192, region)
        ]

    def recrop(self, image: np.ndarray, region: Region) -> Region:
        """A close region of the hand, from a rough one."""
        (values,) = self._run("hand_recrop", image, region)
        centre, edge = region.place(values.reshape(2, 2) / 256 - 0.5)
        return around(centre, 2 * centre - edge, 2).raised(0.1)

    def hand(self, image: np.ndarray, region: Region) -> Hand:
        values, present, right = self._run("hand_landmark_lite", image, region, outputs=3)
        points = _placed(values.reshape(-1, 3), 224, region)
        points[:, 2] /= 0.4  # the scale of depth in MediaPipe's own output
        return Hand(points, float(present[0]), float(right[0]))

    def _run(
        self, name: str, image: np.ndarray, region: Region, lowest: int = 0, outputs: int = 2
    ) -> list[np.ndarray]:
        """Shows a network the region, with colours from `lowest` to 1."""
        interpreter, source, results = vars(self._own).get(name) or self._open(name)
        crop = region.cut(image, int(source["shape"][1]))
        pixels = crop[None] * np.float32((1 - lowest) / 255)
        interpreter.set_tensor(source["index"], pixels + np.float32(lowest) if lowest else pixels)
        interpreter.invoke()
        return [interpreter.get_tensor(result["index"])[0] for result in results[:outputs]]

    def _open(self, name: str) -> Any:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(model_content=self._files[name], num_threads=1)
        interpreter.allocate_tensors()
        opened = interpreter, interpreter.get_input_details()[0], interpreter.get_output_details()
        setattr(self._own, name, opened)
        return opened


def for_running(name: str, files: Mapping[str, bytes]) -> bytes:
    """One of the model files, without the body's mask and heat map, which are half of its work."""
    content = files[f"{name}.tflite"]
    return pruned(content, 2) if name == "pose_landmark_full" else content


def _placed(points: np.ndarray, size: int, region: Region) -> np.ndarray:
    return np.c_[region.place(points[:, :2] / size - 0.5), points[:, 2] * region.side / size]


def _anchors(size: int, counts: Mapping[int, int]) -> np.ndarray:
    """The centres of a detector's boxes: so many in each cell of a grid, for each stride."""
    grids = []
    for stride, count in counts.items():
        ticks = np.arange(stride / 2, size, stride)
        grids.append(np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2).repeat(count, 0))
    return np.concatenate(grids)


def _detections(
    outputs: list[np.ndarray], anchors: np.ndarray, size: int, region: Region
) -> list[tuple[np.ndarray, float, np.ndarray]]:
    """The centre, size and key points of each thing found, surest first."""
    boxes, logits = outputs
    order = np.flatnonzero(logits[:, 0] > 0)
    order = order[np.argsort(-logits[order, 0])]
    pairs = boxes[order].reshape(len(order), boxes.shape[1] // 2, 2)
    sizes = pairs[:, 1].max(1) * region.side / size
    points = region.place((pairs + anchors[order, None]) / size - 0.5)
    found: list[tuple[np.ndarray, float, np.ndarray]] = []
    while len(points) and len(found) < MOST_DETECTIONS:
        same = np.linalg.norm(points[:, 0] - points[0, 0], axis=1) <= abs(sizes[0]) / 2
        mean = points[same].mean(0)
        found.append((mean[0], float(sizes[same].mean()), mean[2:]))
        points, sizes = points[~same], sizes[~same]
    return found
