// The part of hooks.cpp that keeps a warp's lanes in step, for a kernel that has volatile accesses.
//
// A lane yields to the runtime (a "turn") before and after each such access, and at the end of each
// loop iteration. The runtime then runs the lanes that are furthest behind, so that those which
// took other branches catch up.

#define GPU_RT_UNWATCHED
#include <gpu_rt/cpu/polling.h>

extern "C" __attribute__((visibility("hidden"))) __thread unsigned gpu_rt_thread_index[3];

struct frame_record { const frame_record *caller; size_t return_address; };

// A loop that has polled the same memory this many times in a row, and changed none, is waiting for
// another thread.
constexpr unsigned stuck_rounds = 64, most_depth = 32;

struct lane {
    bool is_in_step, follows_volatile;
    // Whether this loop iteration has polled or changed memory. `touched` is a hash of its
    // addresses.
    bool has_looked, has_changed;
    unsigned repeats;
    size_t touched, touched_before;
    // For each depth of calls: the low bits of where it was called from, and of how far it has come.
    struct { unsigned call, last; } levels[most_depth + 1];
};
static __thread lane lanes[1024] __asm__("gpu_rt_lanes");

static inline lane *lane_in_step() {
    const gpu_rt_block *block = gpu_rt_this_block;
    lane *own = block && block->is_lockstep && block->is_checking ? &lanes[block->thread] : nullptr;
    return own && own->is_in_step ? own : nullptr;
}

static void wait(gpu_rt_reason reason, size_t value, const frame_record *frame) {
    gpu_rt_block *block = gpu_rt_this_block;
    const unsigned x = gpu_rt_thread_index[0], y = gpu_rt_thread_index[1], z = gpu_rt_thread_index[2];
    const gpu_rt_request request = {reason, 1, ~0ull, value, {frame, block->outermost_frame}};
    block->suspend(block->fiber, &request);
    gpu_rt_thread_index[0] = x, gpu_rt_thread_index[1] = y, gpu_rt_thread_index[2] = z;
}

// `frame` is that of the hook, and the address is not a local variable's.
static inline void step_before(gpu_rt_event event, const void *address, const frame_record *frame) {
    lane *own = lane_in_step();
    if (!own) return;
    const bool is_look = event == gpu_rt_volatile_read || event == gpu_rt_atomic_read;
    const bool is_volatile = is_look || event == gpu_rt_volatile_write;
    if (!is_volatile && event != gpu_rt_read && event != gpu_rt_write) return;
    own->touched = own->touched * 31 + size_t(address);
    own->has_looked |= is_look;
    own->has_changed |= event == gpu_rt_write || event == gpu_rt_volatile_write;
    gpu_rt_pause pause;
    if (is_volatile && gpu_rt_spend(gpu_rt_volatile_cost, !is_look, pause)) wait(gpu_rt_paused, pause, frame);
    if (is_volatile || own->follows_volatile) wait(gpu_rt_at_turn, frame->return_address, frame);
    own->follows_volatile = is_volatile;
}

static inline void end_round(lane *own, size_t place, const frame_record *frame) {
    if (own->has_looked || own->has_changed) {
        own->repeats = !own->has_changed && own->touched == own->touched_before ? own->repeats + 1 : 0;
        own->touched_before = own->touched, own->touched = 0;
        own->has_looked = own->has_changed = false;
        if (own->repeats >= stuck_rounds) wait(gpu_rt_paused, gpu_rt_stuck, frame);
    }
    wait(gpu_rt_at_turn, place, frame);
}

extern "C" {
void gpu_rt_keep_in_step(bool is_in_step) {
    const unsigned thread = gpu_rt_this_block->thread;
    if (thread == 0 && is_in_step) gpu_rt_spent = 0;
    lane &own = lanes[thread];
    own.is_in_step = is_in_step;
    own.follows_volatile = own.has_looked = own.has_changed = false;
    own.repeats = 0;
    for (auto &level : own.levels) level.call = 0;
}

// Tells whether the thread is in step.
bool gpu_rt_note_poll(bool has_changed) {
    lane *own = lane_in_step();
    if (own) (has_changed ? own->has_changed : own->has_looked) = true;
    return own;
}

// The compiler calls this at the start of each basic block. Only a loop leads back to an earlier one.
void __sanitizer_cov_trace_pc() {
    lane *own = lane_in_step();
    if (!own) return;
    const frame_record *frame = (const frame_record *)__builtin_frame_address(0);
    unsigned depth = 0;
    for (const frame_record *outer = frame->caller; outer > frame && outer < gpu_rt_this_block->outermost_frame; outer = outer->caller)
        if (++depth == most_depth) return;
    if (depth == 0) return;
    const unsigned here = frame->return_address, call = frame->caller->return_address;
    const auto before = own->levels[depth];
    own->levels[depth - 1].last = call;
    own->levels[depth] = {call, here};
    own->levels[depth + 1].call = 0;
    const int back = before.last - here;
    if (before.call == call && back >= 0) end_round(own, frame->return_address + back + 1, frame);
}
}
