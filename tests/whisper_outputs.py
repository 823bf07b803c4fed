"""A seeded sound. Run with transformers installed to rewrite fixtures/whisper.json from it."""

import json
from pathlib import Path

import numpy as np

FIXTURE = Path(__file__).parent / "fixtures" / "whisper.json"
KEPT_FRAMES = [0, 1, 137, 399, 401, 2999]


def sound():
    """Four seconds of a gliding buzz in hiss, in 30 s at 16 kHz."""
    times = np.arange(64_000) / 16_000
    phase = 2 * np.pi * np.cumsum(150 + 40 * np.sin(5 * times)) / 16_000
    buzz = sum(np.sin(n * phase) * np.sin(n * times * 3) ** 2 / n for n in range(1, 20))
    hiss = np.random.default_rng(0).normal(0, 0.003, len(times))
    return np.pad(0.1 * buzz + hiss, (0, 416_000)).astype("float32")


if __name__ == "__main__":
    import torch
    import transformers

    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    tokens = model.generation_config.lang_to_id | {
        "no speech": processor.tokenizer.convert_tokens_to_ids("<|nocaptions|>")
    }
    features = processor(sound(), sampling_rate=16_000, return_tensors="pt").input_features
    with torch.no_grad():
        start = torch.tensor([[model.config.decoder_start_token_id]])
        logits = model.eval()(features, decoder_input_ids=start).logits[0, -1]
    fixture = {
        "transformers": transformers.__version__,
        "frames": features[0].T[KEPT_FRAMES].double().numpy().round(4).tolist(),
        "logits": {name.strip("<|>"): round(float(logits[n]), 4) for name, n in tokens.items()},
    }
    FIXTURE.write_text(json.dumps(fixture) + "\n")
