//! Tests kernel arguments: how each kind is passed, and how it is checked against the kernel's
//! signature.

use bytemuck::{Pod, Zeroable};
use gpu_rt::ErrorKind::SignatureMismatch;
use gpu_rt::half::{bf16, f16};
use gpu_rt::{Access, Buffer, ByValue, Launch, Module, Result, UntypedArgument};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, assert_fails, assert_invalid, assert_mismatch};

cases! {
    numbers_and_bool_arrive_intact,
    structs_pass_by_value_and_by_pointer,
    pointers_take_null_options_aliases_and_read_only_views,
    void_pointers_take_any_element,
    twenty_four_parameters_are_allowed,
    a_wrong_signature_is_refused_with_both_shown,
    untyped_arguments_are_checked_at_each_launch,
    small_floats_vectors_and_arrays_are_checked_by_type,
    the_compilers_own_small_floats_are_checked_by_type,
    a_pointer_to_a_struct_of_no_size_takes_any_element,
    a_misaligned_pointer_is_refused_by_every_kind_of_launch,
    an_untyped_buffer_counts_as_written_unless_known_to_be_read,
    ; alone:
    declared_memory_is_ordered,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Affine {
    scale: f64,
    offset: i32,
    shift: u8,
    padding: [u8; 3],
}

const AFFINE: Affine = Affine {
    scale: 1.5,
    offset: 3,
    shift: 2,
    padding: [0; 3],
};

type Add = (*const i32, *mut i32, *mut i32);

fn module(f: &Fixture) -> Result<Module> {
    f.device.compile(include_str!("arguments.cu"))
}

fn one() -> Launch {
    Launch::new(1, 1)
}

fn numbers_and_bool_arrive_intact(f: &Fixture) -> Outcome {
    let numbers =
        module(f)?.kernel::<(i8, u16, bool, i64, f32, f64, usize, *mut f64)>("numbers")?;
    let (mut typed, untyped) = (f.stream.zeroed(7)?, f.stream.zeroed::<f64>(7)?);
    let arguments = [
        (-3_i8).into(),
        60_000_u16.into(),
        true.into(),
        (-1_i64 << 40).into(),
        0.5_f32.into(),
        1e300.into(),
        7_usize.into(),
        UntypedArgument::buffer(&untyped),
    ];
    // SAFETY: the kernel writes 7 elements.
    unsafe {
        f.stream.launch(
            &numbers,
            one(),
            (-3, 60_000, true, -1 << 40, 0.5, 1e300, 7, &mut typed),
        )?;
        f.stream
            .launch_untyped(numbers.untyped(), one(), &arguments, &[])?;
    }
    for out in [typed, untyped] {
        assert_eq!(
            f.stream.download(&out)?,
            [-3.0, 60_000.0, 1.0, -(2.0_f64.powi(40)), 0.5, 1e300, 7.0]
        );
    }
    Ok(())
}

fn structs_pass_by_value_and_by_pointer(f: &Fixture) -> Outcome {
    let affine = module(f)?.kernel::<(i8, ByValue<Affine>, *const Affine, *mut f64)>("affine")?;
    let (also, mut out) = (f.stream.upload(&[AFFINE])?, f.stream.zeroed(4)?);
    // SAFETY: the kernel reads one struct and writes one element.
    unsafe {
        f.stream
            .launch(&affine, one(), (0, AFFINE, &also, &mut out))?;
        f.stream.launch(
            &affine,
            one(),
            (1, ByValue(AFFINE), &also, out.slice_mut(1..)?),
        )?;
        for (index, by) in [
            (2, UntypedArgument::by_value(&AFFINE)),
            (3, UntypedArgument::bytes(bytemuck::bytes_of(&AFFINE))),
        ] {
            let view = out.slice(index..)?;
            let arguments = [
                (index as i8).into(),
                by,
                UntypedArgument::buffer(&also),
                UntypedArgument::buffer(&view),
            ];
            f.stream
                .launch_untyped(affine.untyped(), one(), &arguments, &[])?;
        }
    }
    assert_eq!(
        f.stream.download(&out)?,
        [0.0, 1.0, 2.0, 3.0].map(|pad| pad + 1.5 * 1.5 + 12.0)
    );
    Ok(())
}

fn pointers_take_null_options_aliases_and_read_only_views(f: &Fixture) -> Outcome {
    let (s, add) = (&f.stream, module(f)?.kernel::<Add>("add")?);
    let (x, mut y, mut out) = (s.upload(&[1])?, s.upload(&[20])?, s.zeroed(5)?);
    // SAFETY: the kernel reads one element of `a` and `b`, unless null, and writes one of `out`.
    unsafe {
        s.launch(
            &add,
            one(),
            (std::ptr::null(), std::ptr::null_mut(), &mut out),
        )?;
        s.launch(
            &add,
            one(),
            (Some(&x), None::<&mut Buffer<i32>>, out.slice_mut(1..)?),
        )?;
        s.launch(
            &add,
            one(),
            (None::<&Buffer<i32>>, Some(&mut y), out.slice_mut(2..)?),
        )?;
        s.launch(&add, one(), (x.view(), x.read_only(), out.slice_mut(3..)?))?;
        let last = out.slice(4..)?;
        s.launch_untyped(
            add.untyped(),
            one(),
            &[
                UntypedArgument::null(),
                UntypedArgument::read_only(&y),
                UntypedArgument::buffer(&last),
            ],
            &[],
        )?;
        let alias = y.alias();
        s.launch(&add, one(), (&x, alias, alias))?;
    }
    assert_eq!(
        (s.download(&out)?, s.download(&y)?),
        (vec![1100, 1001, 120, 2, 120], vec![21])
    );
    Ok(())
}

fn void_pointers_take_any_element(f: &Fixture) -> Outcome {
    let (float, mut bytes) = (f.stream.upload(&[1.5])?, f.stream.zeroed(4)?);
    // SAFETY: the kernel copies four bytes.
    unsafe { f.run::<(*const f32, *mut u8)>(&module(f)?, "untyped", one(), (&float, &mut bytes))? };
    assert_eq!(f.stream.download(&bytes)?, 1.5_f32.to_ne_bytes());
    Ok(())
}

#[rustfmt::skip]
fn twenty_four_parameters_are_allowed(f: &Fixture) -> Outcome {
    type I = i32;
    type Many = (I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, *mut I);
    let (many, mut out) = (module(f)?.kernel::<Many>("many")?, f.stream.zeroed(1)?);
    let arguments = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, &mut out);
    // SAFETY: the kernel writes one element.
    unsafe { f.stream.launch(&many, one(), arguments)? };
    let weighed: i32 = (0..20).map(|value| value * (value % 4 + 1)).sum();
    assert_eq!(f.stream.download(&out)?, [weighed + 20 + 21 + 22_000]);
    Ok(())
}

