"""The default identifier. Tests of the network itself need `make fetch`."""

import json
import shutil

import av
import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
import whisper_outputs
from conftest import STORED, mltsf, mltsf_without_tensorflow
from sounds import babble, music, noises, prompts, ringtone, samples_of, write_wav

from keras_mltsf import InputError
from keras_mltsf.files import cache_folder
from keras_mltsf.lid import comparison, pipeline, pretrained, whisper, whisper_network
from keras_mltsf.lid.detector import Detector
from keras_mltsf.lid.identifier import Identifier
from keras_mltsf.lid.log_mel import log_mel
from keras_mltsf.lid.manifest import read_recordings
from keras_mltsf.lid.windows import WINDOW_FRAMES, likeliest_windows, windows

ORIGINAL = json.loads(whisper_outputs.FIXTURE.read_text())


@pytest.fixture
def weights():
    try:
        return pretrained.fetch_weights()
    except InputError:
        pytest.skip("needs Whisper's weights: make fetch")


def write_manifest(path, languages, count):
    rows = [f"{prompt},{code},{code}" for code in languages for prompt in prompts(code, count)]
    path.write_text("\n".join(["path,language,speaker", *rows]))
    return path


def test_the_spectrogram_is_the_originals():
    spectrogram = log_mel(whisper_outputs.sound())
    assert spectrogram.shape == (3000, 80)
    np.testing.assert_allclose(
        spectrogram[whisper_outputs.KEPT_FRAMES], ORIGINAL["frames"], atol=1e-3
    )


def test_the_network_gives_the_originals_logits(weights):
    model = whisper_network.build(pretrained.read_weights(weights), 3000, pooled=False)
    logits = model.predict_on_batch(log_mel(whisper_outputs.sound())[None])[0]
    found = dict(zip([*whisper.LANGUAGES, "no speech"], logits, strict=True))
    assert found == pytest.approx(ORIGINAL["logits"], abs=5e-3)


def test_the_first_use_converts_and_later_ones_need_no_tensorflow(weights, tmp_path):
    clip = write_wav(tmp_path / "a.wav", babble("quick", 0)[0])
    first = mltsf("lid", "identify", clip)
    later = mltsf_without_tensorflow("lid", "identify", clip)
    assert "once" in first.stderr and not later.stderr and first.stdout == later.stdout
    assert (cache_folder() / "whisper" / "whisper.tflite").stat().st_size < 20e6

    model = whisper_network.build(pretrained.read_weights(weights), WINDOW_FRAMES, pooled=True)
    x = log_mel(whisper_outputs.sound()[:96_000])[None]
    quantized, exact = Identifier().parts[whisper.GRAPH](x), model.predict_on_batch(x)
    assert np.abs(quantized - exact).max() < 1 and np.corrcoef(quantized, exact)[0, 1] > 0.99


def test_weights_from_a_folder_need_no_hub_and_no_cache(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "fetch_weights", None)
    pretrained.write(tmp_path / "out", ["fr", "es"], weights.parent)
    assert Identifier(tmp_path / "out").choices == ["fr", "es"]
    assert "OpenAI" in (tmp_path / "out" / "NOTICE").read_text()
    assert not list(cache_folder().iterdir())


def test_other_weights_from_the_hub_are_refused(tmp_path, monkeypatch):
    (tmp_path / "w").write_bytes(b"other")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tmp_path / "w")
    with pytest.raises(InputError, match="damaged or not openai/whisper-tiny"):
        Identifier()
    assert not (cache_folder() / "whisper").exists()


def test_without_a_network_the_way_out_is_named(tmp_path):
    clip = write_wav(tmp_path / "a.wav", np.zeros(100))
    done = mltsf("lid", "identify", clip, status=1, env={"HF_HUB_CACHE": str(tmp_path / "hub")})
    assert "connect once" in done.stderr and "--weights" in done.stderr


def test_wrong_weights_are_refused_and_leave_nothing(tmp_path):
    (tmp_path / "text").write_text("no weights")
    safetensors.numpy.save_file({"other": np.zeros(3, "float32")}, tmp_path / "other")
    for name, message in {".": "cannot read", "text": "cannot read", "other": "not shaped"}.items():
        with pytest.raises(InputError, match=message):
            pretrained.write(tmp_path / "out", weights=tmp_path / name)
        assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify a.wav --languages es,Klingon", "no language 'Klingon'"),
        ("identify a.wav --languages=", "no language ''"),
        ("identify mistyped a.wav", "neither a recording nor a folder with lid.json"),
        ("identify b.wav", "no such file"),
        ("identify v1", "name a recording"),
        ("identify v1 a.wav --languages en", "it has quick, slow"),
        ("evaluate a.csv b.csv", "one manifest"),
    ],
)
def test_a_mistake_is_named_before_anything_is_fetched(tmp_path, line, message):
    write_wav(tmp_path / "a.wav", np.zeros(100))
    shutil.copytree(STORED / "lid", tmp_path / "v1")
    done = mltsf("lid", *line.split(), status=1, cwd=tmp_path)
    assert message in done.stderr and "Fetching" not in done.stderr


