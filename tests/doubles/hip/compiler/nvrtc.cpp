// Compiles a source with NVRTC, and reads which kernels and variables it defines.

#include "nvrtc.h"

#include <elf.h>
#include <nvrtc.h>

#include <memory>
#include <sstream>

#include "../log.h"

namespace {

void must(nvrtcResult result) {
    if (result != NVRTC_SUCCESS) refuse(std::string("NVRTC answered ") + nvrtcGetErrorString(result));
}

std::string output_of(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, size_t *), nvrtcResult (*read)(nvrtcProgram, char *)) {
    size_t size;
    must(size_of(program, &size));
    std::string bytes(size, '\0');
    must(read(program, bytes.data()));
    return bytes;
}

// The name and size in a PTX declaration such as `.param .align 8 .b8 name[16],`.
struct Declaration {
    std::string name;
    size_t bytes = 0;

    explicit Declaration(const std::string &line) {
        std::istringstream words(line);
        while (words >> name && (name[0] == '.' || isdigit(name[0])))
            if (name[0] == '.' && isdigit(name[2])) bytes = std::stoul(name.substr(2)) / 8;
        const size_t end = name.find_first_of("[,;(");
        if (end != std::string::npos && name[end] == '[' && isdigit(name[end + 1])) bytes *= std::stoul(name.substr(end + 1));
        name = name.substr(0, end);
    }
};

// Adds the kernels, their parameter sizes and the variables that the PTX declares to `code`.
void describe(const std::string &ptx, CodeObject &code) {
    std::istringstream lines(ptx);
    bool is_in_parameters = false;
    for (std::string line; std::getline(lines, line);) {
        const auto has = [&](const char *word) { return line.find(word) != std::string::npos; };
        if (line[0] == '.' && has(".entry ")) {
            code.kernels.push_back({Declaration(line).name, {}, 0});
            is_in_parameters = true;
        } else if (is_in_parameters && has(".param ")) {
            code.kernels.back().parameter_sizes.push_back(Declaration(line).bytes);
        } else {
            is_in_parameters = false;
            if (line[0] == '.' && (has(".global ") || has(".const "))) code.variables.push_back(Declaration(line).name);
        }
    }
}

// Returns the size of the kernel's static shared memory.
size_t shared_bytes_of(const std::string &kernel, const char *cubin) {
    // The section's size includes the shared memory that CUDA reserves for itself.
    constexpr size_t RESERVED_BYTES = 1024;
    const auto &header = *reinterpret_cast<const Elf64_Ehdr *>(cubin);
    const auto *sections = reinterpret_cast<const Elf64_Shdr *>(cubin + header.e_shoff);
    const char *names = cubin + sections[header.e_shstrndx].sh_offset;
    for (int i = 0; i < header.e_shnum; i++)
        if (".nv.shared." + kernel == names + sections[i].sh_name) return std::max(sections[i].sh_size, RESERVED_BYTES) - RESERVED_BYTES;
    return 0;
}

}  // namespace

std::optional<CodeObject> compile_with_nvrtc(const Source &source, std::vector<std::string> options,
                                             std::map<std::string, std::string> &lowered_names, std::string &log) {
    std::vector<const char *> names, texts, arguments;
    for (const auto &[name, text] : source.headers) names.push_back(name.c_str()), texts.push_back(text.c_str());
    nvrtcProgram program;
    must(nvrtcCreateProgram(&program, source.text.c_str(), source.name.c_str(), names.size(), texts.data(), names.data()));
    const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram *)> owner(&program, nvrtcDestroyProgram);
    for (const auto &[expression, _] : lowered_names) must(nvrtcAddNameExpression(program, expression.c_str()));

    // Only an architecture-specific target, such as sm_90a, may have as much static shared memory
    // as AMD allows.
    const char *architecture = getenv("HIP_DOUBLE_SM");
    options.push_back(std::string("--gpu-architecture=sm_") + (architecture ? architecture : "90") + 'a');
    options.push_back("--device-int128");
    for (const std::string &option : options) arguments.push_back(option.c_str());
    const nvrtcResult result = nvrtcCompileProgram(program, arguments.size(), arguments.data());
    log += output_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str();
    if (result == NVRTC_ERROR_COMPILATION) return std::nullopt;
    must(result);

    for (auto &[expression, name] : lowered_names) {
        const char *lowered;
        must(nvrtcGetLoweredName(program, expression.c_str(), &lowered));
        name = lowered;
    }
    CodeObject code;
    code.cubin = output_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
    describe(output_of(program, nvrtcGetPTXSize, nvrtcGetPTX), code);
    for (KernelDescription &kernel : code.kernels) kernel.shared_bytes = shared_bytes_of(kernel.symbol, code.cubin.data());
    return code;
}
