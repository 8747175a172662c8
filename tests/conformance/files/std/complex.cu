// The complex numbers of `std`, `cuda::std` and `thrust`. The expected values are Python's.
// launch: 1 1 0
// right: 0
#include <cmath>
#include <complex>
#include <cuda/std/complex>
#include <thrust/complex.h>
#include "../check.cuh"

static_assert(alignof(std::complex<float>) == 4 && alignof(cuda::std::complex<float>) == 8 && alignof(thrust::complex<double>) == 16);
static_assert(sizeof(thrust::complex<float>) == 8 && (cuda::std::complex<double>(1, 2) + 1.0).real() == 2);

template <class Z> __device__ bool near(Z z, double re, double im) {
    return hypot(z.real() - re, z.imag() - im) <= (sizeof z == 8 ? 1e-5 : 1e-8) * hypot(re, im);
}

#define TEST(name, S) \
    template <class T> __device__ void name(int *out, T one) { \
        typedef S::complex<T> Z; \
        Z a(one / 2, 0.75), b(-2, -1.25), c = a; \
        CHECK(a + b == Z(-1.5, -0.5) && one - a == Z(0.5, -0.75) && a * b == Z(-0.0625, -2.125) && near(a * b / b, 0.5, 0.75) && -a != a && Z() == T(0)); \
        c *= b, c += one, c /= T(2), c.imag(4); \
        CHECK(c == Z(0.46875, 4) && S::conj(a).imag() == -0.75 && S::norm(a) == 0.8125 && near(Z(S::abs(Z(3, 4)), S::arg(Z(0, 2))), 5, M_PI_2)); \
        CHECK(near(S::polar(2 * one, T(M_PI / 6)), sqrt(3.0), 1) && near(Z(1e30, 1e30) / Z(0, 1e30 * one), 1, -1) && near(S::pow(a, T(2)), -0.3125, 0.75)); \
        CHECK(near(S::pow(a, b), -1.101238261, -4.057616409) && near(S::pow(T(2), a), 1.227379748, 0.702523277)); \
        CHECK(near(S::exp(a), 1.206351002, 1.123832323) && near(S::exp(b), 0.042674241, -0.128431102)); \
        CHECK(near(S::log(a), -0.103819682, 0.982793723) && near(S::log(b), 0.858023824, -2.582993338)); \
        CHECK(near(S::log10(a), -0.045088315, 0.426821891) && near(S::log10(b), 0.372635012, -1.121779754)); \
        CHECK(near(S::sqrt(a), 0.837074614, 0.447988738) && near(S::sqrt(b), 0.423376477, -1.476227503)); \
        CHECK(near(S::sin(a), 0.620704231, 0.721650824) && near(S::sin(b), -1.717138972, 0.666633558)); \
        CHECK(near(S::cos(a), 1.136191474, -0.394239642) && near(S::cos(b), -0.785861623, -1.456620898)); \
        CHECK(near(S::tan(a), 0.290893462, 0.736084171) && near(S::tan(b), 0.138136780, -1.104324798)); \
        CHECK(near(S::sinh(a), 0.381279635, 0.768633565) && near(S::sinh(b), -1.143630192, -3.570265846)); \
        CHECK(near(S::cosh(a), 0.825071367, 0.355198758) && near(S::cosh(b), 1.186304433, 3.441834744)); \
        CHECK(near(S::tanh(a), 0.728211801, 0.618096395) && near(S::tanh(b), -1.029532778, -0.022577815)); \
        CHECK(near(S::asin(a), 0.398277874, 0.743320426) && near(S::asin(b), -0.969511507, -1.533643288)); \
        CHECK(near(S::acos(a), 1.172518453, -0.743320426) && near(S::acos(b), 2.540307834, 1.533643288)); \
        CHECK(near(S::atan(a), 0.692724188, 0.590213500) && near(S::atan(b), -1.210896831, -0.200586618)); \
        CHECK(near(S::asinh(a), 0.606335000, 0.682203966) && near(S::asinh(b), -1.572447412, -0.520618863)); \
        CHECK(near(S::acosh(a), 0.743320426, 1.172518453) && near(S::acosh(b), 1.533643288, -2.540307834)); \
        CHECK(near(S::atanh(a), 0.310428283, 0.723220666) && near(S::atanh(b), -0.354081662, -1.320164194)); \
        CHECK(near(S::sqrt(Z(-4 * one, -0.0)), 0, -2) && near(S::log(Z(-one, 0)), 0, M_PI) && S::exp(Z(-INFINITY, one)) == T(0)); \
    }
TEST(test_std, std)
TEST(test_cuda_std, cuda::std)
TEST(test_thrust, thrust)

__global__ void k(int *out) {
    float one = blockDim.x;
    test_std(out, one), test_cuda_std(out, one), test_cuda_std<double>(out, one), test_thrust(out, one);
    __shared__ thrust::complex<float> shared[2];
    shared[0] = 2, shared[1] = std::complex<float>(one, 2);
    thrust::complex<double> wide = 0.5 * shared[0] * shared[1];
    CHECK(near(wide, 1, 2) && std::complex<double>(wide).imag() == 2 && sizeof(shared[0] * 2.0) == 16 && sizeof(thrust::pow(shared[0], 2)) == 8);
    cuda::std::complex<float> infinite(INFINITY, INFINITY), unit(one, 0), zero;
    CHECK(isinf((infinite * unit).real()) && isinf((unit / zero).real()) && unit / infinite == zero && cuda::std::real(one) == 1);
}
