//! Recurrences and rotary embeddings.

use gpu_rt::Launch;
use half::f16;

use crate::maths::dot;
use crate::rig::{LLAMA, Number, QUANT, Rig, divisor};

/// Rotates pairs in the first 40 numbers of each head, as complex numbers.
fn rotary<T: Number>(k: &Rig, name: &str, pair: fn(usize) -> [usize; 2]) {
    const TOKENS: usize = 7;
    const HEAD: usize = 48;
    let angles = k.random::<f32>(TOKENS * 20, -3.0..3.0);
    let [cos, sin] = [f64::cos, f64::sin].map(|f| k.rounded::<T>(angles.iter().map(|&a| f(a))));
    let [queries, keys] =
        [5, 3].map(|heads| k.random::<T>(TOKENS * heads * HEAD, -1.0..1.0).writable());
    let (shape, head) = (Launch::new(TOKENS as u32, 64), HEAD as i64);
    run!(
        k,
        name,
        shape,
        queries,
        keys,
        cos,
        sin,
        20,
        5 * head,
        3 * head,
        5,
        3,
        HEAD as i32
    );
    for (tensor, heads) in [(queries, 5), (keys, 3)] {
        let mut expected = tensor.to_vec();
        for (i, head) in expected.chunks_mut(HEAD).enumerate() {
            for p in 0..20 {
                let ([re, im], at) = (pair(p), i / heads * 20 + p);
                let (length, angle) = (head[re].hypot(head[im]), head[im].atan2(head[re]));
                let (length, angle) = (
                    length * cos[at].hypot(sin[at]),
                    angle + sin[at].atan2(cos[at]),
                );
                (head[re], head[im]) = (length * angle.cos(), length * angle.sin());
            }
        }
        // Two products below 1 are rounded to `T`.
        k.check(&tensor, expected, 2.0 * T::ROUNDING);
    }
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn rotary_embeddings() {
    let k = &QUANT.compile("rotary/rotary.cu", &[]);
    rotary::<f16>(k, "vllm::rotary_embedding_kernel<__half, true>", |p| {
        [p, p + 20]
    });
    rotary::<f32>(k, "vllm::rotary_embedding_kernel<float, false>", |p| {
        [2 * p, 2 * p + 1]
    });
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn mamba_scan() {
    let k = &LLAMA.compile("ssm-scan.cu", &["ssm_scan_f32<128, 16, 0>"]);
    const STEPS: usize = 11;
    const WIDTH: usize = 384;
    const STATE: usize = WIDTH * 16;
    // Two sequences start from the last and the first of three saved states.
    let (saved, starts) = (k.random::<f32>(3 * STATE, -1.0..1.0), k.tensor(&[2, 0]));
    let [x, dt] = [(); 2].map(|_| k.random::<f32>(2 * STEPS * WIDTH, -1.0..1.0));
    let [b, c] = [(); 2].map(|_| k.random::<f32>(2 * STEPS * 16, -1.0..1.0));
    let (a, out) = (
        k.random::<f32>(STATE, -2.0..-0.1),
        k.output::<f32>(x.len() + 2 * STATE),
    );
    let [state, step, sequence, matrix] =
        [STATE, WIDTH, STEPS * WIDTH, STEPS * 16].map(|n| 4 * n as i32);
    run!(
        k,
        "ssm_scan_f32<128, 16, 0>",
        Launch::new((2, 3), 128),
        saved,
        x,
        dt,
        a,
        b,
        c,
        starts,
        out,
        64,
        state,
        step,
        sequence,
        step,
        sequence,
        64,
        64,
        matrix,
        64,
        matrix,
        4 * x.len() as i64,
        WIDTH as i64,
        STEPS as i64
    );
    let (mut y, mut states) = (Vec::new(), [&saved[2 * STATE..], &saved[..STATE]].concat());
    for t in 0..2 * STEPS {
        for (d, h) in states[t / STEPS * STATE..][..STATE]
            .chunks_mut(16)
            .enumerate()
        {
            let delta = dt[t * WIDTH + d].exp().ln_1p();
            for (n, h) in h.iter_mut().enumerate() {
                *h = (delta * a[d * 16 + n]).exp() * *h + delta * b[t * 16 + n] * x[t * WIDTH + d];
            }
            y.push(dot(h, &c[t * 16..][..16]));
        }
    }
    k.check(&out, [y, states].concat(), 1e-5);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn rwkv() {
    let k = &LLAMA.compile("wkv.cu", &[]);
    const STEPS: usize = 9;
    const WIDTH: usize = 3 * 64;
    let [key, value, receptance] = [(); 3].map(|_| k.random::<f32>(STEPS * WIDTH, -1.0..1.0));
    let (bonus, decay) = (
        k.random::<f32>(WIDTH, -1.0..1.0),
        k.random::<f32>(STEPS * WIDTH, 0.1..0.9),
    );
    let (start, out) = (
        k.random::<f32>(WIDTH * 64, -1.0..1.0),
        k.output::<f32>((STEPS + 64) * WIDTH),
    );
    run!(
        k,
        "rwkv_wkv_f32<64>",
        Launch::new(3, 64),
        1,
        STEPS as i32,
        WIDTH as i32,
        3,
        key,
        value,
        receptance,
        bonus,
        decay,
        start,
        out
    );
    // Each head's state is a decaying sum of outer products of keys and values.
    let (mut y, mut state) = (vec![0.0; STEPS * WIDTH], start.to_vec());
    for t in (0..STEPS).map(|step| step * WIDTH) {
        for (at, state) in state.iter_mut().enumerate() {
            let (i, j) = (at / 64, at / (64 * 64) * 64 + at % 64);
            let product = key[t + i] * value[t + j];
            y[t + j] += receptance[t + i] * (*state + bonus[i] * product);
            *state = *state * decay[t + i] + product;
        }
    }
    k.check(&out, [y, state].concat(), 2e-5);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn triangular_solve() {
    let k = &LLAMA.compile("solve_tri.cu", &[]);
    const N: usize = 53;
    // The right-hand sides are made from a known solution. The upper triangle must be ignored.
    let a = k.rounded::<f32>(
        (0..N * N).map(|i| k.real(if i / N == i % N { 1.0..2.0 } else { -0.1..0.1 })),
    );
    let (x, out) = (k.random::<f32>(N * 5, -1.0..1.0), k.output::<f32>(N * 5));
    let b = k.rounded::<f32>((0..N * 5).map(|i| {
        (0..=i / 5)
            .map(|j| a[i / 5 * N + j] * x[j * 5 + i % 5])
            .sum()
    }));
    let unused = 0usize;
    run!(
        k,
        "solve_tri_f32_fast<0, 0>",
        Launch::new(1, (32, 5)),
        a,
        b,
        out,
        divisor(1),
        unused,
        unused,
        unused,
        unused,
        unused,
        unused,
        N as i32,
        5
    );
    k.check(&out, x.to_vec(), 2e-6);
}
