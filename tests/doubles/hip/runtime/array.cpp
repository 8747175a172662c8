// The HIP double's arrays, textures and surfaces.

#include <tuple>

#include "objects.h"

namespace {

void require_images() { require(!card_lacks(IMAGES), hipErrorNotSupported); }

cudaChannelFormatKind kind_of(hipChannelFormatKind kind) {
    switch (kind) {
        SAME(ChannelFormatKindSigned); SAME(ChannelFormatKindUnsigned); SAME(ChannelFormatKindFloat);
        UNKNOWN(kind);
    }
}

cudaChannelFormatDesc channels_of(const hipChannelFormatDesc &format) { return {format.x, format.y, format.z, format.w, kind_of(format.f)}; }

cudaResourceDesc resource_of(const hipResourceDesc &resource) {
    cudaResourceDesc translated = {};
    const auto &[array, linear, rows] = std::tie(resource.res.array.array, resource.res.linear, resource.res.pitch2D);
    switch (resource.resType) {
        case hipResourceTypeArray:
            translated.resType = cudaResourceTypeArray;
            translated.res.array.array = twin(array);
            return translated;
        case hipResourceTypeLinear:
            translated.resType = cudaResourceTypeLinear;
            translated.res.linear = {linear.devPtr, channels_of(linear.desc), linear.sizeInBytes};
            return translated;
        case hipResourceTypePitch2D:
            translated.resType = cudaResourceTypePitch2D;
            translated.res.pitch2D = {rows.devPtr, channels_of(rows.desc), rows.width, rows.height, rows.pitchInBytes};
            return translated;
        UNKNOWN(resource.resType);
    }
}

cudaTextureAddressMode mode_of(hipTextureAddressMode addressing) {
    switch (addressing) {
        SAME(AddressModeWrap); SAME(AddressModeClamp); SAME(AddressModeMirror); SAME(AddressModeBorder);
        UNKNOWN(addressing);
    }
}

cudaTextureFilterMode mode_of(hipTextureFilterMode filter) {
    switch (filter) {
        SAME(FilterModePoint); SAME(FilterModeLinear);
        UNKNOWN(filter);
    }
}

cudaTextureReadMode mode_of(hipTextureReadMode read) {
    switch (read) {
        SAME(ReadModeElementType); SAME(ReadModeNormalizedFloat);
        UNKNOWN(read);
    }
}

}  // namespace

ArrayShape shape_of(hipArray_t array) {
    cudaChannelFormatDesc format;
    cudaExtent extent;
    forward(cudaArrayGetInfo(&format, &extent, nullptr, twin(array)));
    return {extent, size_t(format.x + format.y + format.z + format.w) / 8};
}

hipError_t hipMalloc3DArray(hipArray_t *array, const hipChannelFormatDesc *format, hipExtent extent, unsigned flags) {
    HIP({
        require_images();
        const cudaChannelFormatDesc channels = channels_of(*format);
        const unsigned translated = translate_flags(flags, {{hipArrayLayered, cudaArrayLayered}, {hipArraySurfaceLoadStore, cudaArraySurfaceLoadStore}});
        create(array, [&](auto made) { return cudaMalloc3DArray(made, &channels, {extent.width, extent.height, extent.depth}, translated); });
    });
}

hipError_t hipFreeArray(hipArray_t array) {
    HIP({ forward(cudaFreeArray(take(array))); });
}

hipError_t hipCreateTextureObject(hipTextureObject_t *texture, const hipResourceDesc *resource, const hipTextureDesc *sampling,
                                  const hipResourceViewDesc *view) {
    HIP({
        require_images();
        if (view || sampling->sRGB || sampling->maxAnisotropy) refuse("a view, sRGB or anisotropy");
        const bool is_array = resource->resType == hipResourceTypeArray;
        const cudaExtent extent = is_array ? shape_of(resource->res.array.array).extent : cudaExtent{};
        const bool filters_volume = extent.depth > 0 && sampling->filterMode == hipFilterModeLinear;
        require(sampling->mipmapLevelBias == 0 && !(filters_volume && card_lacks(VOLUME_FILTERING)), hipErrorNotSupported);
        const bool has_rows = extent.height > 0 || resource->resType == hipResourceTypePitch2D;
        if (HIP_VERSION_MAJOR < 7 && has_rows && sampling->addressMode[1] != sampling->addressMode[0]) refuse("ROCm 6 would use x's mode for y");
        // AMD ignores the border's colour.
        cudaTextureDesc translated = {};
        for (int axis = 0; axis < 3; axis++) translated.addressMode[axis] = mode_of(sampling->addressMode[axis]);
        translated.filterMode = mode_of(sampling->filterMode);
        translated.mipmapFilterMode = mode_of(sampling->mipmapFilterMode);
        translated.readMode = mode_of(sampling->readMode);
        translated.normalizedCoords = sampling->normalizedCoords;
        const cudaResourceDesc storage = resource_of(*resource);
        create(texture, [&](auto made) { return cudaCreateTextureObject(made, &storage, &translated, nullptr); });
    });
}

hipError_t hipDestroyTextureObject(hipTextureObject_t texture) {
    HIP({ forward(cudaDestroyTextureObject(take(texture))); });
}

hipError_t hipCreateSurfaceObject(hipSurfaceObject_t *surface, const hipResourceDesc *resource) {
    HIP({
        require_images();
        require(resource->resType == hipResourceTypeArray);
        const cudaResourceDesc storage = resource_of(*resource);
        create(surface, [&](auto made) { return cudaCreateSurfaceObject(made, &storage); });
    });
}

hipError_t hipDestroySurfaceObject(hipSurfaceObject_t surface) {
    HIP({ forward(cudaDestroySurfaceObject(take(surface))); });
}
