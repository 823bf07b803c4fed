"""Several devices must give the loss of one, at the same global batch."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import pytest
from conftest import SMALL, run

BACKEND = keras.backend.backend()
TRAIN = f"""
import os, sys
corpus, out, devices = sys.argv[1:]
if os.environ["KERAS_BACKEND"] == "jax":
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=" + devices
else:
    import tensorflow as tf
    parts = [tf.config.LogicalDeviceConfiguration()] * int(devices)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)
import keras_mltsf
settings = keras_mltsf.load_settings("tiny", **{SMALL}, epochs=2, dropout=0, l2=0.01)
keras_mltsf.train(corpus + "/train.csv", corpus + "/dev.csv", out, settings)
"""


def train(corpus, out, devices, **env):
    return run(
        sys.executable,
        "-c",
        TRAIN,
        corpus,
        out,
        devices,
        env={"KERAS_BACKEND": BACKEND} | env,
        timeout=400,
    )


def losses(out):
    """Of the first epoch. Later, differences in rounding have compounded."""
    return [float(x) for x in (out / "history.csv").read_text().split()[1].split(",")[1:3]]


@pytest.fixture(scope="module")
def alone(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    train(corpus, out, 1)
    return losses(out)


def test_two_devices(corpus, tmp_path, alone):
    assert "2 CPU" in train(corpus, tmp_path, 2).stderr
    assert losses(tmp_path) == pytest.approx(alone, rel=1e-3)


@pytest.mark.skipif(BACKEND != "jax", reason="several machines need JAX")
def test_two_processes_with_one_writer(corpus, tmp_path, alone):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def process(number):
        names = ("JOB_ADDRESSES", "NUM_PROCESSES", "PROCESS_ID")
        env = {
            f"KERAS_DISTRIBUTION_{k}": v
            for k, v in zip(names, (address, "2", str(number)), strict=True)
        }
        return train(corpus, tmp_path / str(number), 1, **env)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(process, range(2)))
    assert losses(tmp_path / "0") == pytest.approx(alone, rel=1e-3)
    assert not (tmp_path / "1").exists()
