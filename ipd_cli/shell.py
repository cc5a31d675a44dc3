"""Commands for users to paste into their own shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def command_line(words: Iterable[object]) -> str:
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _quote_for_windows(word: str) -> str:
    if re.fullmatch(r"[\w+:./\\-]+", word):
        return word
    if re.search('[$`%"]', word):  # cmd has no way to quote all of these, but PowerShell has
        return "'" + word.replace("'", "''") + "'"
    return '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'  # a last backslash would escape the quote
