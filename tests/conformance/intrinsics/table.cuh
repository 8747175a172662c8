// Macros that turn a table of expressions into a kernel. Each launch evaluates one row for many
// inputs, and describes that row in a `Row`.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

typedef unsigned long long u64;

// Must match `Row` in mod.rs. For an integer result, `fraction_bits` is 0.
struct Row {
    unsigned fraction_bits, part_bits, ulps, floor;
    char text[240];
};

template <class To, class From> __device__ To bits_as(From from) {
    To to;
    memcpy((void *)&to, &from, sizeof to);
    return to;
}

template <class T> __device__ u64 bits_of(T value) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

template <class T> struct Format { enum { fraction = 0, part = 64 }; };
#define FORMAT(T, fraction_bits, part_bits) template <> struct Format<T> { enum { fraction = fraction_bits, part = part_bits }; };
FORMAT(float, 23, 32) FORMAT(float2, 23, 32) FORMAT(double, 52, 64)
FORMAT(__half, 10, 16) FORMAT(__half2, 10, 16) FORMAT(__half_raw, 10, 16) FORMAT(__half2_raw, 10, 16)
FORMAT(__nv_bfloat16, 7, 16) FORMAT(__nv_bfloat162, 7, 16) FORMAT(__nv_bfloat16_raw, 7, 16)

__device__ __noinline__ void describe(Row *row, unsigned fraction_bits, unsigned part_bits, unsigned ulps, unsigned floor, const char *text) {
    if (blockIdx.x + threadIdx.x > 0) return;
    row->fraction_bits = fraction_bits, row->part_bits = part_bits, row->ulps = ulps, row->floor = floor;
    for (int i = 0; i + 1 < sizeof row->text && text[i]; i++) row->text[i] = text[i];
}

template <class T> __device__ void put(T value, u64 *result, Row *row, unsigned ulps, unsigned floor, const char *text) {
    *result = bits_of(value);
    describe(row, Format<T>::fraction, Format<T>::part, ulps, floor, text);
}

// A row whose results on two devices may differ by `ulps` units in the last place, or by 2^-floor.
#define WITHIN(ulps, floor, ...) if (which == rows++) return put((__VA_ARGS__), result, row, ulps, floor, #__VA_ARGS__);
#define NEAR(ulps, ...) WITHIN(ulps, 0, __VA_ARGS__)
#define EXACT(...) NEAR(0, __VA_ARGS__)
// A row for each of the four rounding modes of an intrinsic.
#define MODES(name, ...) EXACT(name##_rn(__VA_ARGS__)) EXACT(name##_rz(__VA_ARGS__)) EXACT(name##_ru(__VA_ARGS__)) EXACT(name##_rd(__VA_ARGS__))
// What an atomic returns, and what it leaves in a cell that held x.
#define ATOMIC(name, ...) EXACT(*cell = x, name(cell, __VA_ARGS__)) EXACT(*cell = x, name(cell, __VA_ARGS__), *cell)

// The inputs are x, y and z, and a small whole number n.
#define TABLE(name, T) \
    extern "C" __global__ void name(unsigned which, const u64 *inputs, u64 *results, Row *row) { \
        const unsigned index = blockIdx.x * blockDim.x + threadIdx.x; \
        const T x = bits_as<T>(inputs[3 * index]), y = bits_as<T>(inputs[3 * index + 1]), z = bits_as<T>(inputs[3 * index + 2]); \
        const int n = int(index * 7919 % 601) - 300; \
        u64 *const result = results + index; \
        T *const cell = (T *)result; \
        (void)y, (void)z, (void)n, (void)cell; \
        unsigned rows = 0;
#define END }
