#!/usr/bin/env python3
"""The dlpack example against real frameworks. One that is missing shows as skipped.

Usage: test_dlpack.py LIBRARY [unittest's arguments]

GPU_RT_TEST_FRAMEWORKS, such as numpy,torch,cupy, lists those that must not be missing.
"""

import gc
import importlib
import os
import subprocess
import sys
import textwrap
import unittest
import weakref
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent.parent / "examples/dlpack"))
bridge = importlib.import_module("bridge")

PATH = os.path.abspath(sys.argv.pop(1))
rust = bridge.Library(PATH)


def need(name, has_gpu=None):
    try:
        module = importlib.import_module(name)
        if has_gpu and not has_gpu(module):
            raise ImportError(f"{name} has no GPU")
        return module
    except ImportError as error:
        if name in os.environ.get("GPU_RT_TEST_FRAMEWORKS", "").split(","):
            raise
        raise unittest.SkipTest(str(error)) from None


def advanced(value, steps):
    times, plus = 1664525, 1013904223
    while steps:
        if steps & 1:
            value = (value * times + plus) % 2**32
        times, plus, steps = times * times % 2**32, (times * plus + plus) % 2**32, steps >> 1
    return value


def each_advanced(values, steps):
    return [each_advanced(value, steps) for value in values] if isinstance(values, list) else advanced(values, steps)


class Unversioned:
    """A producer or a consumer that predates DLPack 1."""

    def __init__(self, tensor):
        self.tensor, self.__dlpack_device__ = tensor, tensor.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)


class Framework:
    """The tests that every framework must pass."""

    def test_strided_views_are_read_where_they_lie(self):
        cube = self.numbers(60).reshape(3, 4, 5)
        for view in [cube, cube.swapaxes(0, 2), cube[1:, ::2, 1:4], cube[:, 1], cube[:0], cube[1:2, 2:3, 3].reshape(())]:
            result = self.module.from_dlpack(rust.advance(view, 3))
            self.assertEqual((tuple(result.shape), result.tolist()), (tuple(view.shape), each_advanced(view.tolist(), 3)))

    def test_an_output_is_not_copied_and_lives_as_long_as_its_tensor(self):
        output = rust.advance(self.numbers(1000), 1)
        tensor, device = self.module.from_dlpack(output), output.__dlpack_device__()
        self.assertEqual(self.address(tensor), output.address)
        del output
        self.assertGreaterEqual(rust.trim(device), 4000)
        self.assertEqual(tensor.tolist(), each_advanced(list(range(1000)), 1))
        del tensor
        self.assertEqual(rust.trim(device), 0)

    def test_a_capsule_that_nobody_takes_is_released(self):
        output = rust.advance(self.numbers(10), 1)
        output.__dlpack__(), output.__dlpack__(max_version=(1, 0))
        device = output.__dlpack_device__()
        del output
        self.assertEqual(rust.trim(device), 0)

    def test_the_unversioned_form_works_both_ways(self):
        output = rust.advance(Unversioned(self.numbers(4)), 2)
        self.assertEqual(self.module.from_dlpack(Unversioned(output)).tolist(), each_advanced([0, 1, 2, 3], 2))

    def test_another_type_is_refused_by_name(self):
        with self.assertRaisesRegex(BufferError, "holds float32, not uint32"):
            rust.advance(self.numbers(4).view(self.module.float32), 1)

    def test_exit_with_tensors_in_flight_is_quiet(self):
        program = f"""
            import bridge, {self.module.__name__}
            rust = bridge.Library({PATH!r})
            kept = {self.module.__name__}.from_dlpack(rust.advance({self.ONES}, 1))
            rust.advance({self.ONES}, 100000)
        """
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        ended = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, env=variables, check=False)
        self.assertEqual((ended.returncode, ended.stderr), (0, b""))

    def tearDown(self):
        gc.collect()


class NumPy(Framework, unittest.TestCase):
    ONES = "numpy.ones(100, numpy.uint32)"

    @classmethod
    def setUpClass(cls):
        cls.module = need("numpy")

    def numbers(self, count):
        return self.module.arange(count, dtype=self.module.uint32)

    def address(self, array):
        return array.ctypes.data

    def test_reversed_and_broadcast_views_work(self):
        row = self.numbers(5)
        for view in [row[::-2], self.module.broadcast_to(row, (2, 5))]:
            self.assertEqual(self.module.from_dlpack(rust.advance(view, 1)).tolist(), each_advanced(view.tolist(), 1))

    def test_an_input_is_kept_until_its_work_ends_and_is_then_given_back(self):
        array = self.numbers(64)
        watch, output = weakref.ref(array), rust.advance(array, 1_000_000)
        del array
        self.assertIsNotNone(watch())
        self.assertEqual(self.module.from_dlpack(output).tolist(), each_advanced(list(range(64)), 1_000_000))
        rust.trim(output.__dlpack_device__())
        self.assertIsNone(watch())


