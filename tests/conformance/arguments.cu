// Kernels for arguments.rs.

struct Affine { double scale; int offset; unsigned char shift; unsigned char padding[3]; };
struct Table { const int *rows[2]; };

extern "C" __global__ void numbers(signed char a, unsigned short b, bool c, long long d, float e, double g, size_t h, double *out) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = g, out[6] = h;
}

extern "C" __global__ void affine(char pad, Affine by, const Affine *also, double *out) {
    *out = pad + by.scale * also->scale + (by.offset << by.shift);
}

extern "C" __global__ void add(const int *__restrict__ a, int *b, int *out) {
    *out = (a ? *a : 100) + (b ? *b : 1000);
}

extern "C" __global__ void untyped(const void *from, void *to) { *(int *)to = *(const int *)from; }

extern "C" __global__ void gather(Table table, int *out) { *out = *table.rows[0] + *table.rows[1]; }

#define FOUR(p) int p##0, int p##1, int p##2, int p##3
#define WEIGH(p) (p##0 + 2 * p##1 + 3 * p##2 + 4 * p##3)
extern "C" __global__ void many(FOUR(a), FOUR(b), FOUR(c), FOUR(d), FOUR(e), int x, int y, int z, int *out) {
    *out = WEIGH(a) + WEIGH(b) + WEIGH(c) + WEIGH(d) + WEIGH(e) + x + y + 1000 * z;
}
