"""Opening any kind of model for recognition. Keras loads only if the model needs it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath, read_text
from keras_mltsf.run_files import model_file
from keras_mltsf.runtime.build import LiteRTNetwork
from keras_mltsf.runtime.description import DESCRIPTION_FILE
from keras_mltsf.runtime.recognizer import NetworkRecognizer
from keras_mltsf.runtime.stream import Network
from keras_mltsf.settings import Decoding

if TYPE_CHECKING:
    from keras_mltsf.models import MLTSFNet

LM_BEAM = 8


class Recognizer(NetworkRecognizer):
    """Recognises whole files with `transcribe`, and streams with `push` and `flush`.

    Args:
        model: an exported build's folder, a run folder, a `.keras` file or an `MLTSFNet`.
        threads: for a build; by default up to 4.
        beam, protocol: in place of the model's own decoder settings.
        lm: an ARPA file in place of the model's own language model. Implies a beam search.

    Example:
        >>> [found.gloss for found in Recognizer("builds/int8").transcribe("clip.mp4")][0]
        'FIST-CIRCLE'
    """

    def __init__(
        self,
        model: "StrPath | MLTSFNet",
        threads: int | None = None,
        beam: int | None = None,
        lm: StrPath | None = None,
        protocol: str | None = None,
    ) -> None:
        network = open_network(model, threads)
        card = network.card.with_decoding(beam=beam, protocol=protocol)
        if card.templates and (lm is not None or (beam or 1) > 1):
            if network.sequencer() is None:
                raise InputError("a taught build has its own search: no beam or language model")
            card = card.without_templates()  # the beam is over the network
        if lm is not None:
            if beam == 1:
                raise InputError("a language model needs a beam above 1")
            card = msgspec.structs.replace(card, arpa=read_text(lm))
            try:
                known = card.language_model()
            except InputError as error:
                raise InputError(f"{lm}: {error}") from None
            if not any(map(known.knows, card.vocabulary)):
                raise InputError(f"{lm}: the language model knows none of the model's glosses")
            card = card.with_decoding(
                language_model=True,
                beam=LM_BEAM if card.decoding.beam == 1 else None,
                lm_weight=card.decoding.lm_weight or Decoding().lm_weight,  # its own was useless
            )
        if not (card.arpa and card.decoding.lm_weight):
            card = card.with_decoding(language_model=False)
        super().__init__(network, card)


def is_build(path: Path) -> bool:
    return (path / DESCRIPTION_FILE).is_file()


def not_a_model(path: Path, advice: str, wanted: str = "model") -> InputError:
    """The error for a path that is something else, perhaps the folder above some builds."""
    builds = sorted(str(file.parent) for file in path.glob(f"*/{DESCRIPTION_FILE}"))
    if builds:
        advice = f"one of its builds: {', '.join(builds)}"
    return InputError(f"{path} is not a {wanted}; name {advice}")


def open_network(model: "StrPath | MLTSFNet", threads: int | None = None) -> Network:
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        if is_build(path):
            return LiteRTNetwork(path, threads)
        if not model_file(path).is_file() or path.suffix == ".tflite":
            raise not_a_model(path, "a run folder, a .keras file or a build's folder")
    if threads:
        raise InputError("threads can be set only for a build; a Keras model uses its backend's")
    from keras_mltsf.models import MLTSFNet, load_model
    from keras_mltsf.models.adapter import KerasNetwork

    return KerasNetwork(model if isinstance(model, MLTSFNet) else load_model(model))