fn a_wrong_signature_is_refused_with_both_shown(f: &Fixture) -> Outcome {
    let (shared, own) = (f.module()?, module(f)?);
    /// Each row has a kernel, a wrong signature for it, and the parts of the expected message.
    macro_rules! refused {
        ($($module:ident $name:literal $signature:ty: $($part:literal),*;)*) => {
            $(assert_mismatch($module.kernel::<$signature>($name), &[$($part),*]);)*
        };
    }
    refused! {
        shared "saxpy" (f64, *const f32, *mut f32, u32):
            "parameter 1",
            "saxpy(float, float const*, float*, unsigned int)",
            "saxpy(f64, *const f32, *mut f32, u32)";
        shared "saxpy" (f32, *const f32, *mut f32): "4 parameters, not 3";
        shared "saxpy" (f32, *const f32, *const f32, u32): "parameter 3", "read_only";
        shared "saxpy" (u32, *const f32, *mut f32, u32):
            "parameter 1 cannot be u32: the kernel takes f32";
        shared "saxpy" (f32, *const f32, *mut f32, i32): "parameter 4";
        shared "saxpy" (f32, *const u32, *mut f32, u32): "parameter 2";
        shared "saxpy" (f32, u64, *mut f32, u32): "parameter 2", "pointer";
        own "affine" (i8, ByValue<[u32; 3]>, *const Affine, *mut f64): "12 bytes", "16 bytes";
        own "affine" (i8, ByValue<Affine>, *const f64, *mut f64): "parameter 3";
        own "untyped" (*const u8, *const u8): "parameter 2";
    }
    Ok(())
}

