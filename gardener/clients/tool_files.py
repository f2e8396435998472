"""The files that a patch changes, or that a shell command prints. Nothing is run.

The hook imports this module, so it stays within the standard library.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
_PRINTERS = {"cat", "head", "tail", "sed", "awk", "nl", "tac", "less", "more", "bat"}
_SHELLS = {"sh", "bash", "zsh"}
_OPERATORS = "();<>|&\n"
_LONGEST_COMMAND = 10_000  # splitting is slow, and a plain read is short


def files_patched(patch: str, folder: str) -> list[str]:
    """The files that a patch in the format of `apply_patch` names."""
    return list(dict.fromkeys(os.path.join(folder, path) for path in _PATCHED.findall(patch)))


def files_read(script: str, folder: str) -> list[str]:
    """The existing files that a script gives to programs such as `cat`, `head` and `sed`.

    A client reports the folder from before a `cd` or from after it, so both are tried.
    """
    found: list[str] = []
    current = folder
    for program, *arguments in _commands(script[:_LONGEST_COMMAND]):
        name = os.path.basename(program)
        if name == "cd" and arguments:
            current = os.path.join(current, os.path.expanduser(arguments[-1]))
        elif name in _SHELLS and len(arguments) == 2 and arguments[0] in ("-c", "-lc"):
            found += files_read(arguments[1], current)
        elif name in _PRINTERS:
            for argument in map(os.path.expanduser, arguments):
                paths = (os.path.normpath(os.path.join(at, argument)) for at in (current, folder))
                found += list(filter(os.path.isfile, paths))[:1]
    return list(dict.fromkeys(found))


def _commands(script: str) -> Iterator[list[str]]:
    """The words of each simple command, without assignments and the files that it writes."""
    words: list[str] = []
    tokens = _tokens(script)
    for token in tokens:
        if token.strip(_OPERATORS) or not token:
            words.append(token)
        elif ">" in token:
            next(tokens, None)
        elif token != "<":
            if command := list(dropwhile(re.compile(r"\w+=").match, words)):
                yield command
            if "<<" in token:  # what follows is a document, not commands
                return
            words = []


def _tokens(script: str) -> Iterator[str]:
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    with suppress(ValueError):  # a quote that never closes
        yield from lexer
    yield ";"
