// Stores the line of a check that fails in `out[0]`.
#define CHECK(...) ((__VA_ARGS__) ? 0 : atomicMax(out, __LINE__))
