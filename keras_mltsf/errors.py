"""The exception for mistakes that a user can mend."""

from collections.abc import Sequence

SHOWN_PROBLEMS = 20


class InputError(ValueError):
    """A file, option or setting is wrong. The message names it and the cause.

    Example:
        >>> from keras_mltsf import load_settings
        >>> load_settings("tiny", epocs=5)
        Traceback (most recent call last):
        keras_mltsf.errors.InputError: unknown setting 'epocs'; did you mean training.epochs?
    """


def refuse(problems: Sequence[object]) -> None:
    """Raises one error that lists the problems, if there are any."""
    if problems:
        lines = [str(problem) for problem in problems[:SHOWN_PROBLEMS]]
        if len(problems) > SHOWN_PROBLEMS:
            lines.append(f"... and {len(problems) - SHOWN_PROBLEMS} more")
        raise InputError("\n".join(lines))
