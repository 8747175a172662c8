// A mock libhiprtc, which compiles with NVRTC.

#include <hip/hip_version.h>
#include <hip/hiprtc.h>

#include "../card.h"
#include "../log.h"
#include "nvrtc.h"

struct _hiprtcProgram {
    Source source;
    std::map<std::string, std::string> lowered_names;
    bool has_repeated_name = false;
    std::string log, code;
};

namespace {

// HIPRTC({ ... }) is the body of an exported function. It logs the call, and turns a `Refusal` (see
// log.h) into an error status.
template <class Body> hiprtcResult answer(const char *function, Body body) try {
    return body();
} catch (const Refusal &refusal) {
    refusal.report(function);
    return HIPRTC_ERROR_INVALID_INPUT;
}
#define HIPRTC(...) \
    LOG_REACHED(); \
    return answer(__func__, [&] __VA_ARGS__)

bool starts_with(const std::string &text, const char *start) { return text.rfind(start, 0) == 0; }

hiprtcResult fail(_hiprtcProgram &program, const std::string &message) {
    program.log += "error: " + message + '\n';
    return HIPRTC_ERROR_COMPILATION;
}

// What NVRTC lacks of gpu-rt's prelude for AMD, which it cannot compile.
constexpr char PRELUDE[] = R"(
#pragma nv_diag_suppress unrecognized_pragma
#define register
#include <gpu_rt/core/base.h>
__device__ inline void cudaGridDependencySynchronize() {}
__device__ inline void cudaTriggerProgrammaticLaunchCompletion() {}
__device__ inline void gpu_rt_assert_fail(const char *text, const char *file, const char *) { __assertfail(text, file, 0, "", 1); }
)";

// Prepends gpu-rt's prelude (the header that it includes before every kernel), changed for CUDA.
Source as_cuda(Source source) {
    std::string prelude = source.headers[HIP_VERSION_MAJOR < 7 ? "hiprtc_runtime.h" : "gpu_rt/prelude.h"];
    for (const auto &[from, to] : std::map<std::string, std::string>{{"GPU_RT_HIP", "GPU_RT_CUDA"},
                                                                     {"GPU_RT_WARP_SIZE 64", "GPU_RT_WARP_SIZE 32"},
                                                                     {"#include <gpu_rt/amd/prelude.h>", PRELUDE}})
        if (const size_t at = prelude.find(from); at != std::string::npos) prelude.replace(at, from.size(), to);
    source.text.insert(0, prelude);
    return source;
}

// Checks the target options as this ROCm version does, compiles with NVRTC, and wraps the cubin as
// an AMD code object.
hiprtcResult compile(_hiprtcProgram &program, const std::vector<std::string> &options) {
    std::string target;
    std::vector<std::string> for_nvrtc;
    hiprtcResult targets_verdict = HIPRTC_SUCCESS;
    for (const std::string &option : options) {
        if (starts_with(option, "--offload-arch=")) {
            const std::string named = option.substr(option.find('=') + 1);
            if (!find_card(named) && target.empty()) refuse("ROCm 6 would crash on the target " + named);
            if (find_card(named)) target = named;
            else if (HIP_VERSION_MAJOR < 7) targets_verdict = fail(program, "invalid target ID '" + named + "'");
            else return fail(program, "unsupported HIP gpu architecture: " + named);
        } else if (starts_with(option, "-std=") || starts_with(option, "-I")) {
            for_nvrtc.push_back(option);
        }
    }
    if (targets_verdict != HIPRTC_SUCCESS) return targets_verdict;
    if (target.empty()) refuse("no target is named");
    if (program.has_repeated_name) return fail(program, "redefinition of '__amdgcn_name_expr_1'");

    std::optional<CodeObject> code = compile_with_nvrtc(as_cuda(program.source), for_nvrtc, program.lowered_names, program.log);
    if (!code) return HIPRTC_ERROR_COMPILATION;

    for (const KernelDescription &kernel : code->kernels)
        if (kernel.shared_bytes > SHARED_BYTES) return fail(program, "local memory exceeds the limit in '" + kernel.symbol + "'");

    code->target = target;
    program.code = to_elf(*code);
    return HIPRTC_SUCCESS;
}

}  // namespace

hiprtcResult hiprtcVersion(int *major, int *minor) {
    HIPRTC({ return *major = 9, *minor = 0, HIPRTC_SUCCESS; });
}

#if HIP_VERSION_MAJOR < 7
typedef const char **Texts;
#else
typedef const char *const *Texts;
#endif

hiprtcResult hiprtcCreateProgram(hiprtcProgram *program, const char *text, const char *name, int count, Texts headers, Texts names) {
    HIPRTC({
        Source source = {name, text, {}};
        for (int i = 0; i < count; i++) {
            if (!*headers[i] || !*names[i]) return HIPRTC_ERROR_INVALID_INPUT;
            source.headers[names[i]] = headers[i];
        }
        if (source.text.empty()) return HIPRTC_ERROR_INVALID_INPUT;
        *program = new _hiprtcProgram;
        (*program)->source = source;
        return HIPRTC_SUCCESS;
    });
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *program) {
    HIPRTC({ return delete *program, HIPRTC_SUCCESS; });
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char *expression) {
    HIPRTC({
        if (!*expression) return HIPRTC_ERROR_INVALID_INPUT;
        program->has_repeated_name |= !program->lowered_names.emplace(expression, "").second;
        return HIPRTC_SUCCESS;
    });
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, Texts options) {
    HIPRTC({ return compile(*program, std::vector<std::string>(options, options + count)); });
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char *expression, const char **lowered) {
    HIPRTC({
        const auto found = program->lowered_names.find(expression);
        if (found == program->lowered_names.end() || found->second.empty()) return HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
        return *lowered = found->second.c_str(), HIPRTC_SUCCESS;
    });
}

// Unlike NVRTC's, the log has no NUL at its end.
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t *size) {
    HIPRTC({ return *size = program->log.size(), HIPRTC_SUCCESS; });
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char *log) {
    HIPRTC({ return program->log.copy(log, std::string::npos), HIPRTC_SUCCESS; });
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t *size) {
    HIPRTC({ return *size = program->code.size(), HIPRTC_SUCCESS; });
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char *code) {
    HIPRTC({ return program->code.copy(code, std::string::npos), HIPRTC_SUCCESS; });
}
