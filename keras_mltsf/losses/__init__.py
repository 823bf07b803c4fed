"""CTC on true lengths, and Gloss Feature Enhancement."""

from keras_mltsf.losses.ctc import Targets, ctc_loss
from keras_mltsf.losses.enhancement import best_paths, enhancement_loss
from keras_mltsf.losses.stepwise import stepwise_loss

__all__ = ["Targets", "best_paths", "ctc_loss", "enhancement_loss", "stepwise_loss"]