def test_a_long_recording_is_heard_throughout_in_a_few_windows():
    parts = [babble("quick", seed)[0] for seed in range(40)]
    samples = np.concatenate([np.zeros(160_000), *parts]).astype("float32")
    every, chosen = list(windows(samples)), likeliest_windows(samples, 8)
    places = [[w.articulation for w in every].index(own.articulation) for own in chosen]
    assert len(every) == 23 and len(places) == 8 and places[0] < 3 and places[-1] >= 20
    assert {window.spectrogram.shape for window in every} == {(WINDOW_FRAMES, 80)}


@pytest.mark.parametrize(
    ("clips", "lead", "hearings"), [(1, 9, 1), (1, 1, 2), (40, 9, 4), (40, 1, 8)]
)
def test_it_listens_longer_while_in_doubt(clips, lead, hearings):
    samples = np.concatenate([babble("quick", seed)[0] for seed in range(clips)])
    heard, logits = [], lead * np.isin([*whisper.LANGUAGES, ""], "fr")[None]
    shares = whisper.probabilities(lambda x: heard.append(x) or logits, samples, np.zeros(99))
    assert len({x.tobytes() for x in heard}) == hearings
    assert shares.sum() == pytest.approx(1) and whisper.LANGUAGES[shares.argmax()] == "fr"


@pytest.mark.usefixtures("whisper_files")
class TestAnswers:
    def test_real_speech_is_named_with_its_probability(self, tmp_path):
        manifest = write_manifest(tmp_path / "m.csv", ["en", "es", "it"], 10)
        options = ["--languages", "en, es,fr,it,ru", "--json"]
        result = json.loads(mltsf_without_tensorflow("lid", "evaluate", manifest, *options).stdout)
        assert result["clips"] == 30 and result["error_rate"] <= 10
        _, language, probability = mltsf("lid", "identify", prompts("en", 1)[0]).stdout.split("\t")
        assert language == "en" and 0.8 < float(probability) <= 1

    def test_a_phones_m4a_gets_the_same_answer(self, tmp_path):
        samples = samples_of(prompts("it", 1)[0]) / 20
        with av.open(tmp_path / "a.m4a", "w") as file:
            stream = file.add_stream("aac", 44100, layout="stereo")
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = 16000
            file.mux([*stream.encode(frame), *stream.encode(None)])
        plain, m4a = map(Identifier().identify, (prompts("it", 1)[0], tmp_path / "a.m4a"))
        assert plain.language == m4a.language == "it"
        assert m4a.probability == pytest.approx(plain.probability, abs=0.1)

    def test_a_language_outside_the_choices_is_declined(self, tmp_path):
        mltsf("lid", "pretrained", "--out", tmp_path / "phone", "--languages", "es,fr")
        clips = [prompts("es", 1)[0], *prompts("en", 10), *prompts("it", 10)]
        done = mltsf("lid", "identify", tmp_path / "phone", *clips)
        said = [line.split("\t")[1] for line in done.stdout.splitlines()]
        assert said[0] == "es" and said.count("cannot tell (another language)") >= 16

    @pytest.mark.parametrize("choices", [None, ["en", "es"]])
    def test_noise_and_ringtones_are_declined(self, tmp_path, choices):
        tones = {f"ringtone {own}": ringtone(*own) for own in ((0.15, 1), (0.15, 8), (0.4, 8))}
        identifier = Identifier(choices=choices)
        for name, samples in (noises() | tones).items():
            answer = identifier.identify(write_wav(tmp_path / "a.wav", samples))
            assert (answer.language, answer.reason) == (None, "too little speech"), name

    def test_music_is_declined_but_speech_after_it_is_named(self, tmp_path):
        identifier, pieces = Identifier(choices=["en", "es", "it"]), music()
        for piece in pieces:
            assert identifier.identify(write_wav(tmp_path / "a.wav", piece)).language is None
        call = np.concatenate([*pieces, *map(samples_of, prompts("it", 3))])
        assert identifier.identify(write_wav(tmp_path / "a.wav", call)).language == "it"

    def test_it_is_a_row_of_compare(self, tmp_path, monkeypatch):
        monkeypatch.setattr(pipeline, "SYSTEMS", [])
        recordings = read_recordings(write_manifest(tmp_path / "m.csv", ["en", "it"], 5))
        row = comparison.compare(recordings, Detector.load(), print)["whisper-tiny"]
        assert row["clips"] == 10 and row["error_rate"] <= 10 and row["train_seconds"] == 0
