//! Tests casts, shifts and divisions with operands that are out of range.

use gpu_rt::{BackendKind, CpuOptions, Device, Launch, backend};

use super::need_nvidias_rules;
use crate::harness::Outcome;
use crate::support::{Fixture, assert_lost};

/// Evaluates expression number `which`. `a` and `b` are kernel arguments, so the compiler cannot
/// fold them.
fn evaluate(device: &Device, source: &str, which: usize, [a, b]: [i64; 2]) -> gpu_rt::Result<i64> {
    let kernel = (device.compile(source)?).kernel::<(i32, i64, i64, *mut i64)>("k")?;
    let stream = device.stream()?;
    let mut out = stream.zeroed(1)?;
    // SAFETY: the one thread writes one element.
    unsafe { stream.launch(&kernel, Launch::new(1, 1), (which as i32, a, b, &mut out))? };
    Ok(stream.download(&out)?[0])
}

/// The expression with the index `which` is on line `which + FIRST_LINE`.
fn source_of<'a>(helpers: &str, expressions: impl Iterator<Item = &'a str>) -> String {
    let cases = (expressions.enumerate())
        .map(|(which, text)| format!("if (which == {which}) *out = {text};\n"));
    let cases = String::from_iter(cases);
    let helpers = helpers.replace('\n', " ");
    format!(
        "{helpers} __global__ void k(int which, long long a, long long b, long long *out) {{\n{cases}}}"
    )
}
const FIRST_LINE: usize = 2;

/// Returns a device that the case may lose, and whether it compiles with g++. With g++, a kernel is
/// stopped where it cannot give a GPU's value.
fn device_to_lose(f: &Fixture) -> gpu_rt::Result<(Device, bool)> {
    if !f.is(BackendKind::Cpu) {
        return Ok((f.device.clone(), false));
    }
    let is_gcc = backend::compiler(BackendKind::Cpu)?.name != "Clang";
    Ok((Device::new_cpu(CpuOptions::new())?, is_gcc))
}

pub fn casts_saturate(f: &Fixture) -> Outcome {
    need_nvidias_rules(f)?;
    let helpers = "
        template <class T> __device__ T implied(T x) { return x; }
        template <class T> __device__ T added(float x) { T sum = 0; return sum += x; }";
    let is_x86 = cfg!(target_arch = "x86_64");
    // The last column says whether g++ must give the value too. If not, it may give an error.
    #[rustfmt::skip]
    let casts: &[(&str, f64, i64, bool)] = &[
        ("(int)F", -2.9, -2, true),
        ("(unsigned)F", -0.9, 0, true),
        ("(unsigned)F", 3e9, 3_000_000_000, true),
        ("(int)F", -3e9, i32::MIN.into(), true),
        ("(int)D", f64::NAN, i32::MIN.into(), is_x86),
        ("(long long)F", f64::NAN, i64::MIN, is_x86),
        ("(unsigned char)F", 300.0, 44, true),
        ("(short)F", 40_000.0, -25_536, true),
        ("(int)F", 3e9, i32::MAX.into(), false),
        ("(int)3e9f", 0.0, i32::MAX.into(), false),
        ("(int)F", f64::NAN, 0, false),
        ("(unsigned)F", -1.0, 0, false),
        ("(unsigned)D", 5e9, u32::MAX.into(), false),
        ("static_cast<unsigned char>(F)", -1.0, 0, false),
        ("(signed char)F", 3e9, -1, false),
        ("(long long)D", 1e19, i64::MAX, false),
        ("(unsigned long long)F", 2e19, -1, false),
        ("implied<int>(F)", f64::INFINITY, i32::MAX.into(), false),
        ("added<unsigned>(F)", -5.0, 0, false),
    ];
    let spell = |text: &str| {
        text.replace('F', "float(D)")
            .replace('D', "__longlong_as_double(a)")
    };
    let texts = Vec::from_iter(casts.iter().map(|cast| spell(cast.0)));
    let source = source_of(helpers, texts.iter().map(String::as_str));
    for (which, &(text, input, expected, is_always_given)) in casts.iter().enumerate() {
        let (device, may_refuse) = device_to_lose(f)?;
        match evaluate(&device, &source, which, [input.to_bits() as i64, 0]) {
            Err(error) if may_refuse && !is_always_given => {
                let line = if text.starts_with("added") {
                    1
                } else {
                    which + FIRST_LINE
                };
                assert_lost::<()>(
                    Err(error),
                    &["out of range", &format!("source.cu:{line}\n")],
                );
            }
            result => assert_eq!(result?, expected, "{text} of {input}"),
        }
    }
    Ok(())
}

fn assert_all(f: &Fixture, helpers: &str, cases: &[(&str, [i64; 2], i64)]) -> Outcome {
    need_nvidias_rules(f)?;
    let source = source_of(helpers, cases.iter().map(|case| case.0));
    for (which, &(text, operands, expected)) in cases.iter().enumerate() {
        let result = evaluate(&f.device, &source, which, operands)?;
        assert_eq!(result, expected, "{text} of {operands:?}");
    }
    Ok(())
}

