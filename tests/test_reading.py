import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from conftest import run, shared

from keras_mltsf import InputError
from keras_mltsf.data import Clip
from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.frontends import Pixels, Tracks
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.data.timing import Resampler
from keras_mltsf.data.writing import write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")

# Smooth, lopsided, and different in each frame.
_Y, _X = np.mgrid[:64, :48]
FRAMES = np.uint8(
    [np.dstack([40 + 3 * _X, 30 + 3 * _Y, np.full_like(_X, 20 + n * 37 % 200)]) for n in range(60)]
)


def stored(path, **options):
    return np.array([frame.load() for frame in resampled_frames(Clip(path, **options), 25)], float)


def assert_same(got, expected, slack=0):
    assert abs(len(got) - len(expected)) <= slack
    count = min(len(got), len(expected))
    assert np.abs(got[:count] - expected[:count]).mean() < 3


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "reference.mp4"
    write_video(path, FRAMES)
    return path


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("30.mp4", "-vf fps=30"),
        ("50.mp4", "-vf fps=50"),
        ("120.mkv", "-vf fps=120"),
        ("10bit.mov", "-pix_fmt yuv420p10le"),
        ("full range: größe.avi", "-c:v mjpeg -q:v 2"),
        ("late.ts", "-output_ts_offset 12"),
        ("709.mp4", "-pix_fmt yuv420p -vf scale=out_color_matrix=bt709 -colorspace bt709"),
        ("2020.mp4", "-pix_fmt yuv420p -vf scale=out_color_matrix=bt2020 -colorspace bt2020c"),
        ("sound.mkv", "-f lavfi -i sine=d=4 -map 1 -map 0"),
    ],
)
def test_a_video_saved_another_way_reads_the_same(tmp_path, name, options):
    FRAMES.tofile(tmp_path / "raw")
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "48x64", "-i", tmp_path / "raw"]
    run("ffmpeg", *source, *options.split(), "-crf", "12", "-g", "10", f"file:{tmp_path / name}")
    assert_same(stored(tmp_path / name), FRAMES, slack=1)
    assert_same(stored(tmp_path / name, start=1.0, end=1.8), FRAMES[25:45])


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_tags_are_applied(tmp_path, turns):
    with av.open(tmp_path / "v.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "12"})
        sideways = np.rot90(FRAMES, -turns, (1, 2))
        stream.height, stream.width = sideways.shape[1:3]
        stream.set_display_rotation(90 * turns)
        for frame in sideways:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.copy(), format="rgb24")))
        container.mux(stream.encode())
    assert_same(stored(tmp_path / "v.mp4"), FRAMES)


def test_a_variable_rate_keeps_the_signing_speed(tmp_path):
    kept = [n for n in range(60) if n % 7 not in (1, 2)]
    with av.open(tmp_path / "v.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "12"}, width=48, height=64)
        for number in kept:
            frame = av.VideoFrame.from_ndarray(FRAMES[number], format="rgb24")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert_same(
        stored(tmp_path / "v.mkv"), FRAMES[[max(k for k in kept if k <= n) for n in range(60)]]
    )


def test_frame_folders_are_read_in_natural_order_without_stray_files(tmp_path):
    for number, frame in enumerate(FRAMES[:12], 1):
        cv2.imwrite(tmp_path / f"Frame{number}.PNG", frame[..., ::-1])
    for stray in ("Thumbs.db", "._Frame1.PNG", "cover.jpg", "Frame3 (copy).PNG"):
        (tmp_path / stray).write_text("stray")
    np.testing.assert_array_equal(stored(tmp_path), FRAMES[:12])
    np.testing.assert_array_equal(stored(tmp_path, fps=50), FRAMES[:12:2])
    with pytest.raises(InputError, match="single image"):
        stored(tmp_path / "Frame5.PNG")
    (tmp_path / "Frame5.PNG").write_text("broken")
    with pytest.raises(InputError, match=r"Frame5\.PNG is not a readable image"):
        stored(tmp_path)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_video_that_was_cut_off_is_refused(video, tmp_path, name):
    run("ffmpeg", "-i", video, "-g", "1", "-movflags", "faststart", tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 6 // 10])
    with pytest.raises(InputError, match=r"cut off|damaged"):
        stored(tmp_path / name)


def test_spans_and_boxes_outside_the_recording_are_refused(video):
    for options, cause in (
        ({"start": 9}, "before the clip's start"),
        ({"end": 9}, "before the clip's end"),
        ({"crop": (40, 0, 20, 20)}, "leaves the 48x64 frame"),
    ):
        with pytest.raises(InputError, match=cause):
            list(Pixels().read(Clip(video, **options)))


def test_the_real_awkward_videos():
    folder = shared("data/awkward-videos")
    reference = stored(folder / "reference.mp4")
    for path in (folder / "same").iterdir():
        assert_same(stored(path), reference, slack=1)
    for path in (folder / "refuse").iterdir():
        with pytest.raises(InputError, match=path.name):
            list(Pixels().read(Clip(path)))


@pytest.mark.parametrize(("width", "pixel_aspect"), [(50, 1), (80, 1), (180, 1), (90, 2)])
def test_every_shape_of_frame_is_stretched_like_the_training_clips(width, pixel_aspect):
    frame = np.zeros((100, width, 3), "uint8")
    frame[30:70, width // 2 - 20 // pixel_aspect : width // 2 + 20 // pixel_aspect] = 255
    square = (
        Pixels(resize=40, size=40, aspect=0.8).step()(
            SourceFrame(0, 0, lambda: frame, pixel_aspect), None
        )
        > 127
    )
    assert (square.any((1, 2)).sum(), square.any((0, 2)).sum()) == (16, 20)


def test_missing_points_keep_their_last_value(tmp_path):
    np.save(tmp_path / "t.npy", [[np.nan, 1], [2, np.nan], [np.inf, 3]])
    frames = Tracks(mean=(7, 7), scale=(1, 1)).read(Clip(tmp_path / "t.npy"))
    assert np.array(list(frames)).tolist() == [[7, 1], [2, 1], [2, 3]]


def test_pickled_tracks_and_oversized_input_are_refused(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{}], object))
    with pytest.raises(InputError, match="not a readable"):
        stored(tmp_path / "t.npy")
    with pytest.raises(InputError, match="over the limit of 8192"):
        Pixels().check(np.zeros((2, 9000, 3), "uint8"), None)
    resampler = Resampler(25)
    resampler.push(0, "frame")
    with pytest.raises(InputError, match="gap"):
        resampler.push(1e9, "frame")


@needs_ffmpeg
def test_a_title_that_is_not_utf_8_does_no_harm(video, tmp_path):
    run("ffmpeg", "-i", video, "-c", "copy", "-metadata", "title=cafX", tmp_path / "v.mp4")
    (tmp_path / "v.mp4").write_bytes((tmp_path / "v.mp4").read_bytes().replace(b"cafX", b"caf\xe9"))
    assert_same(stored(tmp_path / "v.mp4"), stored(video))
