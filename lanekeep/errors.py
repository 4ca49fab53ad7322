from typing import NamedTuple


class Finding(NamedTuple):
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem}: {self.fix}"


class LanekeepError(Exception):
    """A fault that the user can mend. Its message is one line that names the cause."""


class NoFrameError(LanekeepError):
    """A dataset would be empty."""


class OversizedError(LanekeepError):
    """An image is past the limit of size."""


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def one_line(error: BaseException | str) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return printable(" ".join(str(error).split()))
