#define CHECK(...) if (!(__VA_ARGS__)) *failed = __LINE__
