// Compiles source that was meant for an AMD GPU for an NVIDIA GPU instead.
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

// Also fills in the lowered name of each expression. On failure, returns nothing, and `log` says
// why.
std::optional<CodeObject> compile_with_nvrtc(const Source &source, std::vector<std::string> options,
                                             std::map<std::string, std::string> &lowered_names, std::string &log);
