// Calls CUB or cuRAND for one `Primitive`, which the macro PRIMITIVE_<name> picks.
#include <cuda_runtime.h>

#if defined(PRIMITIVE_Sum) || defined(PRIMITIVE_Argmax)
#include <cub/device/device_reduce.cuh>
#elif defined(PRIMITIVE_Scan)
#include <cub/device/device_scan.cuh>
#elif defined(PRIMITIVE_Select)
#include <cub/device/device_select.cuh>
#elif defined(PRIMITIVE_Histogram)
#include <cub/device/device_histogram.cuh>
#elif defined(PRIMITIVE_Uniform)
#include <curand.h>
#else
#include <cub/device/device_radix_sort.cuh>

#ifdef PRIMITIVE_SortF32
using Key = float;
#else
using Key = unsigned;
#endif

// Copies a sort's result to `home` if it is not there, as after an odd number of passes.
template <class T> static cudaError_t bring_home(cub::DoubleBuffer<T> sorted, void *home, int length, cudaStream_t stream) {
    if (sorted.Current() == home) return cudaSuccess;
    return cudaMemcpyAsync(home, sorted.Current(), sizeof(T) * length, cudaMemcpyDeviceToDevice, stream);
}
#endif

// Queues the primitive on a job's memory, and returns 0 or the library's error. If `scratch` is null,
// it only sets `bytes` to the scratch that is needed. `spare` has 8 bytes for each element.
extern "C" int run(void *scratch, size_t &bytes, void *const *memory, void *spare, int length, cudaStream_t stream) {
#if defined(PRIMITIVE_Sum)
    return cub::DeviceReduce::Sum(scratch, bytes, (const float *)memory[0], (float *)memory[1], length, stream);
#elif defined(PRIMITIVE_Argmax)
    long long *index = (long long *)memory[1];
    return cub::DeviceReduce::ArgMax(scratch, bytes, (const float *)memory[0], (float *)(index + 1), index, length, stream);
#elif defined(PRIMITIVE_Scan)
    return cub::DeviceScan::InclusiveSum(scratch, bytes, (const float *)memory[0], (float *)memory[1], length, stream);
#elif defined(PRIMITIVE_Select)
    return cub::DeviceSelect::Flagged(scratch, bytes, (const unsigned *)memory[0], (const unsigned char *)memory[1],
                                      (unsigned *)memory[2], (long long *)memory[3], length, stream);
#elif defined(PRIMITIVE_Histogram)
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, (const float *)memory[0], (unsigned *)memory[1], 257, -1.0f, 1.0f,
                                               length, stream);
#elif defined(PRIMITIVE_Uniform)
    static curandGenerator_t generator;
    if (scratch) return curandGenerateUniform(generator, (float *)memory[0], length);
    bytes = 0;
    if (!generator)
        if (int error = curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10)) return error;
    return curandSetStream(generator, stream);
#elif defined(PRIMITIVE_SortPairs)
    cub::DoubleBuffer<Key> keys((Key *)memory[2], (Key *)spare), values((Key *)memory[3], (Key *)spare + length);
    if (int error = cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, length, 0, 32, stream)) return error;
    if (int error = bring_home(keys, memory[2], length, stream)) return error;
    return bring_home(values, memory[3], length, stream);
#else
    cub::DoubleBuffer<Key> keys((Key *)memory[1], (Key *)spare);
    if (int error = cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, length, 0, 32, stream)) return error;
    return bring_home(keys, memory[1], length, stream);
#endif
}
