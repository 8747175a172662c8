// The HIP double's modules and launches.

#include <elf.h>

#include <algorithm>

#include "../code_object.h"
#include "objects.h"

namespace {

const char *section(const char *elf, int index) {
    const auto *sections = reinterpret_cast<const Elf64_Shdr *>(elf + reinterpret_cast<const Elf64_Ehdr *>(elf)->e_shoff);
    return elf + sections[index].sh_offset;
}

// Code whose target omits a feature runs with either setting of that feature.
bool suits_card(std::string_view target) { return target == card().target || target == processor_of(card().target); }

// Returns the code object in `image`, an ELF file or an offload bundle, that suits the imitated
// card. Returns null if there is none.
const char *code_for_card(const char *image) {
    if (memcmp(image, ELFMAG, SELFMAG) == 0) {
        require(reinterpret_cast<const Elf64_Ehdr *>(image)->e_machine == EM_AMDGPU, hipErrorInvalidImage);
        return suits_card(section(image, TARGET_SECTION)) ? image : nullptr;
    }
    require(memcmp(image, BUNDLE_MAGIC, strlen(BUNDLE_MAGIC)) == 0, hipErrorInvalidImage);
    const char *table = image + strlen(BUNDLE_MAGIC);
    const auto next_number = [&] {
        uint64_t number;
        memcpy(&number, table, sizeof number);
        table += sizeof number;
        return number;
    };
    for (uint64_t count = next_number(); count > 0; count--) {
        const uint64_t offset = next_number(), bytes = next_number();
        table += next_number();
        if (const char *code = bytes ? code_for_card(image + offset) : nullptr) return code;
    }
    return nullptr;
}

CUfunction_attribute attribute_of(hipFunction_attribute attribute) {
#define ALIKE(name) case HIP_FUNC_ATTRIBUTE_##name: return CU_FUNC_ATTRIBUTE_##name
    switch (attribute) {
        ALIKE(MAX_THREADS_PER_BLOCK); ALIKE(SHARED_SIZE_BYTES); ALIKE(CONST_SIZE_BYTES); ALIKE(LOCAL_SIZE_BYTES); ALIKE(NUM_REGS);
        UNKNOWN(attribute);
    }
#undef ALIKE
}

int attribute(CUfunction function, CUfunction_attribute name) {
    int value;
    forward(cuFuncGetAttribute(&value, name, function));
    return value;
}

void check_stream(hipFunction_t function, hipStream_t stream) {
    if (owner(function) != current_device || owner(stream) != current_device) refuse("the function or the stream is not the current device's");
}

}  // namespace

void check_launch(CUfunction function, dim3 grid, dim3 block, unsigned shared_bytes) {
    const uint64_t block_threads = uint64_t(block.x) * block.y * block.z;
    require(block_threads <= 1024 && shared_bytes <= SHARED_BYTES && grid.y <= 65536 && grid.z <= 65536);
    // AMD returns a kernel fault's status here, although the launch is only rejected.
    require(int(block_threads) <= attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), hipErrorLaunchFailure);
    // The hardware counts threads in 32 bits, and ROCm 6 lets them wrap.
    for (uint64_t threads : {uint64_t(grid.x) * block.x, uint64_t(grid.y) * block.y, uint64_t(grid.z) * block.z}) {
        if (threads > UINT32_MAX) refuse("an axis has 2^32 or more threads");
        require(threads > 0);
    }
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    HIP({
        const char *code = code_for_card(static_cast<const char *>(image));
        require(code, memcmp(image, ELFMAG, SELFMAG) ? hipErrorInvalidValue : hipErrorNoBinaryForGpu);
        create(module, [&](auto made) { return cuModuleLoadData(made, section(code, CUBIN_SECTION)); });
    });
}

hipError_t hipModuleUnload(hipModule_t module) {
    HIP({ forward(cuModuleUnload(take(module))); });
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *symbol) {
    HIP({
        create(function, [&](auto made) { return cuModuleGetFunction(made, twin(module), symbol); }, owner(module));
        // On AMD, a kernel can use all shared memory without opting in.
        const int dynamic_bytes = SHARED_BYTES - attribute(twin(*function), CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
        forward(cuFuncSetAttribute(twin(*function), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes));
    });
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t *pointer, size_t *bytes, hipModule_t module, const char *symbol) {
    HIP({
        require(*symbol);
        if (strstr(symbol, ".kd")) refuse("AMD would abort");
        require(cuModuleGetGlobal(reinterpret_cast<CUdeviceptr *>(pointer), bytes, twin(module), symbol) == CUDA_SUCCESS, hipErrorNotFound);
        add_allocation(*pointer, *bytes, Origin::Variable, owner(module));
    });
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute name, hipFunction_t function) {
    // AMD's runtime subtracts one from the size of constant memory.
    HIP({ *value = attribute(twin(function), attribute_of(name)) - (name == HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES); });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                                 unsigned shared_bytes, hipStream_t stream, void **arguments, void **extra) {
    HIP({
        if (extra) refuse("arguments in a buffer");
        check_stream(function, stream);
        check_launch(twin(function), {gx, gy, gz}, {bx, by, bz}, shared_bytes);
        forward(cuLaunchKernel(twin(function), gx, gy, gz, bx, by, bz, shared_bytes, twin(stream), arguments, nullptr));
    });
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                            unsigned bz, unsigned shared_bytes, hipStream_t stream, void **arguments) {
    HIP({
        if (HIP_VERSION_MAJOR < 7 && is_capturing(stream)) refuse("ROCm 6 would run it at once, and record nothing");
        check_stream(function, stream);
        check_launch(twin(function), {gx, gy, gz}, {bx, by, bz}, shared_bytes);
        forward(cuLaunchCooperativeKernel(twin(function), gx, gy, gz, bx, by, bz, shared_bytes, twin(stream), arguments));
    });
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, hipFunction_t function, int threads, size_t shared_bytes) {
    HIP({
        forward(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, twin(function), threads, shared_bytes));
        shared_bytes += attribute(twin(function), CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
        if (shared_bytes > 0) *blocks = std::min<int>(*blocks, SHARED_BYTES / shared_bytes);
    });
}
