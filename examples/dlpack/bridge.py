"""Python's side of DLPack, for the library that lib.rs builds.

cargo build --release --example dlpack
python3 examples/dlpack/bridge.py target/release/examples/libdlpack.so
"""

import ctypes
import sys
from ctypes import byref, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p, py_object
from typing import Any

# A capsule's name before and after a consumer takes its tensor, by whether it is versioned. A
# capsule keeps a pointer to its name, so these strings must never be freed.
FRESH = {True: b"dltensor_versioned", False: b"dltensor"}
USED = {True: b"used_dltensor_versioned", False: b"used_dltensor"}
NO_STREAM = -2


def python_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
is_named = python_function("PyCapsule_IsValid", c_int, py_object, c_char_p)
pointer_in = python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename = python_function("PyCapsule_SetName", c_int, py_object, c_char_p)


def check(message: bytes | None) -> None:
    if message is not None:
        raise BufferError(message.decode())


class Library:
    def __init__(self, path: str) -> None:
        # PyDLL holds the GIL during each call, so two threads never use an output at once.
        self.rust = ctypes.PyDLL(path)
        for name in ["stream_for", "advance", "export", "trim"]:
            getattr(self.rust, name).restype = c_char_p
        self.rust.locate.restype = c_uint64

    def advance(self, tensor: Any, steps: int) -> "Output":
        """Queues a kernel on a uint32 tensor of any framework."""
        number = c_int64(NO_STREAM)
        check(self.rust.stream_for(*map(c_int32, tensor.__dlpack_device__()), byref(number)))
        stream = None if number.value == NO_STREAM else number.value
        try:
            capsule = tensor.__dlpack__(stream=stream, max_version=(1, 1))
        except TypeError:
            capsule = tensor.__dlpack__(stream=stream)
        is_versioned = bool(is_named(capsule, FRESH[True]))
        pointer = c_void_p(pointer_in(capsule, FRESH[is_versioned]))
        rename(capsule, USED[is_versioned])
        handle = c_void_p()
        check(self.rust.advance(pointer, c_bool(is_versioned), c_uint32(steps), byref(handle)))
        return Output(self.rust, handle)

    def trim(self, device: tuple[int, int]) -> int:
        """Releases the inputs of finished kernels, and returns the bytes that are still in use."""
        used = c_size_t()
        check(self.rust.trim(*map(c_int32, device), byref(used)))
        return used.value


class Output:
    """A result of Library.advance, which any framework's from_dlpack accepts."""

    def __init__(self, rust: ctypes.CDLL, handle: c_void_p) -> None:
        self.rust, self.handle = rust, handle
        self.device = (c_int32 * 2)()
        self.address: int = rust.locate(handle, self.device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device[0], self.device[1]

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in [None, self.__dlpack_device__()]:
            raise BufferError("an output is never copied")
        is_versioned, tensor = max_version is not None and max_version[0] >= 1, c_void_p()
        number = None if stream is None else byref(c_int64(stream))
        check(self.rust.export(self.handle, number, c_bool(is_versioned), byref(tensor)))
        return new_capsule(tensor, FRESH[is_versioned], self.rust.capsule_destructor)

    def __del__(self) -> None:
        self.rust.release(self.handle)


if __name__ == "__main__":
    import numpy

    numbers = numpy.arange(6, dtype=numpy.uint32).reshape(2, 3).T
    result = numpy.from_dlpack(Library(sys.argv[1]).advance(numbers, 1))
    print(result)
    sys.exit(0 if numpy.array_equal(result, numbers * 1664525 + 1013904223) else "it differs from NumPy's")
