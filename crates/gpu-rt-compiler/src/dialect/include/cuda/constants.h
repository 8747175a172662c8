// math_constants.h.
#pragma once

// These two are constant expressions, so that they can initialise a variable. NVRTC lacks the
// built-ins for that, so it gets the toolkit's definitions.
#ifdef GPU_RT_CUDA
#define CUDART_INF_F __int_as_float(0x7f800000)
#define CUDART_NAN_F __int_as_float(0x7fffffff)
#else
#define CUDART_INF_F __builtin_huge_valf()
#define CUDART_NAN_F __builtin_nanf("0x3fffff")
#endif
#define CUDART_MIN_DENORM_F 0x1p-149f
#define CUDART_MAX_NORMAL_F 0x1.fffffep127f
#define CUDART_INF double(CUDART_INF_F)
#define CUDART_NAN double(CUDART_NAN_F)
#define CUDART_MIN_DENORM 0x1p-1074
#define CUDART_SQRT_2_OVER_PI_F float(0.7978845608028654)
#define CUDART_ZERO 0.0
#define CUDART_ZERO_F float(CUDART_ZERO)
#define CUDART_NEG_ZERO (-0.0)
#define CUDART_NEG_ZERO_F float(CUDART_NEG_ZERO)
#define CUDART_ONE 1.0
#define CUDART_ONE_F float(CUDART_ONE)
#define CUDART_THIRD 0.3333333333333333
#define CUDART_THIRD_F float(CUDART_THIRD)
#define CUDART_SQRT_HALF 0.7071067811865476
#define CUDART_SQRT_HALF_F float(CUDART_SQRT_HALF)
#define CUDART_SQRT_TWO 1.4142135623730951
#define CUDART_SQRT_TWO_F float(CUDART_SQRT_TWO)
#define CUDART_PI 3.141592653589793
#define CUDART_PI_F float(CUDART_PI)
#define CUDART_PIO2 1.5707963267948966
#define CUDART_PIO2_F float(CUDART_PIO2)
#define CUDART_PIO4 0.7853981633974483
#define CUDART_PIO4_F float(CUDART_PIO4)
#define CUDART_3PIO4 2.356194490192345
#define CUDART_3PIO4_F float(CUDART_3PIO4)
#define CUDART_2_OVER_PI 0.6366197723675814
#define CUDART_2_OVER_PI_F float(CUDART_2_OVER_PI)
#define CUDART_L2E 1.4426950408889634
#define CUDART_L2E_F float(CUDART_L2E)
#define CUDART_L2T 3.321928094887362
#define CUDART_L2T_F float(CUDART_L2T)
#define CUDART_LG2 0.3010299956639812
#define CUDART_LG2_F float(CUDART_LG2)
#define CUDART_LGE 0.4342944819032518
#define CUDART_LGE_F float(CUDART_LGE)
#define CUDART_LN2 0.6931471805599453
#define CUDART_LN2_F float(CUDART_LN2)
#define CUDART_LNT 2.302585092994046
#define CUDART_LNT_F float(CUDART_LNT)
#define CUDART_LNPI 1.1447298858494002
#define CUDART_LNPI_F float(CUDART_LNPI)
