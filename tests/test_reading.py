import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from conftest import run, shared
from test_tracking import portrait

from keras_mltsf import InputError, load_settings
from keras_mltsf.data import Clip, Row
from keras_mltsf.data.frames import SourceFrame, find_clips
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


@pytest.mark.parametrize(("width", "pixel_aspect"), [(60, 1), (80, 1), (150, 1), (70, 2)])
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


@pytest.mark.parametrize("width", [50, 180])
def test_a_frame_of_a_very_different_shape_needs_a_crop(width):
    step, frame = Pixels(aspect=0.8).step(), SourceFrame.of(np.zeros((100, width, 3), "uint8"))
    with pytest.raises(InputError, match="--crop"):
        step(frame, None)
    assert step(frame, (0, 0, width, 100)).shape == (256, 256, 3)


@pytest.mark.parametrize("border", [(500, 200, 0, 0), (0, 0, 700, 200)])
def test_a_new_model_frames_the_signer_as_its_training_clips_did(tracker_files, tmp_path, border):
    write_video(tmp_path / "usual.mp4", [portrait()] * 2)
    write_video(
        tmp_path / "other.mp4", [cv2.copyMakeBorder(portrait(), *border, cv2.BORDER_REPLICATE)] * 2
    )
    row = Row("a", Clip(tmp_path / "usual.mp4"), ("A",))
    front_end = Pixels.survey([row], load_settings("tiny").input)
    usual, other = (next(front_end.read(Clip(tmp_path / f"{n}.mp4"))) for n in ("usual", "other"))
    assert np.corrcoef(usual.ravel(), other.ravel())[0, 1] > 0.6
    with pytest.raises(InputError, match="--crop"):
        next(Pixels(aspect=front_end.aspect).read(Clip(tmp_path / "other.mp4")))


def write_images(folder, names, frames=FRAMES):
    for name, frame in zip(names, frames, strict=False):
        cv2.imwrite(folder / f"{name}.png", frame[..., ::-1])


def test_frames_named_by_their_time_are_in_that_order(tmp_path):
    write_images(tmp_path, [f"{number / 25:g}" for number in range(30)])
    np.testing.assert_array_equal(stored(tmp_path), FRAMES[:30])


@pytest.mark.parametrize("pattern", ["cam{0}_{1:03}", "{1:03}_cam{0}"])
def test_two_cameras_in_one_folder_are_refused(tmp_path, pattern):
    write_images(tmp_path, [pattern.format(camera, n) for camera in (1, 2) for n in range(5)])
    with pytest.raises(InputError, match="two series"):
        stored(tmp_path)


def test_16_bit_frames_are_read_unless_they_hold_12(tmp_path):
    for name, scale in (("full", 257), ("twelve", 16)):
        (tmp_path / name).mkdir()
        write_images(tmp_path / name, range(3), FRAMES.astype("uint16") * scale)
    np.testing.assert_array_equal(stored(tmp_path / "full"), FRAMES[:3])
    with pytest.raises(InputError, match="12 bits"):
        stored(tmp_path / "twelve")


def test_a_search_finds_frames_beside_a_video_but_not_thumbnails(video, tmp_path):
    shutil.copy(video, tmp_path / "v1.mp4")
    write_images(tmp_path, ["v1"])
    assert find_clips(tmp_path) == [tmp_path / "v1.mp4"]
    write_images(tmp_path, range(12))
    assert find_clips(tmp_path) == [tmp_path, tmp_path / "v1.mp4"]
