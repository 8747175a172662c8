//! Tests tensor maps: their checks on any device, and loads and stores through them where there is
//! a tensor memory accelerator.

use gpu_rt::{Feature, Kernel, Launch, Result, TensorLayout, TensorMap, UntypedArgument};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_invalid, assert_mismatch, pause, random};

cases! {
    bad_layouts_are_refused_by_name,
    it_matches_only_a_tensor_map_parameter,
    tiles_are_copied_within_the_tensor,
    ; alone:
    it_orders_and_keeps_its_buffer,
}

/// Each block copies one tile of 32 by 8 words through shared memory.
const COPY: &str = r#"
#include <cuda.h>
__global__ void k(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(1024) unsigned tile[8][32];
    __shared__ unsigned long long arrived;
    unsigned at = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived), is_done;
    int x = 32 * blockIdx.x, y = 8 * blockIdx.y;
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;" ::"r"(barrier) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(at), "l"(&from), "r"(x), "r"(y), "r"(barrier) : "memory");
    do asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                    : "=r"(is_done) : "r"(barrier) : "memory");
    while (!is_done);
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 ::"l"(&to), "r"(x), "r"(y), "r"(at) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
#endif
}"#;

fn copier(f: &Fixture) -> Result<Kernel<(TensorMap, TensorMap)>> {
    f.kernel(COPY, "k")
}

fn bad_layouts_are_refused_by_name(f: &Fixture) -> Outcome {
    let mut words = f.stream.zeroed::<u32>(64 * 64)?;
    let (new, good) = (TensorLayout::new, || {
        TensorLayout::new(&[64, 64], &[16, 16])
    });
    for (layout, cause) in [
        (new(&[], &[]), "1 to 5 axes"),
        (new(&[4; 6], &[4; 6]), "1 to 5 axes"),
        (new(&[64, 64], &[16]), "1 to 5 axes"),
        (new(&[64, 0], &[16, 16]), "1 to 2^32 elements"),
        (new(&[usize::MAX; 2], &[16, 16]), "1 to 2^32 elements"),
        (new(&[1 << 32; 5], &[4; 5]), "below 2^40"),
        (new(&[64, 64], &[16, 257]), "1 to 256 elements"),
        (new(&[64, 64], &[3, 16]), "12 bytes"),
        (new(&[63, 64], &[16, 16]), "[252] bytes"),
        (
            new(&[64, 65], &[16, 16]),
            "spans 16640 bytes, and the memory has 16384",
        ),
        (good().strides(&[68]), "spans 17392 bytes"),
        (good().strides(&[]), "one fewer"),
        (good().swizzle_bytes(32), "holds a row of 64"),
        (good().swizzle_bytes(100), "32, 64 or 128"),
        (good().l2_promotion_bytes(32), "not 32"),
        (good().fill_with_nan(), "u32 has no NaN"),
    ] {
        assert_invalid(TensorMap::reading(&words, &layout), &[cause]);
    }
    let ragged = new(&[63, 64], &[16, 16]).strides(&[64]);
    let result = TensorMap::writing(&mut words, &ragged);
    assert_invalid(result, &["row of 252 bytes", "overwrite what follows"]);
    let short = new(&[16], &[16]);
    assert_invalid(TensorMap::reading(words.slice(1..)?, &short), &["address"]);
    let wide = words.cast::<[u32; 4]>()?;
    assert_invalid(TensorMap::reading(wide, &short), &["1, 2, 4 or 8 bytes"]);
    Ok(())
}

fn it_matches_only_a_tensor_map_parameter(f: &Fixture) -> Outcome {
    let source = "#include <cuda.h>
        __global__ void by_value(const __grid_constant__ CUtensorMap map) {}
        __global__ void by_pointer(const CUtensorMap *map) {}";
    let module = f.device.compile(source)?;
    module.kernel::<(TensorMap,)>("by_value")?;
    assert_mismatch(module.kernel::<(TensorMap,)>("by_pointer"), &["TensorMap"]);
    Ok(())
}

fn tiles_are_copied_within_the_tensor(f: &Fixture) -> Outcome {
    f.need(Feature::TensorMaps)?;
    const PITCH: usize = 80;
    let (copy, values) = (copier(f)?, random::<u32>(PITCH * 24, 1));
    let (from, mut to) = (
        f.stream.upload(&values)?,
        f.stream.zeroed::<u32>(PITCH * 24)?,
    );
    // The tiles overhang the tensors along both axes, and the source may be the narrower.
    for (width, swizzle) in [(72, 0), (72, 128), (69, 0), (70, 128)] {
        let layout = |width| {
            let layout = TensorLayout::new(&[width, 20], &[32, 8]).strides(&[PITCH]);
            layout.swizzle_bytes(swizzle).l2_promotion_bytes(swizzle)
        };
        f.stream.fill(&mut to, 7)?;
        let maps = (
            TensorMap::reading(&from, &layout(width))?,
            TensorMap::writing(&mut to, &layout(72))?,
        );
        // SAFETY: the kernel loads through the first map and stores through the second.
        unsafe {
            f.stream
                .launch(&copy, Launch::new((3, 3), 1), (&maps.0, &maps.1))?
        };
        for (at, found) in f.stream.download(&to)?.into_iter().enumerate() {
            let expected = match (at % PITCH, at / PITCH) {
                (72.., _) | (_, 20..) => 7,
                (x, _) if x >= width => 0,
                _ => values[at],
            };
            assert_eq!(found, expected, "{at} of width {width}");
        }
    }
    Ok(())
}

fn it_orders_and_keeps_its_buffer(f: &Fixture) -> Outcome {
    f.need(Feature::TensorMaps)?;
    let (copy, other, layout) = (
        copier(f)?,
        f.device.stream()?,
        TensorLayout::new(&[32, 8], &[32, 8]),
    );
    let (mut from, mut to) = (f.stream.zeroed::<f32>(256)?, f.stream.zeroed::<f32>(256)?);
    let source = TensorMap::reading(&from, &layout.clone().fill_with_nan())?;
    let target = TensorMap::writing(&mut to, &layout)?;
    let launch = |s: &gpu_rt::Stream| {
        let arguments = [&source, &target].map(UntypedArgument::from);
        // SAFETY: the kernel loads through the first map and stores through the second.
        unsafe { s.launch_untyped(&copy, Launch::new(1, 1), &arguments, &[]) }
    };
    let graph = other.capture(launch)?;
    let gate = f.gate(&f.stream)?;
    f.stream.fill(&mut from, 1.5)?;
    drop(from);
    launch(&other)?;
    pause();
    assert!(!other.is_idle()?);
    gate.open();
    assert_eq!(f.stream.download(&to)?, [1.5; 256]);
    drop((source, target));
    let _bystander = f.stream.zeroed::<f32>(256)?;
    f.stream.fill(&mut to, 0.0)?;
    other.replay(&graph)?;
    assert_eq!(f.stream.download(&to)?, [1.5; 256]);
    Ok(())
}
