// assert.h. As in C, each inclusion redefines `assert` according to NDEBUG.

#if defined(GPU_RT_CPU)
#define GPU_RT_ASSERT_FAILED(text) gpu_rt_assert_fail(text, __FILE__, __LINE__)
#elif defined(GPU_RT_CUDA)
#define GPU_RT_ASSERT_FAILED(text) __assertfail(text, __FILE__, __LINE__, __func__, 1)
#else
#define GPU_RT_QUOTE_EXPANDED(line) #line
#define GPU_RT_QUOTE(line) GPU_RT_QUOTE_EXPANDED(line)
#define GPU_RT_ASSERT_FAILED(text) gpu_rt_assert_fail(text, __FILE__, GPU_RT_QUOTE(__LINE__))
#endif

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : GPU_RT_ASSERT_FAILED(#__VA_ARGS__))
#endif