class OnGpu(Framework):
    """Tests stream handover: each side is slowed in turn, so a missing wait gives wrong values.

    The last of the streams is not a default one.
    """

    SLOW = 30_000_000

    def test_we_wait_for_the_producers_stream(self):
        for stream in self.streams():
            with self.subTest(stream), stream:
                source, tensor = self.numbers(64), self.numbers(128)[64:]
                self.module.from_dlpack(rust.advance(tensor, 1)).tolist()
                self.dawdle()
                tensor[:] = source
                self.assertEqual(self.module.from_dlpack(rust.advance(tensor, 1)).tolist(), each_advanced(list(range(64)), 1))

    def test_the_consumers_stream_waits_for_us_and_the_host_does_not(self):
        for stream in self.streams():
            with self.subTest(stream), stream:
                copy = self.numbers(64)
                # A kernel's first launch may wait for the device.
                copy[:] = self.numbers(64)
                tensor = self.module.from_dlpack(rust.advance(self.numbers(64), self.SLOW))
                copy[:] = tensor
                self.assertFalse(self.is_idle())
                self.assertEqual(copy.tolist(), each_advanced(list(range(64)), self.SLOW))
                del tensor

    def test_memory_is_not_reused_under_the_consumers_queued_work_on_a_default_stream(self):
        for stream in self.streams()[:-1]:
            with self.subTest(stream), stream:
                source, copy = self.numbers(64), self.numbers(64)
                tensor = self.module.from_dlpack(rust.advance(source, 1))
                # Made now, so that they are ready without waiting for this stream.
                others = [rust.advance(source, 2) for _ in range(4)]
                self.dawdle()
                copy[:] = tensor
                del tensor
                others = [rust.advance(other, 1) for other in others]
                self.assertEqual(copy.tolist(), each_advanced(list(range(64)), 1))


class PyTorch(OnGpu, unittest.TestCase):
    ONES = "torch.ones(100, dtype=torch.int32, device='cuda').view(torch.uint32)"

    @classmethod
    def setUpClass(cls):
        cls.module = need("torch", lambda torch: torch.cuda.is_available())

    def numbers(self, count):
        return self.module.arange(count, dtype=self.module.int32, device="cuda").view(self.module.uint32)

    def address(self, tensor):
        return tensor.data_ptr()

    def streams(self):
        cuda = self.module.cuda
        return [cuda.stream(cuda.default_stream()), cuda.stream(cuda.Stream())]

    def dawdle(self):
        self.module.cuda._sleep(200_000_000)

    def is_idle(self):
        return self.module.cuda.current_stream().query()

    def test_an_input_is_given_back(self):
        cuda = self.module.cuda
        rust.trim(self.numbers(1).__dlpack_device__())
        before = cuda.memory_allocated()
        output = rust.advance(self.numbers(1 << 20), 1)
        self.assertEqual(cuda.memory_allocated(), before + (4 << 20))
        rust.trim(output.__dlpack_device__())
        self.assertEqual(cuda.memory_allocated(), before)


class CuPy(OnGpu, unittest.TestCase):
    ONES = "cupy.ones(100, cupy.uint32)"

    @classmethod
    def setUpClass(cls):
        cls.module = need("cupy", lambda cupy: cupy.cuda.is_available())
        source = 'extern "C" __global__ void spin() { for (long long start = clock64(); clock64() - start < 200000000;) {} }'
        cls.spin = cls.module.RawKernel(source, "spin")
        cls.spin.compile()

    def numbers(self, count):
        return self.module.arange(count, dtype=self.module.uint32)

    def address(self, array):
        return array.data.ptr

    def streams(self):
        stream = self.module.cuda.Stream
        return [stream.null, stream.ptds, stream(non_blocking=True)]

    def test_a_tensor_outlives_the_stream_that_it_was_made_for(self):
        with self.module.cuda.Stream(non_blocking=True) as stream:
            tensor = self.module.from_dlpack(rust.advance(self.numbers(64), 1))
            stream.synchronize()
        del stream
        gc.collect()
        self.assertEqual(tensor.tolist(), each_advanced(list(range(64)), 1))
        device = tensor.__dlpack_device__()
        del tensor
        self.assertEqual(rust.trim(device), 0)

    def dawdle(self):
        self.spin((1,), (1,), ())

    def is_idle(self):
        return self.module.cuda.get_current_stream().done


if __name__ == "__main__":
    unittest.main(verbosity=2)
