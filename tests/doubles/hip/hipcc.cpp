// A mock of `hipcc --genco [OPTION...] FILE -o OUTPUT`, built on the mock hipRTC. It writes an
// offload bundle, which it never compresses.

#include <hip/hiprtc.h>

#include <fstream>
#include <iostream>

#include "code_object.h"

int main(int count, char **arguments) {
    std::string source, input, output, target;
    std::vector<const char *> options;
    for (int i = 1; i < count; i++) {
        const std::string argument = arguments[i];
        if (argument.rfind("--offload-arch=", 0) == 0) target = argument.substr(argument.find('=') + 1);
        // Skip `-include` and its header: NVRTC's built-in declarations replace that header.
        if (argument == "-include") i++;
        else if (argument == "-o" && i + 1 < count) output = arguments[++i];
        else if (argument[0] != '-') input = argument;
        else if (argument != "--genco" && argument != "--offload-compress") options.push_back(arguments[i]);
    }
    std::getline(std::ifstream(input), source, '\0');

    hiprtcProgram program;
    size_t size;
    if (hiprtcCreateProgram(&program, source.c_str(), "input.hip", 0, nullptr, nullptr) != HIPRTC_SUCCESS) return 2;
    if (hiprtcCompileProgram(program, options.size(), options.data()) != HIPRTC_SUCCESS) {
        hiprtcGetProgramLogSize(program, &size);
        std::string log(size, '\0');
        hiprtcGetProgramLog(program, log.data());
        std::cerr << log;
        return 1;
    }
    hiprtcGetCodeSize(program, &size);
    std::string code(size, '\0');
    hiprtcGetCode(program, code.data());

    // The bundle has an empty host entry and one device entry. Each is an offset, a size and a
    // name.
    constexpr uint64_t CODE_OFFSET = 4096;
    const auto entry = [&](uint64_t bytes, const std::string &name) { return bytes_of(CODE_OFFSET) + bytes_of(bytes) + bytes_of(name.size()) + name; };
    std::string bundle = BUNDLE_MAGIC + bytes_of(uint64_t(2)) + entry(0, "host-x86_64-unknown-linux-gnu-") +
                         entry(code.size(), std::string("hipv4-") + TARGET_PREFIX + target);
    bundle.resize(CODE_OFFSET);
    return !(std::ofstream(output) << bundle << code << std::flush);
}
