// <nv/target>. Each condition expands to 0 or 1, and the code for other targets is discarded
// before it is compiled.
#pragma once

// Recent versions of NVRTC have all of this built in.
#ifndef NV_IF_TARGET
#define NV_IF_TARGET(condition, ...) GPU_RT_NV_IF(condition, __VA_ARGS__, (), ())
#define NV_IF_ELSE_TARGET(condition, then, otherwise) GPU_RT_NV_IF(condition, then, otherwise, ())
#define GPU_RT_NV_IF(condition, then, otherwise, ...) { GPU_RT_NV_UNWRAP(GPU_RT_NV_PICK(condition)(then, otherwise)) }
#define GPU_RT_NV_PICK(condition) GPU_RT_PASTE(GPU_RT_NV_PICK, _, condition)
#define GPU_RT_NV_PICK_1(then, otherwise) then
#define GPU_RT_NV_PICK_0(then, otherwise) otherwise

// Removes the parentheses around statements, if they have any. Either way the statements first get
// the prefix GPU_RT_NV_OPEN, which pasting then turns into an empty macro.
#define GPU_RT_NV_UNWRAP(code) GPU_RT_NV_STRIP(GPU_RT_NV_OPEN code)
#define GPU_RT_NV_OPEN(...) GPU_RT_NV_OPEN __VA_ARGS__
#define GPU_RT_NV_STRIP(...) GPU_RT_NV_STRIP_EXPANDED(__VA_ARGS__)
#define GPU_RT_NV_STRIP_EXPANDED(...) GPU_RT_NO_##__VA_ARGS__
#define GPU_RT_NO_GPU_RT_NV_OPEN

// Takes pairs of a condition and its code. Reaching a ninth pair that is false is an error.
#define NV_DISPATCH_TARGET(...) GPU_RT_NV_IF(1, GPU_RT_NV_CASE1(__VA_ARGS__, 1, (), 1, (), 1, (), 1, (), 1, (), 1, (), 1, (), 1, (), ()), (), ())
#define GPU_RT_NV_CASE1(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE2(__VA_ARGS__))
#define GPU_RT_NV_CASE2(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE3(__VA_ARGS__))
#define GPU_RT_NV_CASE3(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE4(__VA_ARGS__))
#define GPU_RT_NV_CASE4(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE5(__VA_ARGS__))
#define GPU_RT_NV_CASE5(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE6(__VA_ARGS__))
#define GPU_RT_NV_CASE6(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE7(__VA_ARGS__))
#define GPU_RT_NV_CASE7(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE8(__VA_ARGS__))
#define GPU_RT_NV_CASE8(condition, code, ...) GPU_RT_NV_PICK(condition)(code, GPU_RT_NV_CASE9(__VA_ARGS__))
#define GPU_RT_NV_CASE9(condition, code, ...) GPU_RT_NV_PICK(condition)(code, (gpu_rt_too_many_targets;))

#define NV_ANY_TARGET 1
#define NV_NO_TARGET 0
#define NV_IS_DEVICE 1
#define NV_IS_HOST 0
#define NV_TARGET_MINIMUM_SM_INTEGER (__CUDA_ARCH__ / 10)

