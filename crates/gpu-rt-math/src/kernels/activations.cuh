// The functions that `Activation` names.
#pragma once

#include "block.cuh"

template <class T> INLINE T None(T x) { return x; }

template <class T> INLINE T Relu(T x) { return x < 0 ? 0 : x; }

template <class T> INLINE T Gelu(T x) { return T(0.5) * x * (1 + tanh(T(0.7978845608028654) * (x + T(0.044715) * x * x * x))); }
