"""Installing as users do, into fresh environments outside the checkout. Needs a network."""

import os
import re
import sys
import tomllib

import pytest
from conftest import ROOT, STORED, run
from sounds import babble, write_wav

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def online(monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("HF_HUB_OFFLINE")


@pytest.fixture
def bin_(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    return tmp_path / "env" / "bin"


def demo_wer(bin_, folder):
    return float(
        re.search(r"int8 build: WER (\S+)%", run(bin_ / "mltsf", "demo", cwd=folder).stdout)[1]
    )


def test_from_a_git_url(bin_, tmp_path):
    run(bin_ / "pip", "install", f"git+{ROOT.as_uri()}")
    assert demo_wer(bin_, tmp_path) < 10


def test_from_a_wheel_at_the_lowest_versions(bin_, tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [need.split(",")[0].replace(">=", "==") + ".*" for need in needs]
    run(bin_ / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}")
    run(bin_ / "pip", "install", *tmp_path.glob("*.whl"), *lowest)
    assert demo_wer(bin_, tmp_path) < 10


def test_recognise_only(bin_, tmp_path):
    run(bin_ / "pip", "install", "--requirement", ROOT / "export" / "requirements-recognise.txt")
    run(bin_ / "pip", "install", "--no-deps", f"git+{ROOT.as_uri()}")
    assert "tensorflow" not in run(bin_ / "pip", "list").stdout
    done = run(bin_ / "mltsf", "transcribe", STORED / "int8", STORED / "clip.mp4", cwd=tmp_path)
    assert done.stdout.startswith("FIST-CIRCLE")
    speech = write_wav(tmp_path / "a.wav", babble("slow", 0)[0])
    assert "\tslow\t" in run(bin_ / "mltsf", "lid", "identify", STORED / "lid", speech).stdout


def test_the_newest_python_and_versions_train_export_and_transcribe(corpus, tmp_path):
    run(os.environ.get("NEWEST_PYTHON", "python3.14"), "-m", "venv", tmp_path / "env")
    bin_ = tmp_path / "env" / "bin"
    run(bin_ / "pip", "install", f"git+{ROOT.as_uri()}")

    def mltsf(*args):
        return run(bin_ / "mltsf", *args, cwd=tmp_path).stdout

    mltsf(
        "train",
        corpus / "train.csv",
        "--dev",
        corpus / "dev.csv",
        "--out",
        "run",
        "--init",
        STORED / "run",
        "--epochs",
        1,
        "--set=learning_rate=1e-5",
        "--set=min_epoch_steps=1",
    )
    mltsf("export", "run", "--out", "builds", "--quantize", "int8")
    assert list((tmp_path / "env").rglob("web/static/runtime/tracking/tracker.js"))
    assert mltsf("transcribe", "builds/int8", STORED / "clip.mp4").startswith("FIST-CIRCLE")
