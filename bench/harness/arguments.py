"""Kinds of value that the commands' flags take."""
from argparse import ArgumentTypeError
from typing import Callable, Collection


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'expected a whole number from 1, not "{text}"')
    return int(text)


def counts(text: str) -> list[int]:
    return sorted({count(part) for part in text.split(",")})


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise ArgumentTypeError(f'there is no "{name}"; choose from {",".join(choices)}')
        return [name for name in choices if name in text.split(",")]
    return names