pub fn shifts_are_clamped(f: &Fixture) -> Outcome {
    let helpers = r#"
        template <class T> struct Box { T value; };
        template <class T> __device__ Box<T> operator<<(Box<T> box, int n) { return {box.value + n}; }
        template <class T> __device__ constexpr T left(T x, int n) { return x << n; }
        template <class T> __device__ T right_in_place(T x, int n) { return x >>= n; }
        template <class... T> __device__ auto folded(T... x) { return (... << x); }
        struct Bits { unsigned low : 4; };
        __device__ int in_a_field(int x, int n) { Bits bits = {1}; bits.low <<= x; return bits.low + (x <<= n); }
        static_assert(left(1, 4) == 16 && sizeof("a << b") == 7, "");
        __device__ int nested(int n) { Box<Box<int>> box = {{n}}; return box.value.value; }"#;
    #[rustfmt::skip]
    let cases = [
        ("(1u << int(b)) - 1", [0, 32], u32::MAX.into()),
        ("(1u << int(b)) - 1", [0, 31], i32::MAX.into()),
        ("(1u << warpSize) - 1", [0, 0], u32::MAX.into()),
        ("in_a_field(a, b)", [2, 32], 4),
        ("unsigned(a) >> 32 - int(b)", [-1, 0], 0),
        ("int(a) >> int(b)", [-5, 33], -1),
        ("int(a) << int(b)", [3, -1], 0),
        ("int(a) << int(b)", [3, 256], 0),
        ("a << b", [3, 64], 0),
        ("a << b", [3, 40], 3 << 40),
        ("(unsigned long long)a >> b", [-1, 65], 0),
        ("unsigned(a) << (b & 31)", [3, 33], 6),
        ("unsigned(a) << int(b) | unsigned(a) >> 32 - int(b)", [77, 0], 77),
        ("unsigned(a) << int(b) >> int(b) < 1", [77, 32], 1),
        ("left<unsigned>(a, b) + left(Box<int>{1}, b).value", [1, 32], 33),
        ("right_in_place<unsigned>(a, b) + right_in_place<short>(a, b)", [-1, 32], u32::MAX.into()),
        ("(Bits{unsigned(a) & 15}.low >> b) - 1", [1, 1], -1),
        ("folded(int(a), int(b), 1) + nested(b)", [1, 2], 10),
    ];
    assert_all(f, helpers, &cases)
}

pub fn shifts_that_gcc_cannot_clamp_are_errors(f: &Fixture) -> Outcome {
    need_nvidias_rules(f)?;
    let helpers = "
        struct Bits { unsigned low : 4; };
        struct __attribute__((packed)) Packed { char tag; long long value; };
        __device__ int in_a_field(int n) { Bits bits = {3}; return bits.low <<= n; }
        __device__ long long in_a_packed(int n) { Packed packed = {0, -1ll << 50}; return packed.value >>= n; }
        template <class... T> __device__ auto folded(T... x) { return (... << x); }";
    let cases = ["in_a_field(b)", "in_a_packed(b)", "folded(3, int(b))"];
    let source = source_of(helpers, cases.into_iter());
    let expected = [
        [(2, 12), (32, 0)],
        [(40, -1024), (64, -1)],
        [(2, 12), (32, 0)],
    ];
    for (which, [(fits, shifted), (too_far, clamped)]) in expected.into_iter().enumerate() {
        let (device, may_refuse) = device_to_lose(f)?;
        assert_eq!(evaluate(&device, &source, which, [0, fits])?, shifted);
        let result = evaluate(&device, &source, which, [0, too_far]);
        match may_refuse {
            true => assert_lost(result, &["shifted", "source.cu:1\n"]),
            false => assert_eq!(result?, clamped, "{}", cases[which]),
        }
    }
    Ok(())
}

pub fn shifts_of_128_bits_are_clamped(f: &Fixture) -> Outcome {
    #[rustfmt::skip]
    let cases = [
        ("__int128(a) << b >> 90", [3, 100], 3 << 10),
        ("__int128(a) << b", [3, 128], 0),
        ("__int128(a) >> b", [-8, 129], -1),
        ("(unsigned __int128)a >> b", [8, 129], 0),
    ];
    assert_all(&f.fresh_cpu(CpuOptions::new())?, "", &cases)
}

pub fn tables_of_floats_keep_their_values(f: &Fixture) -> Outcome {
    let helpers = "__constant__ float tenths[3] = {0.1, 0.2, 0.3};";
    let cases = [(
        "__float_as_int(tenths[a])",
        [1, 0],
        0.2_f32.to_bits().into(),
    )];
    assert_all(f, helpers, &cases)
}

pub fn dividing_by_zero_goes_on(f: &Fixture) -> Outcome {
    // NVIDIA promises no value for these, and Arm gives others.
    let helpers =
        "template <class T> __device__ int survives(T x) { volatile T kept = x; return 1; }";
    let least = i64::from(i32::MIN);
    #[rustfmt::skip]
    let cases = [
        ("survives(int(a) / int(b)) + survives(int(a) % int(b))", [12, 0], 2),
        ("survives(unsigned(a) / unsigned(b)) + survives(unsigned(a) % unsigned(b))", [12, 0], 2),
        ("survives(a / b) + survives(size_t(a) % size_t(b))", [12, 0], 2),
        ("survives((unsigned char)a / (unsigned char)b) + survives((unsigned short)a % (unsigned short)b)", [12, 0], 2),
        ("survives(int(a) / (b == 5 ? 3 : 0))", [12, 0], 1),
        ("int(a) / int(b)", [least, -1], least),
        ("int(a) % int(b)", [least, -1], 0),
        ("a / b", [i64::MIN, -1], i64::MIN),
        ("a % b", [i64::MIN, -1], 0),
        ("a / b * 10 + a % b", [-17, 5], -32),
        ("int(a) / int(b)", [17, -1], -17),
    ];
    assert_all(f, helpers, &cases)?;
    if f.is(BackendKind::Cpu) {
        #[rustfmt::skip]
        let wide = [
            ("survives(int(__int128(a) / b)) + survives(int((unsigned __int128)a % b))", [12, 0], 2),
            ("(__int128(a) << 64) / b % 1000 + (__int128(a) << 64) % b", [-3, 7], -(((3_i128 << 64) / 7 % 1000 + (3 << 64) % 7) as i64)),
        ];
        assert_all(f, helpers, &wide)?;
    }
    Ok(())
}
