// Test data that any thread can compute, so that it can work out a result with a serial loop.
#pragma once

#include "../check.cuh"

__device__ inline unsigned noise(int i) {
    unsigned x = (i + 1) * 2654435761u;
    return (x ^ x >> 15) * 2246822519u >> 3;
}
__device__ inline int number(int i) { return int(noise(i) % 1000) - 400; }
__device__ inline int sum(int begin, int end) {
    int total = 0;
    for (int i = begin; i < end; i++) total += number(i);
    return total;
}

// The map x -> scale * x + shift. Composing maps does not commute.
struct Map {
    unsigned scale, shift;
    short count;
    __device__ bool operator==(const Map &other) const { return scale == other.scale && shift == other.shift && count == other.count; }
};
struct Compose {
    __device__ Map operator()(const Map &a, const Map &b) const { return {a.scale * b.scale, a.shift * b.scale + b.shift, short(a.count + b.count)}; }
};
__device__ inline Map map(int i) { return {noise(i) | 1, noise(i + 5000), 1}; }
__device__ inline Map composed(int begin, int end) {
    Map total = {1, 0, 0};
    for (int i = begin; i < end; i++) total = Compose()(total, map(i));
    return total;
}
