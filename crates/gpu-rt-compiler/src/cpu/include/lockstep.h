// The part of hooks.cpp that keeps a warp's lanes in step, for a kernel that has volatile accesses.
//
// A lane yields to the runtime (a "turn") before and after each such access, and at the end of each
// loop iteration. The runtime then runs the lanes that are furthest behind, so that those which
// took other branches catch up.

#define GPU_RT_NO_HOOKS
#include <gpu_rt/cpu/polling.h>

extern "C" __attribute__((visibility("hidden"))) __thread unsigned gpu_rt_thread_index[3];

struct frame_record { const frame_record *caller; size_t return_address; };

// A loop that has polled the same memory this many times in a row, and changed none, is waiting for
// another thread.
constexpr unsigned stuck_rounds = 64, max_depth = 32;

struct lane {
    bool is_in_step, follows_volatile;
    // Whether this loop iteration has polled or changed memory. `touched` is a hash of its
    // addresses.
    bool has_looked, has_changed;
    unsigned repeats;
    size_t touched, touched_before;
    // For each call depth, the low bits of two code addresses: the call site, and the last place
    // reached.
    struct { unsigned call, last; } levels[max_depth + 1];
};
static __thread lane lanes[1024] __asm__("gpu_rt_lanes");

// Returns the running lane's state, or null if the lane is not being kept in step.
static inline lane *lane_in_step() {
    const gpu_rt_block *block = gpu_rt_this_block;
    lane *state = block && block->is_lockstep && block->is_checking ? &lanes[block->thread] : nullptr;
    return state && state->is_in_step ? state : nullptr;
}

static void wait(gpu_rt_reason reason, size_t value, const frame_record *frame) {
    gpu_rt_block *block = gpu_rt_this_block;
    const unsigned x = gpu_rt_thread_index[0], y = gpu_rt_thread_index[1], z = gpu_rt_thread_index[2];
    const gpu_rt_request request = {reason, 1, ~0ull, value, {frame, block->outermost_frame}};
    block->suspend(block->fiber, &request);
    gpu_rt_thread_index[0] = x, gpu_rt_thread_index[1] = y, gpu_rt_thread_index[2] = z;
}

// Called before each access to memory other than the stack. Takes a turn if this access or the
// previous one is volatile. `frame` is the hook's frame.
static inline void step_before(gpu_rt_event event, const void *address, const frame_record *frame) {
    lane *state = lane_in_step();
    if (!state) return;
    const bool is_look = event == gpu_rt_volatile_read || event == gpu_rt_atomic_read;
    const bool is_volatile = is_look || event == gpu_rt_volatile_write;
    if (!is_volatile && event != gpu_rt_read && event != gpu_rt_write) return;
    state->touched = state->touched * 31 + size_t(address);
    state->has_looked |= is_look;
    state->has_changed |= event == gpu_rt_write || event == gpu_rt_volatile_write;
    gpu_rt_pause pause;
    if (is_volatile && gpu_rt_spend(gpu_rt_volatile_cost, !is_look, pause)) wait(gpu_rt_paused, pause, frame);
    if (is_volatile || state->follows_volatile) wait(gpu_rt_at_turn, frame->return_address, frame);
    state->follows_volatile = is_volatile;
}

// Called at the end of each loop iteration. Pauses the lane if it is stuck, then takes a turn.
static inline void end_round(lane *state, size_t place, const frame_record *frame) {
    if (state->has_looked || state->has_changed) {
        state->repeats = !state->has_changed && state->touched == state->touched_before ? state->repeats + 1 : 0;
        state->touched_before = state->touched, state->touched = 0;
        state->has_looked = state->has_changed = false;
        if (state->repeats >= stuck_rounds) wait(gpu_rt_paused, gpu_rt_stuck, frame);
    }
    wait(gpu_rt_at_turn, place, frame);
}

extern "C" {
void gpu_rt_keep_in_step(bool is_in_step) {
    const unsigned thread = gpu_rt_this_block->thread;
    if (thread == 0 && is_in_step) gpu_rt_spent = 0;
    lane &state = lanes[thread];
    state.is_in_step = is_in_step;
    state.follows_volatile = state.has_looked = state.has_changed = false;
    state.repeats = 0;
    for (auto &level : state.levels) level.call = 0;
}

// Records a poll for the test of stuck loops. Returns whether the lane is being kept in step.
bool gpu_rt_note_poll(bool has_changed) {
    lane *state = lane_in_step();
    if (state) (has_changed ? state->has_changed : state->has_looked) = true;
    return state;
}

// The compiler calls this at the start of each basic block. Reaching the same or an earlier address
// within one call means that a loop iteration has ended.
void __sanitizer_cov_trace_pc() {
    lane *state = lane_in_step();
    if (!state) return;
    const frame_record *frame = (const frame_record *)__builtin_frame_address(0);
    unsigned depth = 0;
    for (const frame_record *outer = frame->caller; outer > frame && outer < gpu_rt_this_block->outermost_frame; outer = outer->caller)
        if (++depth == max_depth) return;
    if (depth == 0) return;
    const unsigned here = frame->return_address, call = frame->caller->return_address;
    const auto before = state->levels[depth];
    state->levels[depth - 1].last = call;
    state->levels[depth] = {call, here};
    state->levels[depth + 1].call = 0;
    const int back = before.last - here;
    if (before.call == call && back >= 0) end_round(state, frame->return_address + back + 1, frame);
}
}
