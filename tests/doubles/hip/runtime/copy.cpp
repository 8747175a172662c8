// The HIP double's copies and fills.

#include <algorithm>
#include <climits>

#include "objects.h"

namespace {

cudaMemcpyKind kind_of(hipMemcpyKind kind) {
    switch (kind) {
        SAME(MemcpyHostToHost); SAME(MemcpyHostToDevice); SAME(MemcpyDeviceToHost); SAME(MemcpyDeviceToDevice); SAME(MemcpyDefault);
        UNKNOWN(kind);
    }
}

// The allocation that holds a copy's source or target. Pageable memory has none.
struct Side {
    std::optional<Allocation> memory;

    explicit Side(const void *address) : memory(allocation_at(address)) {}
    bool is(Origin origin) const { return memory && memory->origin == origin; }
    bool is_on_device() const { return memory && !memory->is_on_host() && !is(Origin::Managed); }
    bool is_foreign_to(hipStream_t stream) const { return is_on_device() && memory->device != owner(stream); }
    bool is_mapped() const { return is(Origin::Mapping) || (is(Origin::Pool) && HIP_VERSION_MAJOR >= 7); }
};

// Returns whether the source or target is on a device other than the stream's. Refuses such a copy
// if either side is mapped virtual memory.
bool check_sides(const Side &from, const Side &to, hipStream_t stream) {
    const bool crosses = from.is_foreign_to(stream) || to.is_foreign_to(stream);
    if (crosses && (from.is_mapped() || to.is_mapped())) refuse("a device would touch another's mapping, and fault");
    return crosses;
}

// Blocks wherever AMD's copy would. AMD treats managed memory as host memory.
void block_if_amd_does(const Side &from, const Side &to, bool crosses, hipStream_t stream) {
    const bool blocks = (!from.is_on_device() && !to.is_on_device()) || (crosses && card_lacks(PEER_ACCESS));
    if (blocks && !is_capturing(stream)) forward(cudaStreamSynchronize(twin(stream)));
}

void copy_flat(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, hipStream_t stream) {
    const Side source(from), target(to);
    const bool crosses = check_sides(source, target, stream);
    forward(cudaMemcpyAsync(to, from, bytes, kind, twin(stream)));
    block_if_amd_does(source, target, crosses, stream);
}

// Checks a side of a 3D copy that is not an array.
void check_linear(const hipPitchedPtr &linear, const hipPos &at, hipExtent bytes, size_t texel_bytes) {
    if (at.x || at.y || at.z) refuse("a position in linear memory");
    require(linear.pitch < INT_MAX && linear.ysize >= bytes.height);
    const char *start = static_cast<const char *>(linear.ptr);
    const char *end = start + ((bytes.depth - 1) * linear.ysize + bytes.height - 1) * linear.pitch + bytes.width;
    // Unlike a flat copy, a pitched copy cannot continue into the next mapping.
    if (const std::optional<Allocation> memory = allocation_at(start)) require(end <= memory->start + memory->bytes);
    if (linear.xsize != 0) refuse("AMD would want room for whole slices of that width");
    if (uintptr_t(start) % std::min<size_t>(texel_bytes, 4)) refuse("AMD would round the address down");
}

// Checks a fill's target. Before ROCm 7.2, also refuses the fills that AMD gets wrong.
void check_fill(const void *to, hipStream_t stream) {
    const Side target(to);
    require(target.memory.has_value());
    if (HIP_VERSION >= 70200000) return;
    if (target.memory->is_on_host()) refuse("AMD would block, and a graph would fill host memory only at instantiation");
    if (is_capturing(stream)) refuse("a graph would keep the value where later work overwrites it");
}

}  // namespace

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
    HIP({ forward(cudaMemcpy(to, from, bytes, kind_of(kind))); });
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    HIP({ copy_flat(to, from, bytes, kind_of(kind), stream); });
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
    HIP({ copy_flat(to, from, bytes, cudaMemcpyDeviceToDevice, stream); });
}

hipError_t hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t bytes, hipStream_t stream) {
    HIP({
        if (is_capturing(stream)) refuse("AMD would run it at once, and record nothing");
        for (const auto &[side, device] : {std::pair(Side(to), to_device), {Side(from), from_device}})
            if (!side.memory || side.memory->device != device) refuse("an address is not its device's");
        copy_flat(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
    });
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *copy, hipStream_t stream) {
    HIP({
        const hipExtent extent = copy->extent;
        size_t texel_bytes = 1;
        for (hipArray_t array : {copy->srcArray, copy->dstArray}) {
            if (!array) continue;
            if (owner(array) != owner(stream)) refuse("the array is not of the stream's device");
            texel_bytes = shape_of(array).texel_bytes;
        }
        if (copy->srcArray && copy->dstArray) {
            const cudaExtent from = shape_of(copy->srcArray).extent, to = shape_of(copy->dstArray).extent;
            if (from.width != to.width || from.height != to.height || from.depth != to.depth) refuse("the arrays are of two shapes");
        }
        const hipExtent bytes = {extent.width * texel_bytes, extent.height, extent.depth};
        if (!copy->srcArray) check_linear(copy->srcPtr, copy->srcPos, bytes, texel_bytes);
        if (!copy->dstArray) check_linear(copy->dstPtr, copy->dstPos, bytes, texel_bytes);

        const Side source(copy->srcPtr.ptr), target(copy->dstPtr.ptr);
        const bool is_linear = !copy->srcArray && !copy->dstArray, has_managed = source.is(Origin::Managed) || target.is(Origin::Managed);
        if (check_sides(source, target, stream) && card_lacks(PEER_ACCESS)) refuse("AMD would overrun its staging buffer");
        if (is_linear && has_managed && copy->kind == hipMemcpyDeviceToDevice && is_capturing(stream))
            refuse("a graph would make the copy only at instantiation");

        const auto pitched = [&](const hipPitchedPtr &p) { return cudaPitchedPtr{p.ptr, p.pitch, p.ptr ? bytes.width : 0, p.ysize}; };
        cudaMemcpy3DParms translated = {};
        translated.srcArray = copy->srcArray ? twin(copy->srcArray) : nullptr;
        translated.dstArray = copy->dstArray ? twin(copy->dstArray) : nullptr;
        translated.srcPtr = pitched(copy->srcPtr);
        translated.dstPtr = pitched(copy->dstPtr);
        translated.srcPos = {copy->srcPos.x, copy->srcPos.y, copy->srcPos.z};
        translated.dstPos = {copy->dstPos.x, copy->dstPos.y, copy->dstPos.z};
        translated.extent = {extent.width, extent.height, extent.depth};
        translated.kind = kind_of(copy->kind);
        forward(cudaMemcpy3DAsync(&translated, twin(stream)));
        if (is_linear) block_if_amd_does(source, target, false, stream);
    });
}

hipError_t hipMemsetAsync(void *to, int byte, size_t bytes, hipStream_t stream) {
    HIP({
        check_fill(to, stream);
        forward(cudaMemsetAsync(to, byte, bytes, twin(stream)));
    });
}

hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t stream) {
    HIP({
        check_fill(to, stream);
        forward(cuMemsetD16Async(CUdeviceptr(to), value, count, twin(stream)));
    });
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
    HIP({
        check_fill(to, stream);
        forward(cuMemsetD32Async(CUdeviceptr(to), value, count, twin(stream)));
    });
}
