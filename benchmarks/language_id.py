"""Measures language identification on Debian's speech packages, and makes the shipped detector.

    mkdir speech && cd speech
    apt-get download festvox-ru asterisk-core-sounds-en asterisk-core-sounds-{en,es,fr,it,ru}-wav \
        asterisk-prompt-{es-co,fr-armelle,it-menardi-wav} asterisk-moh-opsound-wav
    for file in *.deb; do dpkg -x "$file" "${file%%_*}"; done
    python benchmarks/language_id.py speech pretrained|new-voices|many-voices|same-speaker|detector

`detector` rewrites keras_mltsf/lid/detector.safetensors. `pretrained` needs torch and transformers.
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
import scipy.io.wavfile
from scipy.sparse.csgraph import connected_components

from keras_mltsf.data.table import write_table
from keras_mltsf.errors import InputError
from keras_mltsf.lid import rhythm
from keras_mltsf.lid.answers import summarise
from keras_mltsf.lid.audio import RATE, read_audio
from keras_mltsf.lid.detector import SHIPPED, Detector
from keras_mltsf.lid.identifier import Identifier
from keras_mltsf.lid.manifest import read_labelled
from keras_mltsf.lid.pipeline import SYSTEMS
from keras_mltsf.lid.pretrained import SOURCE
from keras_mltsf.lid.whisper import ENGLISH_DISCOUNT, LANGUAGES

RUSSIAN_VOWELS = "a aa ae ay e ee i ii oo u ur uu y yy"
FIRST_VOICES = {code: f"asterisk-core-sounds-{code}-wav" for code in ("en", "es", "fr", "it", "ru")}
SECOND_VOICES = {
    "es": "asterisk-prompt-es-co",
    "fr": "asterisk-prompt-fr-armelle",
    "it": "asterisk-prompt-it-menardi-wav",
}
TUNED_ON = {FIRST_VOICES["en"], FIRST_VOICES["es"], FIRST_VOICES["it"], SECOND_VOICES["fr"]}
MIN_SECONDS, MUSIC_SECONDS = 3, 6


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
    rows = [(p, code) for code in ("en", "es") for p in prompts(root / FIRST_VOICES[code])]
    names = sorted({path.stem for path, _ in rows})
    words = [re.findall(r"\w+", texts.get(name, name).lower()) for name in names]
    alike = [[SequenceMatcher(None, a, b).ratio() > 0.6 for a in words] for b in words]
    count, groups = connected_components(np.array(alike), directed=False)
    print(f"{len(rows)} clips in {count} groups", flush=True)
    table = [(str(path), code, groups[names.index(path.stem)]) for path, code in rows]
    write_table(scratch / "all.csv", ("path", "language", "group"), table)
    mltsf("compare", scratch / "all.csv")


def music(root, scratch):
    pieces, length = [], MUSIC_SECONDS * RATE
    for path in sorted((root / "asterisk-moh-opsound-wav").rglob("*.wav")):
        samples = read_audio(path)[0]
        for start in range(0, len(samples) - length + 1, length):
            pieces.append(scratch / f"music{len(pieces)}.wav")
            scipy.io.wavfile.write(pieces[-1], RATE, samples[start : start + length])
    return pieces


def timed(judge, paths):
    """The answers, and the seconds for each."""
    start = time.perf_counter()
    return [judge(path) for path in paths], (time.perf_counter() - start) / len(paths)


def original_whisper():
    """From a file to each language's logit, on 30 s as published."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(1)
    processor = WhisperProcessor.from_pretrained(SOURCE)
    model = WhisperForConditionalGeneration.from_pretrained(SOURCE).eval()
    tokens = processor.tokenizer.convert_tokens_to_ids([f"<|{code}|>" for code in LANGUAGES])
    start = torch.tensor([[model.config.decoder_start_token_id]])

    def logits(path):
        samples = read_audio(path, 16_000)[0]
        features = processor(samples, sampling_rate=16_000, return_tensors="pt").input_features
        with torch.inference_mode():
            return model(features, decoder_input_ids=start).logits[0, -1, tokens].numpy()

    return logits