fn untyped_arguments_are_checked_at_each_launch(f: &Fixture) -> Outcome {
    let add = module(f)?.untyped_kernel("add")?;
    assert_eq!((add.name(), add.parameter_sizes()), ("add", &[8, 8, 8][..]));
    let (ints, floats) = (f.stream.zeroed::<i32>(1)?, f.stream.zeroed::<f32>(1)?);
    let good = UntypedArgument::buffer(&ints);
    for (arguments, part) in [
        (&[good, good][..], "3 parameters, not 2"),
        (
            &[good, UntypedArgument::buffer(&floats), good],
            "parameter 2",
        ),
        (&[0_u64.into(), good, good], "parameter 1"),
        (
            &[good, good, UntypedArgument::bytes(&[0; 4])],
            "parameter 3",
        ),
    ] {
        // SAFETY: the arguments are refused, so nothing is launched.
        assert_mismatch(
            unsafe { f.stream.launch_untyped(&add, one(), arguments, &[]) },
            &[part],
        );
    }
    Ok(())
}

fn small_floats_vectors_and_arrays_are_checked_by_type(f: &Fixture) -> Outcome {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Own([i32; 4]);

    /// Each row has a C++ type, the Rust types that match it, and the Rust types that must be
    /// refused.
    macro_rules! table {
        ($($name:ident $declared:literal: [$($good:ty),*] but not [$($bad:ty),*];)*) => {
            let mut source = String::from(
                "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n#include <array>
                 template <class T, int N> struct Mine { T x[N]; };
                 template <class T> struct Passed { typedef T type; };
                 template <class T, size_t N> struct Passed<T[N]> { typedef std::array<T, N> type; };\n",
            );
            $(source += &format!(
                "using {0}_t = {1};
                 __global__ void {0}(Mine<int, 2>, Passed<{0}_t>::type, const {0}_t *__restrict__, volatile {0}_t *) {{}}\n",
                stringify!($name),
                $declared
            );)*
            let module = f.device.compile(&source)?;
            $(
                $(assert_eq!(takes::<$good>(f, &module, stringify!($name)), [true; 3], "{} for {}", stringify!($good), $declared);)*
                $(assert_eq!(takes::<$bad>(f, &module, stringify!($name)), [false; 3], "{} for {}", stringify!($bad), $declared);)*
            )*
        };
    }
    /// Returns whether the kernel accepts `T` by value and through each of its two pointers. Also
    /// checks that typed and untyped launches agree.
    fn takes<T: Pod>(f: &Fixture, module: &Module, name: &str) -> [bool; 3] {
        let kernel = module.untyped_kernel(name).unwrap();
        let (value, buffer) = (T::zeroed(), f.stream.zeroed::<T>(1).unwrap());
        let accepted = [1, 2, 3].map(|index| {
            let sizes = kernel.parameter_sizes().iter();
            let mut arguments: Vec<_> = sizes
                .map(|&size| UntypedArgument::bytes(&[0; 64][..size]))
                .collect();
            arguments[index] = match index {
                1 => UntypedArgument::by_value(&value),
                _ => UntypedArgument::buffer(&buffer),
            };
            // SAFETY: the kernel does nothing.
            let result = unsafe { f.stream.launch_untyped(&kernel, one(), &arguments, &[]) };
            (result.map_err(|error| assert_eq!(error.kind(), SignatureMismatch))).is_ok()
        });
        let typed = kernel.typed::<(ByValue<u64>, ByValue<T>, *const T, *mut T)>();
        assert_eq!(typed.is_ok(), accepted == [true; 3]);
        accepted
    }
    table! {
        k_half "half": [f16, [f16; 1], u16, [u8; 2]] but not [bf16, i16, [i8; 2]];
        k_brain "__nv_bfloat16": [bf16, u16] but not [f16, i16];
        k_half2 "__half2": [[f16; 2], [u16; 2], u32] but not [[bf16; 2], f32, i32, [i16; 2]];
        k_brain2 "nv_bfloat162": [[bf16; 2], u32] but not [[f16; 2], f32];
        k_raw "__half_raw": [f16, u16] but not [bf16, i16];
        k_raw2 "__half2_raw": [[f16; 2], [u16; 2], u32] but not [[bf16; 2], f32];
        k_brain_raw "__nv_bfloat16_raw": [bf16, u16] but not [f16, i16];
        k_brain_raw2 "__nv_bfloat162_raw": [[bf16; 2], u32] but not [[f16; 2], f32];
        k_fp8 "__nv_fp8_e4m3": [u8] but not [i8];
        k_fp8x2 "__nv_fp8x2_e5m2": [[u8; 2], u16] but not [f16, i16];
        k_short "short": [i16, [i16; 1]] but not [f16, bf16, u16];
        k_ushort "unsigned short": [u16, f16, bf16] but not [i16];
        k_float "float": [f32, [f32; 1], [u8; 4]] but not [[f16; 2], [i32; 1], u32, [u32; 1]];
        k_double "double": [f64] but not [[f32; 2], [u32; 2]];
        k_float3 "float3": [[f32; 3]] but not [[i32; 3], [f32; 4]];
        k_float4 "float4": [[f32; 4], [[f32; 2]; 2], u128, [u8; 16], Own, [Own; 1]] but not [[i32; 4], [u32; 4], [f64; 2], i128];
        k_int2 "int2": [[i32; 2], u64] but not [[u32; 2], [f32; 2], i64, f64];
        k_uint4 "uint4": [[u32; 4], [f16; 8]] but not [[i32; 4], [f32; 4], [f64; 2]];
        k_char4 "char4": [[i8; 4], u32] but not [[u8; 4], i32];
        k_uchar4 "uchar4": [[u8; 4], u32] but not [[i8; 4], f32];
        k_long2 "longlong2": [[i64; 2], [isize; 2]] but not [[u64; 2], [f64; 2]];
        k_dim3 "dim3": [[u32; 3]] but not [[f32; 3]];
        k_rows "float[2][3]": [[[f32; 3]; 2], [f32; 6]] but not [[[i32; 3]; 2]];
        k_halves "__half2[2]": [[f16; 4]] but not [[bf16; 4]];
        k_pointers "float *[2]": [[u64; 2], [i64; 2]] but not [u64];
        k_mine "Mine<float, 4>": [[f32; 4], [i32; 4], Own] but not [[f32; 3]];
    }
    Ok(())
}

