"""What the assembler refuses. `str()` of an error is the whole message for the user."""

from __future__ import annotations


class PtxError(Exception):
    def __init__(self, cause: str, file: str = "", line: int = 0, kernel: str = "") -> None:
        super().__init__(cause)
        self.cause, self.file, self.line, self.kernel = cause, file, line, kernel

    def at(self, file: str, line: int) -> PtxError:
        """Gives the error a place, unless it has one."""
        if not self.file:
            self.file, self.line = file, line
        return self

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.line else f"{self.file}: " if self.file else ""
        return place + self.cause + (f" (in kernel {self.kernel})" if self.kernel else "")


class MalformedError(PtxError):
    """The text is not PTX."""


class UnsupportedError(PtxError):
    """PTX that Baikal does not implement."""


class LinkError(PtxError):
    """A name without a definition, or with two."""


class LimitError(PtxError):
    """Something is too large or too deeply nested."""