def pretrained(root, scratch):
    voices = [*FIRST_VOICES.items(), *SECOND_VOICES.items()]
    rows = [(path, code, voice) for code, voice in voices for path in prompts(root / voice)]
    paths, truths, owners = map(np.array, zip(*rows, strict=True))
    anyone, five = Identifier(), Identifier(choices=[*FIRST_VOICES])
    judges = (original_whisper(), five.identify, anyone.identify)
    results, seconds = ([], [], []), np.zeros(3)
    for turn in np.array_split(paths, 20):  # in turns, as a machine's speed drifts
        for number, judge in enumerate(judges):
            found, each = timed(judge, turn)
            results[number].extend(found)
            seconds[number] += each * len(turn) / len(paths)
    logits, of_five, of_all = results

    def wrong(answers):
        return np.array([answer.language for answer in answers]) != truths

    def wrong_by(scores, choices):
        best = np.where(np.isin(LANGUAGES, choices), scores, -np.inf).argmax(1)
        return np.array(LANGUAGES)[best] != truths

    discounted = logits - ENGLISH_DISCOUNT * np.isin(LANGUAGES, "en")
    two = Identifier(choices=["es", "fr"])
    of_two, other = [two.identify(path) for path in paths], ~np.isin(truths, two.choices)
    every = np.ones(len(paths), bool)
    measures = {
        "errors among five": (wrong(of_five), every),
        "30 s, among five": (wrong_by(logits, five.choices), every),
        "30 s with the discount, among five": (wrong_by(discounted, five.choices), every),
        "errors among all": (wrong(of_all), every),
        "30 s, among all": (wrong_by(logits, LANGUAGES), every),
        "30 s with the discount, among all": (wrong_by(discounted, LANGUAGES), every),
        "es,fr: other languages declined": (np.array([not a.language for a in of_two]), other),
        "es,fr: errors in those two": (wrong(of_two), ~other),
    }
    tuned = np.isin(owners, [*TUNED_ON])
    print(f"Percent of all {len(paths)} clips, the {tuned.sum()} tuned on, and the others")
    for name, (hits, among) in measures.items():
        print(name, *(f"{100 * hits[among & own].mean():.1f}" for own in (every, tuned, ~tuned)))
    for _, voice in voices:
        print(f"{voice}: {100 * wrong(of_five)[owners == voice].mean():.1f}% errors among five")
    pieces = music(root, scratch)
    for identifier in (anyone, five):
        declined = np.mean([not identifier.identify(piece).language for piece in pieces])
        print(f"Among {len(identifier.choices)}: {declined:.1%} of {len(pieces)} music declined")
    for name, own in zip(("30 s", "among five", "among all"), seconds, strict=True):
        print(f"{name}: {1000 * own:.1f} ms a clip on one thread, {seconds[0] / own:.1f} times")
    print(f"{five.description.bytes:,} bytes")


def try_systems(scratch, seen, tests, systems=SYSTEMS):
    """Trains each system on rows of path, language and speaker. Tests have paths and languages."""
    write_table(
        scratch / "seen.csv", ("path", "language", "speaker"), [[*map(str, r)] for r in seen]
    )
    for system in systems:
        mltsf("train", scratch / "seen.csv", "--system", system, "--out", scratch / system)
        for name, rows in tests.items():
            paths, truths = zip(*rows, strict=True)
            answers, seconds = timed(Identifier(scratch / system).identify, paths)
            found = summarise([*zip(truths, answers, strict=True)])
            print(
                f"{system}, {name}, {len(rows)} clips: {found['decline_rate']:.1f}% declined, "
                f"{found['error_rate'] - found['decline_rate']:.1f}% named wrongly, "
                f"{found['forced_error_rate']:.1f}% errors if forced, {1000 * seconds:.1f} ms",
                flush=True,
            )


def spoken_by(root, voices):
    return [(p, code, voices[code]) for code in SECOND_VOICES for p in prompts(root / voices[code])]


def new_voices(root, scratch):
    """One voice a language. Every fifth of their clips is held back."""
    first, second = spoken_by(root, FIRST_VOICES), spoken_by(root, SECOND_VOICES)
    tests = {"same voices": [row[:2] for row in first[::5]]}
    tests["new voices"] = [row[:2] for row in second]
    tests["new voices not tuned on"] = [row[:2] for row in second if row[2] not in TUNED_ON]
    tests["music"] = [(piece, "music") for piece in music(root, scratch)]
    try_systems(scratch, [row for n, row in enumerate(first) if n % 5], tests)


def many_voices(root, scratch):
    """Two voices a language, so that training can hold speakers out. The CNN is left out."""
    seen = spoken_by(root, FIRST_VOICES) + spoken_by(root, SECOND_VOICES)
    try_systems(scratch, seen, {}, [system for system in SYSTEMS if system != "cnn"])


if __name__ == "__main__":
    jobs = {
        job.__name__.replace("_", "-"): job
        for job in (pretrained, new_voices, many_voices, same_speaker, detector)
    }
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("root", type=lambda path: Path(path).resolve())
    parser.add_argument("job", choices=jobs)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[args.job](args.root, Path(folder))