fn the_compilers_own_small_floats_are_checked_by_type(f: &Fixture) -> Outcome {
    fn check<Own: Pod, Other: Pod>(module: &Module) -> Result<()> {
        module.kernel::<(*mut Own,)>("k")?;
        module.kernel::<(*mut u16,)>("k")?;
        assert_mismatch(module.kernel::<(*mut Other,)>("k"), &[]);
        assert_mismatch(module.kernel::<(*mut i16,)>("k"), &[]);
        Ok(())
    }
    // The kernel negates the value, to skip compilers for which the type is storage-only.
    let compile = |name: &str| {
        let source = format!("extern \"C\" __global__ void k({name} *x) {{ *x = -*x; }}");
        f.device.compile(&source).ok()
    };
    let (half, brain) = (compile("_Float16"), compile("__bf16"));
    if half.is_none() && brain.is_none() {
        return skip("the compiler has neither _Float16 nor __bf16");
    }
    half.iter().try_for_each(check::<f16, bf16>)?;
    Ok(brain.iter().try_for_each(check::<bf16, f16>)?)
}

fn a_pointer_to_a_struct_of_no_size_takes_any_element(f: &Fixture) -> Outcome {
    // NVRTC has no such struct.
    f.need_cpu()?;
    let source = "struct Z { float data[0]; };
        __global__ void k(Z *z) { z->data[1] = 2; }";
    let module = f.device.compile(source)?;
    assert_eq!(f.output::<f32>(&module, "k", one(), 2)?, [0.0, 2.0]);
    Ok(())
}