#if __CUDA_ARCH__ >= 350
#define NV_PROVIDES_SM_35 1
#else
#define NV_PROVIDES_SM_35 0
#endif
#if __CUDA_ARCH__ >= 370
#define NV_PROVIDES_SM_37 1
#else
#define NV_PROVIDES_SM_37 0
#endif
#if __CUDA_ARCH__ >= 500
#define NV_PROVIDES_SM_50 1
#else
#define NV_PROVIDES_SM_50 0
#endif
#if __CUDA_ARCH__ >= 520
#define NV_PROVIDES_SM_52 1
#else
#define NV_PROVIDES_SM_52 0
#endif
#if __CUDA_ARCH__ >= 530
#define NV_PROVIDES_SM_53 1
#else
#define NV_PROVIDES_SM_53 0
#endif
#if __CUDA_ARCH__ >= 600
#define NV_PROVIDES_SM_60 1
#else
#define NV_PROVIDES_SM_60 0
#endif
#if __CUDA_ARCH__ >= 610
#define NV_PROVIDES_SM_61 1
#else
#define NV_PROVIDES_SM_61 0
#endif
#if __CUDA_ARCH__ >= 620
#define NV_PROVIDES_SM_62 1
#else
#define NV_PROVIDES_SM_62 0
#endif
#if __CUDA_ARCH__ >= 700
#define NV_PROVIDES_SM_70 1
#else
#define NV_PROVIDES_SM_70 0
#endif
#if __CUDA_ARCH__ >= 720
#define NV_PROVIDES_SM_72 1
#else
#define NV_PROVIDES_SM_72 0
#endif
#if __CUDA_ARCH__ >= 750
#define NV_PROVIDES_SM_75 1
#else
#define NV_PROVIDES_SM_75 0
#endif
#if __CUDA_ARCH__ >= 800
#define NV_PROVIDES_SM_80 1
#else
#define NV_PROVIDES_SM_80 0
#endif
#if __CUDA_ARCH__ >= 860
#define NV_PROVIDES_SM_86 1
#else
#define NV_PROVIDES_SM_86 0
#endif
#if __CUDA_ARCH__ >= 870
#define NV_PROVIDES_SM_87 1
#else
#define NV_PROVIDES_SM_87 0
#endif
#if __CUDA_ARCH__ >= 890
#define NV_PROVIDES_SM_89 1
#else
#define NV_PROVIDES_SM_89 0
#endif
#if __CUDA_ARCH__ >= 900
#define NV_PROVIDES_SM_90 1
#else
#define NV_PROVIDES_SM_90 0
#endif
#if __CUDA_ARCH__ >= 1000
#define NV_PROVIDES_SM_100 1
#else
#define NV_PROVIDES_SM_100 0
#endif
#if __CUDA_ARCH__ >= 1010
#define NV_PROVIDES_SM_101 1
#else
#define NV_PROVIDES_SM_101 0
#endif
#if __CUDA_ARCH__ >= 1030
#define NV_PROVIDES_SM_103 1
#else
#define NV_PROVIDES_SM_103 0
#endif
#if __CUDA_ARCH__ >= 1100
#define NV_PROVIDES_SM_110 1
#else
#define NV_PROVIDES_SM_110 0
#endif
#if __CUDA_ARCH__ >= 1200
#define NV_PROVIDES_SM_120 1
#else
#define NV_PROVIDES_SM_120 0
#endif

#define NV_IS_EXACTLY_SM_35 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_35, NV_PROVIDES_SM_37)
#define NV_IS_EXACTLY_SM_37 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_37, NV_PROVIDES_SM_50)
#define NV_IS_EXACTLY_SM_50 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_50, NV_PROVIDES_SM_52)
#define NV_IS_EXACTLY_SM_52 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_52, NV_PROVIDES_SM_53)
#define NV_IS_EXACTLY_SM_53 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_53, NV_PROVIDES_SM_60)
#define NV_IS_EXACTLY_SM_60 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_60, NV_PROVIDES_SM_61)
#define NV_IS_EXACTLY_SM_61 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_61, NV_PROVIDES_SM_62)
#define NV_IS_EXACTLY_SM_62 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_62, NV_PROVIDES_SM_70)
#define NV_IS_EXACTLY_SM_70 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_70, NV_PROVIDES_SM_72)
#define NV_IS_EXACTLY_SM_72 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_72, NV_PROVIDES_SM_75)
#define NV_IS_EXACTLY_SM_75 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_75, NV_PROVIDES_SM_80)
#define NV_IS_EXACTLY_SM_80 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_80, NV_PROVIDES_SM_86)
#define NV_IS_EXACTLY_SM_86 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_86, NV_PROVIDES_SM_87)
#define NV_IS_EXACTLY_SM_87 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_87, NV_PROVIDES_SM_89)
#define NV_IS_EXACTLY_SM_89 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_89, NV_PROVIDES_SM_90)
#define NV_IS_EXACTLY_SM_90 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_90, NV_PROVIDES_SM_100)
#define NV_IS_EXACTLY_SM_100 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_100, NV_PROVIDES_SM_101)
#define NV_IS_EXACTLY_SM_101 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_101, NV_PROVIDES_SM_103)
#define NV_IS_EXACTLY_SM_103 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_103, NV_PROVIDES_SM_110)
#define NV_IS_EXACTLY_SM_110 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_110, NV_PROVIDES_SM_120)
#define NV_IS_EXACTLY_SM_120 GPU_RT_NV_BETWEEN(NV_PROVIDES_SM_120, GPU_RT_NV_PAST_SM_120)
#if __CUDA_ARCH__ > 1200
#define GPU_RT_NV_PAST_SM_120 1
#else
#define GPU_RT_NV_PAST_SM_120 0
#endif
#define GPU_RT_NV_BETWEEN(provided, next) GPU_RT_NV_PICK(next)(0, provided)

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define NV_HAS_FEATURE_SM_90a 1
#else
#define NV_HAS_FEATURE_SM_90a 0
#endif
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
#define NV_HAS_FEATURE_SM_100a 1
#else
#define NV_HAS_FEATURE_SM_100a 0
#endif
#ifdef __CUDA_ARCH_FEAT_SM101_ALL
#define NV_HAS_FEATURE_SM_101a 1
#else
#define NV_HAS_FEATURE_SM_101a 0
#endif
#endif
