// Compiling for NVIDIA's GPU what was meant for AMD's.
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

// It fills in the lowered name of each expression. If it fails, it gives nothing, and the log says why.
std::optional<CodeObject> compile_with_nvrtc(const Source &source, std::vector<std::string> options,
                                             std::map<std::string, std::string> &lowered_names, std::string &log);
