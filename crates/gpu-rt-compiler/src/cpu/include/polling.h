// A thread that uses atomics, fences or volatile memory may be polling: spinning until another
// thread acts. So each such operation has a cost, and when a block has spent its budget, the thread
// pauses to let others run.

// What the block's threads have done since one of them last paused.
static __thread unsigned gpu_rt_spent __asm__("gpu_rt_spent");
static __thread bool gpu_rt_has_changed __asm__("gpu_rt_has_changed");

// A poll that changes nothing is more likely to be a wait, so it uses more of the budget.
enum gpu_rt_cost : unsigned { gpu_rt_volatile_cost = 1, gpu_rt_change_cost = 4, gpu_rt_look_cost = 128, gpu_rt_budget = 4096 };

// Adds to the cost spent. Returns whether the thread must pause now, and if so sets `pause`.
GPU_RT_NO_HOOKS static inline bool gpu_rt_spend(gpu_rt_cost cost, bool has_changed, gpu_rt_pause &pause) {
    gpu_rt_has_changed |= has_changed;
    if (__builtin_expect((gpu_rt_spent += cost) < gpu_rt_budget, true)) return false;
    pause = gpu_rt_has_changed ? gpu_rt_busy : gpu_rt_idle;
    gpu_rt_spent = 0, gpu_rt_has_changed = false;
    return true;
}
