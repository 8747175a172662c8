// The HIP double's code objects: a cubin wrapped in an ELF file that has an AMD code object's
// machine number, metadata note and symbols.
#pragma once

#include <string>
#include <vector>

struct KernelDescription {
    std::string symbol;
    std::vector<size_t> parameter_sizes;
    size_t shared_bytes;
};

struct CodeObject {
    // Such as `gfx1010:xnack-`.
    std::string target;
    std::vector<KernelDescription> kernels;
    std::vector<std::string> variables;
    std::string cubin;
};

// The mock runtime finds the target name and the cubin by these ELF section indices.
constexpr int TARGET_SECTION = 1, CUBIN_SECTION = 2;
constexpr char BUNDLE_MAGIC[] = "__CLANG_OFFLOAD_BUNDLE__";
constexpr char TARGET_PREFIX[] = "amdgcn-amd-amdhsa--";

std::string to_elf(const CodeObject &code);

template <class T> std::string bytes_of(const T &value) { return std::string(reinterpret_cast<const char *>(&value), sizeof value); }
