"""The numbers by which a program names the driver's objects."""

import itertools
from collections.abc import Iterable
from typing import Generic, TypeVar

from baikal.driver.errors import CudaError, Error

T = TypeVar("T")

# No number is given twice, so a stale handle, or one of another kind, never names something else.
_numbers = itertools.count(0x1000, 0x10)


class Handles(Generic[T]):
    def __init__(self, error: Error = Error.INVALID_RESOURCE_HANDLE) -> None:
        self._error = error
        self._objects: dict[int, T] = {}

    def add(self, value: T) -> int:
        handle = next(_numbers)
        self._objects[handle] = value
        return handle

    def __getitem__(self, handle: int) -> T:
        try:
            return self._objects[handle]
        except KeyError:
            raise CudaError(self._error) from None

    def pop(self, handle: int) -> T:
        value = self[handle]
        del self._objects[handle]
        return value

    def handle_of(self, value: T) -> int:
        """0 if it has none any more."""
        return next((handle for handle, each in self._objects.items() if each is value), 0)

    def values(self) -> Iterable[T]:
        return self._objects.values()