fn a_misaligned_pointer_is_refused_by_every_kind_of_launch(f: &Fixture) -> Outcome {
    let module = f.device.compile(
        "struct __align__(32) Wide { float x[8]; };
         __global__ void move(int count, const float4 *from, Wide *to) {
             if (count) *(float4 *)to = *from;
         }",
    )?;
    let kernel = module.kernel::<(i32, *const [f32; 4], *mut [f32; 8])>("move")?;
    let (s, values) = (&f.stream, Vec::from_iter((0..16_u8).map(f32::from)));
    let (from, mut to) = (s.upload(&values)?, s.zeroed::<f32>(16)?);
    let (good, bad) = (from.slice(4..8)?.cast()?, from.slice(1..5)?.cast()?);
    let refused = |result: Result<()>| {
        let parts = ["parameter 2", "aligned to 16 bytes", "move(int, float4"];
        assert_invalid(result, &parts);
    };
    // SAFETY: the kernel reads one element and writes half of one, unless the count is 0.
    unsafe {
        let wide = to.slice_mut(4..12)?.cast_mut()?;
        let result = s.launch(&kernel, one(), (1, good, wide));
        assert_invalid(result, &["parameter 3", "32 bytes"]);

        let out = to.slice_mut(8..)?.cast_mut()?.alias();
        refused(s.launch(&kernel, one(), (1, bad, out)));
        refused(s.launch(&kernel, one(), (1, Some(bad), out)));
        let (address, declared) = (from.address() + 4, [Access::read(&from)]);
        let raw = address as *const [f32; 4];
        refused(s.launch_declaring(&kernel, one(), (1, raw, out), &declared));
        refused(
            s.capture(|s| s.launch(&kernel, one(), (1, bad, out)))
                .map(drop),
        );

        let mut node = None;
        let mut graph = s.capture(|s| {
            s.launch(&kernel, one(), (1, good, out))?;
            s.last_node().map(|last| node = Some(last))
        })?;
        let node = node.unwrap();
        refused(graph.set_launch(node, &kernel, one(), (1, bad, out), &[]));
        let bytes = address.to_ne_bytes();
        for pointer in [
            UntypedArgument::buffer(&bad),
            UntypedArgument::bytes(&bytes),
        ] {
            let arguments = [0.into(), pointer, UntypedArgument::null()];
            refused(s.launch_untyped(&kernel, one(), &arguments, &declared));
            refused(graph.set_launch_untyped(node, &kernel, one(), &arguments, &declared));
        }
        s.replay(&graph)?;
        // An empty view is never accessed, so it may start at any address.
        s.launch(&kernel, one(), (0, bad.slice(..0)?, out))?;
    }
    assert_eq!(s.download(to.slice(8..12)?)?, values[4..8]);
    Ok(())
}

fn an_untyped_buffer_counts_as_written_unless_known_to_be_read(f: &Fixture) -> Outcome {
    let (add, pinned, out) = (
        module(f)?.untyped_kernel("add")?,
        f.device.pinned_from(&[4])?,
        f.stream.zeroed::<i32>(1)?,
    );
    // While the host holds a read guard, only work that counts as a read is accepted.
    let _reading = pinned.read()?;
    // SAFETY: the kernel reads one element of `a` and `b`, unless null, and writes one of `out`.
    let launch = |a, b| unsafe {
        f.stream
            .launch_untyped(&add, one(), &[a, b, UntypedArgument::buffer(&out)], &[])
    };
    assert_fails(
        launch(UntypedArgument::null(), UntypedArgument::buffer(&pinned)),
        gpu_rt::ErrorKind::HostAccess,
        &[],
    );
    launch(
        UntypedArgument::buffer(&pinned),
        UntypedArgument::read_only(&pinned),
    )?;
    assert_eq!(f.stream.download(&out)?, [8]);
    Ok(())
}

fn declared_memory_is_ordered(f: &Fixture) -> Outcome {
    let (gather, other) = (
        module(f)?.kernel::<(ByValue<[u64; 2]>, *mut i32)>("gather")?,
        f.device.stream()?,
    );
    let (mut a, b, mut out) = (
        f.stream.zeroed(1)?,
        f.stream.upload(&[20])?,
        other.zeroed(1)?,
    );
    f.stream.synchronize()?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut a, 3)?;
    // SAFETY: the kernel reads one element of each row, and both are declared.
    unsafe {
        other.launch_declaring(
            &gather,
            one(),
            ([a.address(), b.address()], &mut out),
            &[Access::read(&a), Access::read(&b)],
        )?
    };
    drop((a, b));
    gate.open();
    assert_eq!(other.download(&out)?, [23]);
    Ok(())
}
