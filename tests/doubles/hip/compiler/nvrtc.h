// Takes source that was written for an AMD GPU, and compiles it for an NVIDIA GPU.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../code_object.h"

struct Source {
    std::string name, text;
    std::map<std::string, std::string> headers;
};

// Compiles `source`, and sets the value of each name expression in `lowered_names` to its mangled
// name. On failure, returns nothing, and `log` says why.
std::optional<CodeObject> compile_with_nvrtc(const Source &source, std::vector<std::string> options,
                                             std::map<std::string, std::string> &lowered_names, std::string &log);
