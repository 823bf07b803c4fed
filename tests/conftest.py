import os
import subprocess
import sys
from pathlib import Path

import pytest
from drawn_signer import SIGNS, write_clips
from hypothesis import settings

from keras_mltsf import teach
from keras_mltsf.data.synthetic import write_corpus
from keras_mltsf.files import cache_folder

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "fixtures" / "v1"
SHARED = ROOT.parent / "shared"

os.environ["HF_HUB_OFFLINE"] = "1"  # read as the hub's client is imported
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

SMALL = {
    "backbone_widths": [4, 8],
    "features": 8,
    "region_sizes": [3, 2],
    "gloss_widths": [8, 8, 12],
    "context_units": 6,
    "min_epoch_steps": 1,
}
SMALL_OPTIONS = ["--preset", "tiny", *(f"--set={key}={value}" for key, value in SMALL.items())]


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


def run(*args, status=0, env=None, **kwargs):
    """Runs a program to its end, which must be the given status and no traceback."""
    done = subprocess.run(
        [str(arg) for arg in args],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        **kwargs,
    )
    assert done.returncode == status, done.stderr or done.stdout
    assert "Traceback" not in done.stderr
    return done


def mltsf(*args, **kwargs):
    return run(sys.executable, "-m", "keras_mltsf", *args, **kwargs)


def mltsf_without_tensorflow(*args, **kwargs):
    block = "import sys; sys.modules.update(tensorflow=None, keras=None)"
    code = f"{block}; import keras_mltsf.cli; keras_mltsf.cli.main()"
    return run(sys.executable, "-c", code, *args, **kwargs)


def randomise(model, seed=0):
    """Gives every weight a value that matters, biases, statistics and gates included."""
    import numpy as np

    rng = np.random.default_rng(seed)
    for weight in model.weights:
        if weight.name in ("variance", "strength"):
            weight.assign(rng.uniform(0.5, 1.5, weight.shape))
        else:
            weight.assign(weight.numpy() + rng.normal(0, 0.15, weight.shape))
    return model


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder, {"train": 16, "dev": 6}, seed=7)
    return folder


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    teach(write_clips(folder / "examples.csv", SIGNS), folder / "build")
    return folder / "build"


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """Keeps tests off the network and the user's cache. Yields the folders of fetched files."""
    real = {
        name: Path(os.environ.get(f"MLTSF_{name.upper()}") or cache_folder() / name)
        for name in ("tracker", "packages", "whisper")
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("npm_config_offline", "true")
        patch.setenv("MLTSF_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in real:
            patch.delenv(f"MLTSF_{name.upper()}", raising=False)
        yield real


def use_fetched(folders, patch, *names):
    for name in names:
        if not folders[name].is_dir():
            pytest.skip(f"needs the fetched {name}: make fetch")
        patch.setenv(f"MLTSF_{name.upper()}", str(folders[name]))


@pytest.fixture
def tracker_files(offline, monkeypatch):
    use_fetched(offline, monkeypatch, "tracker")


@pytest.fixture
def whisper_files(offline, monkeypatch):
    use_fetched(offline, monkeypatch, "whisper")


@pytest.fixture(scope="module")
def web_files(offline):
    with pytest.MonkeyPatch.context() as patch:
        use_fetched(offline, patch, "tracker", "packages")
        yield


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MLTSF_CACHE", str(tmp_path_factory.mktemp("cache")))
