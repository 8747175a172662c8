// A module of CPU ABI 1, with none of our headers. Never change it: files that users keep hold such code.

typedef unsigned long long u64;
struct Request { unsigned reason, line; u64 mask, value; const void *frames[2]; };
struct Block {
    unsigned index[3], size[3], grid[3], offered, taken, started, thread, is_checking;
    u64 present, yes_votes;
    const u64 *posted;
    const void *fiber, *outermost_frame, *storage;
    void (*suspend)(const void *fiber, const Request *request);
};
enum { AT_BARRIER = 0, AT_WARP = 2 };

static void wait(Block *block, unsigned reason, u64 mask, u64 value) {
    const void *fiber = block->fiber;
    const Request request = {reason, 0, mask, value, {}};
    block->suspend(fiber, &request);
    block->fiber = fiber;
}

extern "C" {
char gpu_rt_anchor;
unsigned gpu_rt_variable_base = 7;

// tally(unsigned char below, unsigned *out)
void gpu_rt_entry_tally(Block *block, const char *packed) {
    const unsigned char below = packed[0];
    unsigned *out;
    __builtin_memcpy(&out, packed + 1, sizeof out);
    for (unsigned thread; (thread = block->started) < block->size[0];) {
        block->thread = thread, block->started = thread + 1;
        unsigned *own = out + 3 * (block->index[0] * block->size[0] + thread);
        own[0] = gpu_rt_variable_base + block->grid[0];
        wait(block, AT_BARRIER, 0, thread < below);
        own[1] = block->yes_votes;
        wait(block, AT_WARP, 0xffffffff, 100 + thread);
        own[2] = block->posted[(thread ^ 1) % 32];
    }
}
}
