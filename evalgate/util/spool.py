"""Parks large values in a nameless temporary file, so that memory does not grow with the outputs."""

import os
import pickle
import tempfile
import weakref
from functools import cached_property
from typing import IO, Any, Generic, TypeVar

T = TypeVar("T", covariant=True)
Value = TypeVar("Value")

LARGEST_IN_MEMORY = 2048


class Parked(Generic[T]):
    """A value that may be on disk. This base class keeps it in memory."""

    __slots__ = ("_value",)

    def __init__(self, value: T) -> None:
        self._value = value

    def get(self) -> T:
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process has another file, so the value itself travels.
        return Parked, (self.get(),)


class _OnDisk(Parked[T]):
    __slots__ = ("_length", "_offset", "_spool")

    def __init__(self, spool: "Spool", offset: int, length: int) -> None:
        self._spool, self._offset, self._length = spool, offset, length

    def get(self) -> T:
        # Only this process can write the file.
        value: T = pickle.loads(os.pread(self._spool.file.fileno(), self._length, self._offset))
        return value


class Spool:
    """Parks values in a file that is made on first use, and deleted with the last value in it."""

    def __init__(self, *, on_disk: bool = True) -> None:
        self._on_disk = on_disk

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def park(self, value: Value) -> Parked[Value]:
        is_small = isinstance(value, str) and len(value) <= LARGEST_IN_MEMORY
        if not self._on_disk or is_small or len(data := pickle.dumps(value)) <= LARGEST_IN_MEMORY:
            return Parked(value)
        offset = self.file.tell()
        self.file.write(data)
        self.file.flush()
        return _OnDisk(self, offset, len(data))
