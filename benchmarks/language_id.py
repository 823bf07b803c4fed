"""Measures language identification on Debian's speech packages, and makes the shipped detector.

    mkdir speech && cd speech
    apt-get download festvox-ru asterisk-core-sounds-en asterisk-core-sounds-{en,es,fr,it}-wav \
        asterisk-prompt-{es-co,fr-armelle,it-menardi-wav}
    for file in *.deb; do dpkg -x "$file" "${file%%_*}"; done
    python benchmarks/language_id.py speech detector|same-speaker|new-voices

`detector` rewrites keras_mltsf/lid/detector.safetensors. `new-voices` needs torch and transformers.
"""

import argparse
import gzip
import re
import subprocess
import sys
import tempfile
import time
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import scipy.signal
from scipy.sparse.csgraph import connected_components

from keras_mltsf.data.table import write_table
from keras_mltsf.errors import InputError
from keras_mltsf.lid import rhythm
from keras_mltsf.lid.audio import RATE, read_audio
from keras_mltsf.lid.detector import SHIPPED, Detector
from keras_mltsf.lid.identifier import Identifier
from keras_mltsf.lid.manifest import read_labelled
from keras_mltsf.lid.pipeline import SYSTEMS

RUSSIAN_VOWELS = "a aa ae ay e ee i ii oo u ur uu y yy"
SECOND_VOICES = {"es": "es-co", "fr": "fr-armelle", "it": "it-menardi-wav"}
MIN_SECONDS = 3


def mltsf(*args):
    subprocess.run([sys.executable, "-m", "keras_mltsf", "lid", *map(str, args)], check=True)


def prompts(package):
    """Spoken prompts of 3 s or more. The packages also hold silences and one of monkeys."""
    files = sorted(
        p for p in package.rglob("*") if p.suffix in (".wav", ".gsm") and not p.is_symlink()
    )
    spoken = [p for p in files if p.parent.name != "silence" and p.stem != "tt-monkeys"]
    found = []
    for path in spoken:
        try:
            found += [path] * (len(read_audio(path)[0]) >= MIN_SECONDS * RATE)
        except InputError as error:
            print(f"Left out {error}", file=sys.stderr)
    return found


def detector(root, scratch):
    labels = sorted((root / "festvox-ru").rglob("*.lab"))
    rows = [(str(path.parents[1] / "wav" / f"{path.stem}.wav"), str(path)) for path in labels]
    write_table(scratch / "seen.csv", ("path", "labels"), [r for n, r in enumerate(rows) if n % 5])
    write_table(scratch / "unseen.csv", ("path", "labels"), rows[::5])
    mltsf(
        "detector",
        scratch / "seen.csv",
        "--vowels",
        RUSSIAN_VOWELS,
        "--out",
        SHIPPED,
        "--overwrite",
    )
    trained, right = Detector.load(), []
    for speech, kinds in read_labelled(scratch / "unseen.csv", RUSSIAN_VOWELS.split(), ["pau"]):
        found = rhythm.label_frames(trained.vowel_scores(speech.mfcc), speech.audible)
        right += (found == kinds)[kinds != rhythm.PAUSE].tolist()
    print(
        f"{100 * np.mean(right):.1f}% of {len(right):,} speech frames, {len(rows[::5])} utterances"
    )


def same_speaker(root, scratch):
    """Prompts share a fold if their English words mostly agree, and so do their translations."""
    script = gzip.decompress(next(root.rglob("core-sounds-en.txt.gz")).read_bytes()).decode()
    texts = {Path(name).name: text for name, text in re.findall(r"^([^;:\n]+):(.*)", script, re.M)}
    rows = [
        (p, code)
        for code in ("en", "es")
        for p in prompts(root / f"asterisk-core-sounds-{code}-wav")
    ]
    names = sorted({path.stem for path, _ in rows})
    words = [re.findall(r"\w+", texts.get(name, name).lower()) for name in names]
    alike = [[SequenceMatcher(None, a, b).ratio() > 0.6 for a in words] for b in words]
    count, groups = connected_components(np.array(alike), directed=False)
    print(f"{len(rows)} clips in {count} groups", flush=True)
    table = [(str(path), code, groups[names.index(path.stem)]) for path, code in rows]
    write_table(scratch / "all.csv", ("path", "language", "group"), table)
    mltsf("compare", scratch / "all.csv")


def whisper():
    """Whisper tiny's likeliest of the three languages, and its size in bytes."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(1)
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()
    tokens = processor.tokenizer.convert_tokens_to_ids([f"<|{code}|>" for code in SECOND_VOICES])
    start = torch.tensor([[model.config.decoder_start_token_id]])

    def identify(path):
        samples = scipy.signal.resample_poly(read_audio(path)[0], 2, 1)
        features = processor(samples, sampling_rate=2 * RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            logits = model(features, decoder_input_ids=start).logits[0, -1, tokens]
        return list(SECOND_VOICES)[logits.argmax()]

    return identify, 4 * model.num_parameters()


def new_voices(root, scratch):
    seen = [
        (str(p), c) for c in SECOND_VOICES for p in prompts(root / f"asterisk-core-sounds-{c}-wav")
    ]
    unseen = [
        (p, c)
        for c, voice in SECOND_VOICES.items()
        for p in prompts(root / f"asterisk-prompt-{voice}")
    ]
    write_table(scratch / "seen.csv", ("path", "language"), seen)
    judges = {}
    for system in SYSTEMS:
        mltsf("train", scratch / "seen.csv", "--system", system, "--out", scratch / system)
        for int8 in (False, True)[: 1 + (system == "cnn")]:
            ours = Identifier(scratch / system, int8)
            size = (
                (scratch / system / "cnn_int8.tflite").stat().st_size
                if int8
                else ours.description.bytes
            )
            judges[system + " int8" * int8] = (lambda path, ours=ours: ours.identify(path)[0], size)
    print(f"Trained on {len(seen)} clips, tested on {len(unseen)}; one thread, from the file.")
    for name, (identify, size) in (judges | {"Whisper tiny": whisper()}).items():
        start = time.perf_counter()
        wrong = np.array([identify(path) != code for path, code in unseen])
        milliseconds = 1000 * (time.perf_counter() - start) / len(unseen)
        each = {
            c: round(100 * wrong[[code == c for _, code in unseen]].mean()) for c in SECOND_VOICES
        }
        print(
            f"{name}: {100 * wrong.mean():.1f}% errors {each}, "
            f"{size:,} bytes, {milliseconds:.1f} ms a clip"
        )


if __name__ == "__main__":
    jobs = {"detector": detector, "same-speaker": same_speaker, "new-voices": new_voices}
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("root", type=lambda path: Path(path).resolve())
    parser.add_argument("job", choices=jobs)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[args.job](args.root, Path(folder))
