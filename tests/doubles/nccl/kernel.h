// The host code that the mock NCCL (calls.cpp) runs on a stream, in place of a kernel.
#pragma once

// Skip CUDA's 16-bit and 8-bit float headers. They include headers that this project does not
// download, and nccl.h uses nothing from them.
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
#define __CUDA_FP8_H__
#include <nccl.h>

#include <algorithm>
#include <cstring>

#include "wire.h"

inline void require(bool condition, const char *complaint) {
    if (!condition) fprintf(stderr, "NCCL double: %s\n", complaint), abort();
}

enum class Kind { AllReduce, Reduce, ReduceScatter, Broadcast, AllGather, Send, Receive };

struct Operation {
    Kind kind;
    const void *input;
    void *output;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t how;
    int root_or_peer;
    // The name of the operation's message files, set when it is queued.
    std::string name = {};
};

// The upper half of a float.
struct Bfloat16 {
    uint16_t bits;
    Bfloat16(float value = 0) : bits(__builtin_bit_cast(uint32_t, value) >> 16) {}
    operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
};

// Calls `visit` with a zero of the C++ type that `type` names.
template <class Visit> auto with_type(ncclDataType_t type, Visit visit) {
    switch (type) {
    case ncclInt8: return visit(int8_t{});
    case ncclUint8: return visit(uint8_t{});
    case ncclInt32: return visit(int32_t{});
    case ncclUint32: return visit(uint32_t{});
    case ncclInt64: return visit(int64_t{});
    case ncclUint64: return visit(uint64_t{});
    case ncclFloat16: return visit(_Float16{});
    case ncclBfloat16: return visit(Bfloat16{});
    case ncclFloat32: return visit(float{});
    default: return require(type == ncclFloat64, "an unknown type"), visit(double{});
    }
}

inline size_t bytes_of(const Operation &operation) {
    return operation.count * with_type(operation.type, [](auto zero) { return sizeof zero; });
}

// Reduces the ranks' inputs element by element, from element `start`, into the operation's output.
inline void reduce(const Operation &operation, const std::vector<std::string> &inputs, size_t start) {
    with_type(operation.type, [&](auto zero) {
        using T = decltype(zero);
        using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
        for (size_t index = 0; index < operation.count; index++) {
            auto of = [&](size_t rank) { return Wide(reinterpret_cast<const T *>(inputs[rank].data())[start + index]); };
            Wide result = of(0);
            for (size_t rank = 1; rank < inputs.size(); rank++) {
                if (operation.how == ncclProd) result *= of(rank);
                else if (operation.how == ncclMin) result = std::min(result, of(rank));
                else if (operation.how == ncclMax) result = std::max(result, of(rank));
                else result += of(rank);
            }
            static_cast<T *>(operation.output)[index] = T(operation.how == ncclAvg ? result / Wide(inputs.size()) : result);
        }
    });
}

// Runs one group on this rank: sends every input, then receives and computes every output, then
// waits until each point-to-point send has been received. In a collective, every rank sends its
// whole input to every rank.
inline void run(Wire &wire, const std::vector<Operation> &operations) {
    auto involves = [](const Operation &operation, int peer, Kind one_way) {
        bool is_message = operation.kind == Kind::Send || operation.kind == Kind::Receive;
        return !is_message || (operation.kind == one_way && operation.root_or_peer == peer);
    };
    auto input_bytes = [&](const Operation &operation) {
        return bytes_of(operation) * (operation.kind == Kind::ReduceScatter ? wire.size : 1);
    };
    for (auto &operation : operations)
        for (int peer = 0; peer < wire.size; peer++)
            if (!wire.is_aborted && involves(operation, peer, Kind::Send))
                Wire::put(wire.path(operation.name, wire.rank, peer), operation.input, input_bytes(operation));

    for (auto &operation : operations) {
        std::vector<std::string> inputs;
        for (int peer = 0; peer < wire.size; peer++) {
            if (!involves(operation, peer, Kind::Receive)) continue;
            auto path = wire.path(operation.name, peer, wire.rank);
            if (!wire.wait(peer, path)) return;
            inputs.push_back(Wire::take(path));
            require(inputs.back().size() == input_bytes(operation), "the ranks' lengths differ");
        }
        size_t bytes = bytes_of(operation);
        auto output = static_cast<char *>(operation.output);
        switch (operation.kind) {
        case Kind::Send: break;
        case Kind::Receive: memcpy(output, inputs[0].data(), bytes); break;
        case Kind::Broadcast: memcpy(output, inputs[operation.root_or_peer].data(), bytes); break;
        case Kind::AllGather:
            for (auto &input : inputs) output = std::copy(input.begin(), input.end(), output);
            break;
        case Kind::ReduceScatter: reduce(operation, inputs, operation.count * wire.rank); break;
        case Kind::Reduce:
            if (operation.root_or_peer != wire.rank) break;
            [[fallthrough]];
        case Kind::AllReduce: reduce(operation, inputs, 0);
        }
    }
    for (auto &operation : operations)
        if (int peer = operation.root_or_peer; operation.kind == Kind::Send)
            wire.wait(peer, wire.path(operation.name, wire.rank, peer), false);
}
