"""Users' text in pictures: in a font that has its letters, or else as numbers with a key."""

import contextlib
import functools
from typing import Any

from matplotlib import font_manager

from keras_mltsf.runtime.captions import printable

USUAL_FONT = "DejaVu Sans"


class Lettering:
    """The texts of one figure. `key` explains the numbers that stand for words without a font."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, text: str) -> tuple[str, dict[str, Any]]:
        """What to draw, and the options to draw it with."""
        words, families = printable(text).split(" "), [USUAL_FONT]
        for index, word in enumerate(words):
            fonts = [_family_with(letter) for letter in word]
            if all(fonts):
                families += fonts
            else:
                words[index] = f"[{self._numbers.setdefault(word, len(self._numbers) + 1)}]"
        return " ".join(words), {"family": list(dict.fromkeys(families)), "parse_math": False}

    @property
    def key(self) -> str:
        return ", ".join(f"[{number}] is {word}" for word, number in self._numbers.items())


@functools.cache
def _family_with(letter: str) -> str:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != USUAL_FONT)
    for font in fonts:
        # The last resort has a box for every letter.
        if font.style == "normal" and "lastresort" not in font.name.lower().replace(" ", ""):
            with contextlib.suppress(OSError, RuntimeError):
                if font_manager.get_font(font.fname).get_char_index(ord(letter)):
                    return font.name
    return ""
