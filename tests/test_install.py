"""Installing as users do, into fresh environments outside the checkout. Needs a network."""

import re
import sys
import tomllib

import pytest
from conftest import ROOT, STORED, run

pytestmark = pytest.mark.slow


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


def test_from_a_wheel_at_the_lowest_keras_and_tensorflow(bin_, tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [
        need.replace(">=", "==") for need in needs if need.startswith(("keras", "tensorflow"))
    ]
    run(bin_ / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}")
    run(bin_ / "pip", "install", *tmp_path.glob("*.whl"), *lowest)
    assert demo_wer(bin_, tmp_path) < 10


def test_recognise_only(bin_, tmp_path):
    run(bin_ / "pip", "install", "--requirement", ROOT / "export" / "requirements-recognise.txt")
    run(bin_ / "pip", "install", "--no-deps", f"git+{ROOT.as_uri()}")
    assert "tensorflow" not in run(bin_ / "pip", "list").stdout
    done = run(bin_ / "mltsf", "transcribe", STORED / "int8", STORED / "clip.mp4", cwd=tmp_path)
    assert done.stdout.startswith("FIST-CIRCLE")
