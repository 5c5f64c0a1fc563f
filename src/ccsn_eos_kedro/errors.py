"""The exception for invalid input, and a formatter for its messages."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, parameter or setting that the user has to correct.

    The message is self-contained: it names the file or parameter, and the cause. A Kedro run
    prints it with no traceback.
    """


def format_names(names: Iterable[str], max_count: int = 12) -> str:
    """Quote and join `names`, omitting the middle of a list longer than `max_count`.

    >>> format_names("abcdefg", 4)
    "'a', 'b', ..., 'f', 'g'"
    """
    quoted_names = [repr(name[:40]) for name in names]
    if len(quoted_names) > max_count:
        quoted_names[max_count // 2 : -max_count // 2] = ["..."]
    return ", ".join(quoted_names)
