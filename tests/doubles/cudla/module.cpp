// The mock cuDLA's modules: loading, describing and computing the network. See state.h.
#include <algorithm>
#include <cstring>
#include <thread>

#include "state.h"

static bool has_magic(const Loadable &loadable) { return !memcmp(loadable.magic, "DLADOUBL", sizeof loadable.magic); }

cudlaStatus infer(const Loadable &loadable, uint32_t timeout, Tensors &tensors) {
    if (!has_magic(loadable)) return cudlaErrorDlaErrInvalidInput;
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(loadable.milliseconds, timeout)));
    if (loadable.milliseconds > timeout) return cudlaErrorDlaErrEngineTimeout;
    for (int i = 0; i < CLASSES; i++) {
        int sum = tensors.bias[i];
        for (int j = 0; j < PIXELS; j++) sum += loadable.weights[i][j] * tensors.image[j];
        tensors.scores[i] = std::clamp(sum, 0, 32767);
    }
    auto best = std::max_element(tensors.scores, tensors.scores + CLASSES);
    tensors.best[0] = best - tensors.scores;
    tensors.best[1] = *best;
    tensors.statistics[0] = std::count(tensors.scores, tensors.scores + CLASSES, 0);
    return cudlaSuccess;
}

// Writes the descriptors of `count` tensors, from index `first`. The statistics tensor has an
// unterminated name, and enum values that the header lacks, as it might in a later version of
// cuDLA.
static void describe(cudlaModuleTensorDescriptor *list, uint32_t first, uint32_t count) {
    const cudlaModuleTensorDescriptor all[] = {
        {"image", SLOTS[0].bytes, 1, 4, 2, 8, CUDLA_DATA_FORMAT_NHWC, CUDLA_DATA_TYPE_INT8, CUDLA_DATA_CATEGORY_IMAGE,
         CUDLA_PIXEL_FORMAT_R8G8B8A8, CUDLA_PIXEL_MAPPING_BLOCK_LINEAR, {1, 32, 64}},
        {"bias", SLOTS[1].bytes, 1, CLASSES, 1, 1, CUDLA_DATA_FORMAT_NCHW, CUDLA_DATA_TYPE_INT16, CUDLA_DATA_CATEGORY_BIAS,
         CUDLA_PIXEL_FORMAT_FEATURE, CUDLA_PIXEL_MAPPING_PITCH_LINEAR, {2}},
        {"scores", SLOTS[2].bytes, 1, CLASSES, 1, 1, CUDLA_DATA_FORMAT_NCxHWx, CUDLA_DATA_TYPE_INT16,
         CUDLA_DATA_CATEGORY_FEATURE, CUDLA_PIXEL_FORMAT_FEATURE, CUDLA_PIXEL_MAPPING_PITCH_LINEAR, {2}},
        {"best", SLOTS[3].bytes, 1, 2, 1, 1, CUDLA_DATA_FORMAT_NCHW, CUDLA_DATA_TYPE_UNKNOWN, CUDLA_DATA_CATEGORY_FEATURE,
         CUDLA_PIXEL_FORMAT_FEATURE, CUDLA_PIXEL_MAPPING_PITCH_LINEAR, {4}},
        {"", SLOTS[4].bytes, 1, 1, 1, 1, 201, 202, 203, 204, 205, {4}},
    };
    std::copy_n(all + first, count, list);
    if (first == INPUTS + OUTPUTS) memset(list->name, 's', sizeof list->name);
}

EXPORT cudlaStatus cudlaModuleLoadFromMemory(cudlaDevHandle device, const uint8_t *bytes, size_t size, cudlaModule *module,
                                             uint32_t flags) {
    ENTER(device);
    REQUIRE(is_in_context(device), Cuda, "the device's GPU is not current");
    REQUIRE(flags <= CUDLA_MODULE_ENABLE_FAULT_DIAGNOSTICS, InvalidParam, "the flags are unknown");
    REQUIRE(flags == CUDLA_MODULE_DEFAULT, UnsupportedOperation, "the double has no diagnostics");
    REQUIRE(bytes && size && module, InvalidParam, "the pointer is null");
    REQUIRE(!device->has_loaded, UnsupportedOperation, "the device has had its module");
    auto loadable = reinterpret_cast<const Loadable *>(bytes);
    if (size != sizeof(Loadable) || !has_magic(*loadable)) return cudlaErrorUmd;
    device->has_loaded = true;
    state().modules.insert(*module = device->module = new cudlaModule_t{device, loadable});
    return cudlaSuccess;
}

EXPORT cudlaStatus cudlaModuleGetAttributes(cudlaModule module, cudlaModuleAttributeType type, cudlaModuleAttribute *value) {
    LOCK;
    REQUIRE(state().modules.count(module), InvalidModule, "the module is not live");
    REQUIRE(value, InvalidParam, "the pointer is null");
    auto fill = [](cudlaModuleTensorDescriptor *list, uint32_t first, uint32_t count) {
        REQUIRE(list, InvalidParam, "the pointer is null");
        describe(list, first, count);
        return cudlaSuccess;
    };
    switch (type) {
    case CUDLA_NUM_INPUT_TENSORS: value->numInputTensors = INPUTS; return cudlaSuccess;
    case CUDLA_NUM_OUTPUT_TENSORS: value->numOutputTensors = OUTPUTS; return cudlaSuccess;
    case CUDLA_NUM_OUTPUT_TASK_STATISTICS: value->numOutputTensors = STATISTICS; return cudlaSuccess;
    case CUDLA_INPUT_TENSOR_DESCRIPTORS: return fill(value->inputTensorDesc, 0, INPUTS);
    case CUDLA_OUTPUT_TENSOR_DESCRIPTORS: return fill(value->outputTensorDesc, INPUTS, OUTPUTS);
    case CUDLA_OUTPUT_TASK_STATISTICS_DESCRIPTORS: return fill(value->outputTensorDesc, INPUTS + OUTPUTS, STATISTICS);
    }
    return refuse(cudlaErrorInvalidAttribute, "the attribute is unknown");
}

EXPORT cudlaStatus cudlaModuleUnload(cudlaModule module, uint32_t flags) {
    LOCK;
    REQUIRE(state().modules.count(module), InvalidModule, "the module is not live");
    REQUIRE(flags == 0, InvalidParam, "the flags are unknown");
    REQUIRE(module->device->tasks == 0, Umd, "a task is pending");
    REQUIRE(module->device->mappings.empty(), Umd, "memory is still registered");
    REQUIRE(has_magic(*module->loadable), Umd, "the loadable was freed");
    module->device->module = nullptr;
    state().modules.erase(module);
    return cudlaSuccess;
}
