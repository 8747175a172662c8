// CHECK stores the line of a failed condition in `*failed`.
#define CHECK(...) if (!(__VA_ARGS__)) *failed = __LINE__
