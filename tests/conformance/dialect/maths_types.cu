// The type of each maths function's result, and so its precision, is the one that NVRTC gives.
#include "check.cuh"

template <class, class> constexpr bool is_same = false;
template <class T> constexpr bool is_same<T, T> = true;
#define IS(T, ...) static_assert(is_same<T, decltype(__VA_ARGS__)>, #__VA_ARGS__ " is not " #T);

enum Named { one = 1 };
struct Wrapped { __device__ operator float() const { return 1; } };

#ifdef HAS_HEADER
#define STANDARD(T, ...) IS(T, ::__VA_ARGS__) IS(T, std::__VA_ARGS__)
#define WITH_HEADER(...) __VA_ARGS__
typedef double FloatWithInteger;
#else
#define STANDARD(T, ...) IS(T, ::__VA_ARGS__)
#define WITH_HEADER(...)
typedef float FloatWithInteger;
#endif

#define UNARY(name) STANDARD(float, name(1.f)) STANDARD(double, name(1.)) STANDARD(float, name(Wrapped())) IS(float, name##f(1.)) \
    WITH_HEADER(STANDARD(double, name(1)) STANDARD(double, name(1ull)))
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf)
UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2)
UNARY(logb) UNARY(nearbyint) UNARY(rint) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(trunc)

#define OWN(name) IS(float, name(1.f)) IS(double, name(1.)) IS(float, name(Wrapped())) IS(float, name##f(1.)) WITH_HEADER(IS(double, name(1)))
OWN(cospi) OWN(cyl_bessel_i0) OWN(cyl_bessel_i1) OWN(erfcinv) OWN(erfcx) OWN(erfinv) OWN(exp10) OWN(j0) OWN(j1) OWN(normcdf)
OWN(normcdfinv) OWN(rcbrt) OWN(rsqrt) OWN(sinpi) OWN(y0) OWN(y1)
IS(float, jn(1, 1.f)) IS(double, jn(1, 1.)) IS(float, yn(1u, 1.f)) IS(double, yn(1, 1.))

#define WHOLE(T, name) STANDARD(T, name(1.f)) STANDARD(T, name(1.)) WITH_HEADER(STANDARD(T, name(1)))
WHOLE(int, ilogb) WHOLE(long, lrint) WHOLE(long, lround) WHOLE(long long, llrint) WHOLE(long long, llround)

#define PAIRS(name) STANDARD(float, name(1.f, 1.f)) STANDARD(double, name(1., 1.)) STANDARD(float, name(Wrapped(), 1.f)) \
    WITH_HEADER(STANDARD(double, name(1.f, 1.)) STANDARD(double, name(1., 1.f)) STANDARD(double, name(1, 1)) STANDARD(double, name(1.f, 1u)))
#define MIXED(name) STANDARD(FloatWithInteger, name(1, 1.f)) STANDARD(FloatWithInteger, name(1.f, short(1))) \
    STANDARD(FloatWithInteger, name(1.f, one)) STANDARD(double, name(1., 1)) STANDARD(double, name(1, 1.))
#define BINARY(name) PAIRS(name) MIXED(name) STANDARD(FloatWithInteger, name(1.f, 1))
BINARY(atan2) BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(nextafter) BINARY(remainder)
PAIRS(pow) MIXED(pow) STANDARD(float, pow(1.f, 1))
PAIRS(copysign) STANDARD(double, copysign(1.f, 1.)) STANDARD(double, copysign(1., 1.f)) WITH_HEADER(MIXED(copysign))

#define SCALING(name) STANDARD(float, name(1.f, 1)) STANDARD(float, name(1.f, 1u)) STANDARD(float, name(1.f, 1ll)) STANDARD(double, name(1., 1)) \
    WITH_HEADER(STANDARD(double, name(1, 1)))
SCALING(ldexp) SCALING(scalbn) SCALING(scalbln)

STANDARD(float, fma(1.f, 1.f, 1.f)) STANDARD(float, fma(1.f, 1.f, 1)) STANDARD(float, fma(1, 1.f, 1.f)) STANDARD(float, fma(1, 1, 1.f))
STANDARD(double, fma(1., 1, 1)) WITH_HEADER(STANDARD(double, fma(1.f, 1.f, 1.)) STANDARD(double, fma(1, 1, 1)))
#define SECOND(T) static_cast<T *>(nullptr)
STANDARD(float, frexp(1.f, SECOND(int))) STANDARD(double, frexp(1., SECOND(int))) WITH_HEADER(STANDARD(double, frexp(1, SECOND(int))))
STANDARD(float, modf(1., SECOND(float))) STANDARD(double, modf(1.f, SECOND(double)))
STANDARD(float, remquo(1.f, 1, SECOND(int))) STANDARD(float, remquo(1, 1.f, SECOND(int))) STANDARD(double, remquo(1., 1, SECOND(int)))
WITH_HEADER(STANDARD(double, remquo(1.f, 1., SECOND(int))))

// These take floats only by their `f` names.
IS(double, fdivide(1.f, 1.f)) IS(double, rhypot(1.f, 1.f)) IS(double, norm3d(1.f, 1.f, 1.f)) IS(double, rnorm3d(1.f, 1.f, 1.f))
IS(double, norm4d(1.f, 1.f, 1.f, 1.f)) IS(double, rnorm4d(1.f, 1.f, 1.f, 1.f)) IS(float, rhypotf(1., 1.)) IS(float, norm3df(1., 1., 1.))

STANDARD(int, abs(short(1))) STANDARD(long, abs(1l)) STANDARD(long long, abs(1ll)) STANDARD(float, abs(1.f)) STANDARD(double, abs(1.))
#define EXTREME(name) IS(int, name(short(1), short(1))) IS(unsigned, name(1, 1u)) IS(unsigned long, name(1l, 1ul)) IS(long long, name(1ll, 1ll)) \
    IS(unsigned long long, name(1ull, 1ll)) IS(float, name(1.f, 1.f)) IS(double, name(1.f, 1.)) IS(double, name(1., 1.f))
EXTREME(min) EXTREME(max)

extern "C" __global__ void checks(int *failed, float two) {
    // A float has no room for the 1.
    CHECK(pow(two, 24) + 1 == 16777216);
    CHECK(pow(-two / 2, 16777217) == -1);
    CHECK((fmax(two, 16777217) == 16777217.0) == is_same<FloatWithInteger, double>);
    CHECK(fdivide(two, 3.f) == 2 / 3.0);
    // Whichever overload is picked, it is not the C library's, which differs on zeros and on numbers out of range.
    const float zero = two - 2;
    CHECK(signbit(fmin(zero, -zero)) && signbit(fmin(-zero, zero)) && !signbit(fmaxf(zero, -zero)) && !signbit(fmaxf(-zero, zero)));
    CHECK(!signbit(fmax(double(zero), -double(zero))) && !signbit(fmax(-double(zero), double(zero))));
    CHECK(llrint(two * 1e30f) > 0 && lround(two * 1e30f) > 0 && lrint(two * 1e30) > 0);
    WITH_HEADER(CHECK(signbit(std::fmin(zero, -zero)) && signbit(std::fmin(-zero, zero)) && std::llround(two * 1e30f) > 0);)
    WITH_HEADER(CHECK(!isnan(int(two)) && std::signbit(-int(two)) && lround(16777215 + int(two)) == 16777217);)
}
