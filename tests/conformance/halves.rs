//! Tests `f16` and `bf16` as elements, kernel parameters and texels.

use gpu_rt::half::{bf16, f16};
use gpu_rt::{Feature, Launch, Sampling, Texture, UntypedArgument};

use crate::harness::{Outcome, cases};
use crate::support::{Fixture, assert_mismatch};

cases! {
    they_are_elements_and_parameters,
    a_texture_widens_every_half,
}

fn they_are_elements_and_parameters(f: &Fixture) -> Outcome {
    let module = f.device.compile(
        "#include <cuda_fp16.h>
         #include <cuda_bf16.h>
         __global__ void mix(__half a, __nv_bfloat16 b, const __half *x, __nv_bfloat16 *y) {
             y[threadIdx.x] = __float2bfloat16(__half2float(a) * __half2float(x[threadIdx.x]) + __bfloat162float(b));
         }",
    )?;
    let mix = module.kernel::<(f16, bf16, *const f16, *mut bf16)>("mix")?;
    let (x, mut y) = (
        f.stream.upload(&[0.5, -3.0].map(f16::from_f32))?,
        f.stream.zeroed(2)?,
    );
    let (a, b, shape) = (f16::from_f32(1.5), bf16::from_f32(2.0), Launch::new(1, 2));
    // SAFETY: each of two threads touches its own element.
    unsafe { f.stream.launch(&mix, shape, (a, b, &x, &mut y))? };
    assert_eq!(f.stream.download(&y)?, [2.75, -2.5].map(bf16::from_f32));

    let arguments = [
        (-a).into(),
        b.into(),
        UntypedArgument::buffer(&x),
        UntypedArgument::buffer(&y),
    ];
    // SAFETY: each of two threads touches its own element.
    unsafe { f.stream.launch_untyped(&mix, shape, &arguments, &[])? };
    assert_eq!(f.stream.download(&y)?, [1.25, 6.5].map(bf16::from_f32));
    let wide = module.kernel::<(f32, bf16, *const f16, *mut bf16)>("mix");
    assert_mismatch(wide, &["parameter 1"]);
    Ok(())
}

fn a_texture_widens_every_half(f: &Fixture) -> Outcome {
    f.need(Feature::Textures)?;
    let source = "__global__ void widen(cudaTextureObject_t t, float *x) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        x[i] = tex1Dfetch<float>(t, i);
    }";
    let widen = f.kernel::<(Texture, *mut f32)>(source, "widen")?;
    let halves: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let texture = f.stream.upload(&halves)?.view().texture(Sampling::new())?;
    let mut wide = f.stream.zeroed(halves.len())?;
    // SAFETY: there is a texel and an element for each thread.
    unsafe {
        f.stream
            .launch(&widen, Launch::over(halves.len()), (&texture, &mut wide))?
    };
    for (half, wide) in halves.iter().zip(f.stream.download(&wide)?) {
        assert!(
            half.to_f32() == wide || half.is_nan() && wide.is_nan(),
            "{half} gave {wide}"
        );
    }
    Ok(())
}
