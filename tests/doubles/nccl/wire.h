// The mock NCCL's transport between ranks, in one process or several. Each message is a file in a
// folder named by the communicator's unique id.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

struct Wire {
    std::string folder;
    int rank, size;
    std::atomic<bool> is_aborted{false}, has_lost_peer{false};

    std::string path(const std::string &name, int from, int to = 0) const {
        return folder + "/" + name + "-" + std::to_string(from) + "-" + std::to_string(to);
    }

    static bool exists(const std::string &path) { return !access(path.c_str(), F_OK); }

    // Writes a message. The rename keeps a reader from seeing a partial file.
    static void put(const std::string &path, const void *bytes = "", size_t count = 0) {
        std::ofstream(path + ".part").write(static_cast<const char *>(bytes), count);
        rename((path + ".part").c_str(), path.c_str());
    }

    static std::string take(const std::string &path) {
        std::stringstream bytes;
        bytes << std::ifstream(path).rdbuf();
        unlink(path.c_str());
        return bytes.str();
    }

    // Marks this rank as joined. It locks a file for as long as its process lives, so that peers
    // can detect its death.
    void announce() const {
        flock(open(path("alive", rank).c_str(), O_CREAT | O_RDONLY, 0600), LOCK_EX);
        put(path("joined", rank));
    }

    bool is_dead(int peer) const {
        if (!exists(path("joined", peer))) return false;
        int file = open(path("alive", peer).c_str(), O_RDONLY);
        bool is_free = !flock(file, LOCK_SH | LOCK_NB);
        return close(file), is_free;
    }

    // Waits until `path` exists, or until it is gone if `until_exists` is false. Returns false
    // after an abort. As in NCCL, a dead peer is only reported, and does not end the wait.
    bool wait(int peer, const std::string &path, bool until_exists = true) {
        for (; !is_aborted; usleep(200)) {
            bool was_dead = is_dead(peer);
            if (exists(path) == until_exists) return true;
            if (was_dead) has_lost_peer = true;
        }
        return false;
    }

    // A barrier across all ranks. Returns false after an abort.
    bool meet_all(const std::string &name) {
        put(path(name, rank));
        for (int peer = 0; peer < size; peer++)
            if (!wait(peer, path(name, peer))) return false;
        return true;
    }
};
