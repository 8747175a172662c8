// Threads' indices, barriers and fences.

#define GPU_RT_INDEX(name, function) \
    extern "C" __device__ __attribute__((const)) size_t function(unsigned axis); \
    struct gpu_rt_##name { \
        __device__ static unsigned gpu_rt_x() { return function(0); } \
        __device__ static unsigned gpu_rt_y() { return function(1); } \
        __device__ static unsigned gpu_rt_z() { return function(2); } \
        __declspec(property(get = gpu_rt_x)) unsigned x; \
        __declspec(property(get = gpu_rt_y)) unsigned y; \
        __declspec(property(get = gpu_rt_z)) unsigned z; \
        __device__ operator uint3() const { return {x, y, z}; } \
        __device__ operator dim3() const { return {x, y, z}; } \
    }; \
    static constexpr gpu_rt_##name name = {};
GPU_RT_INDEX(threadIdx, __ockl_get_local_id)
GPU_RT_INDEX(blockIdx, __ockl_get_group_id)
GPU_RT_INDEX(blockDim, __ockl_get_local_size)
GPU_RT_INDEX(gridDim, __ockl_get_num_groups)
#undef GPU_RT_INDEX

GPU_RT_FN int gpu_rt_wavefront_lane() {
    const unsigned below_32 = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return GPU_RT_HARDWARE_WARP_SIZE == 32 ? below_32 : __builtin_amdgcn_mbcnt_hi(~0u, below_32);
}

GPU_RT_FN void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
GPU_RT_FN void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
GPU_RT_FN void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

GPU_RT_FN void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// The device library's reduction is not used: it needs every thread, and some may have returned.
GPU_RT_FN int __syncthreads_count(int predicate) {
    __shared__ int yes_votes;
    __hip_atomic_store(&yes_votes, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    __syncthreads();
    if (predicate) __hip_atomic_fetch_add(&yes_votes, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    __syncthreads();
    const int count = yes_votes;
    __syncthreads();
    return count;
}
GPU_RT_FN int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
GPU_RT_FN int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

extern "C" __device__ void __ockl_grid_sync();
GPU_RT_FN void gpu_rt_grid_sync() { __ockl_grid_sync(); }
