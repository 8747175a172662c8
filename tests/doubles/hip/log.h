// The HIP double's log of which functions were called, and which calls were refused.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

// Every process of a run appends whole lines to the one file.
inline void log_line(const std::string &line) {
    const char *path = getenv("HIP_DOUBLE_LOG");
    const int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (file < 0) return;
    const std::string text = line + '\n';
    if (write(file, text.data(), text.size()) != ssize_t(text.size())) abort();
    close(file);
}

// Thrown for a use that the mock does not implement, or that AMD's runtime leaves undefined or gets
// wrong. The `run` script fails if the log has a refusal, even if the caller ignored the status.
struct Refusal {
    std::string reason;

    void report(const char *function) const {
        fprintf(stderr, "the HIP double refuses %s: %s\n", function, reason.c_str());
        log_line(std::string("refused ") + function + ": " + reason);
    }
};

[[noreturn]] inline void refuse(const std::string &reason) { throw Refusal{reason}; }

// Logs the first call of the enclosing function.
#define LOG_REACHED() [[maybe_unused]] static const bool is_logged = (log_line(std::string("reached ") + __func__), true)
