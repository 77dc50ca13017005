"""Kinds of value that the commands' flags take."""
from argparse import ArgumentTypeError
from fnmatch import fnmatch
from typing import Callable, Collection


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'expected a whole number from 1, not "{text}"')
    return int(text)


def counts(text: str) -> list[int]:
    return sorted({count(part) for part in text.split(",")})


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        """A name may be a pattern, such as "ring*"."""
        patterns = text.split(",")
        for pattern in patterns:
            if not any(fnmatch(name, pattern) for name in choices):
                raise ArgumentTypeError(f'there is no "{pattern}"; choose from {",".join(choices)}')
        return [name for name in choices if any(fnmatch(name, each) for each in patterns)]
    return names
