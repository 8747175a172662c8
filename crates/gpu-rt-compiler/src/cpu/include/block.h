// The types that a compiled module shares with the runtime, gpu-rt-cpu. That crate's abi.rs has the
// same types, and documents their fields.

enum gpu_rt_reason : unsigned { gpu_rt_at_barrier, gpu_rt_at_grid, gpu_rt_at_warp, gpu_rt_trapped, gpu_rt_paused, gpu_rt_at_turn };
enum gpu_rt_pause : unsigned { gpu_rt_busy, gpu_rt_idle, gpu_rt_stuck };
enum gpu_rt_trap : unsigned { gpu_rt_failed, gpu_rt_cast_out_of_range, gpu_rt_shift_out_of_range };

enum gpu_rt_event : unsigned {
    gpu_rt_read, gpu_rt_write, gpu_rt_atomic_read, gpu_rt_atomic_update, gpu_rt_atomic_swap, gpu_rt_fence,
    gpu_rt_return, gpu_rt_end, gpu_rt_allocate, gpu_rt_free, gpu_rt_misalign, gpu_rt_divide_by_zero,
    gpu_rt_volatile_read, gpu_rt_volatile_write, gpu_rt_division_overflow, gpu_rt_overrun, gpu_rt_begin,
};

struct gpu_rt_frames { const void *innermost, *outermost; };
struct gpu_rt_assertion { const char *text, *file; unsigned line; };
struct gpu_rt_request { gpu_rt_reason reason; unsigned line; unsigned long long mask, value; gpu_rt_frames frames; };

struct gpu_rt_block {
    unsigned index[3], size[3], grid[3];
    unsigned offered, taken;
    unsigned started, thread;
    unsigned is_checking;
    unsigned long long present, yes_votes;
    const unsigned long long *posted;
    const void *fiber, *outermost_frame, *storage;
    void (*suspend)(const void *fiber, const gpu_rt_request *request);
    void *checker;
    bool (*observe)(gpu_rt_block *block, gpu_rt_event event, const void *address, __SIZE_TYPE__ bytes, const void *frame);
    unsigned is_lockstep, next_index;
    gpu_rt_request request;
    __SIZE_TYPE__ storage_start, storage_bytes;
};

// Thread-local symbols that start with gpu_rt_ are the runtime's, and all others are shared memory.
extern "C" {
extern __attribute__((visibility("hidden"))) __thread gpu_rt_block *gpu_rt_this_block;
void gpu_rt_observe(gpu_rt_event event, const void *address, __SIZE_TYPE__ bytes);
void gpu_rt_keep_in_step(bool is_in_step);
bool gpu_rt_note_poll(bool has_changed);
}
