//! Attention, and the paged cache that it reads.

use gpu_rt::Launch;
use half::{bf16, f16};

use crate::maths::{dot, e4m3, softmax, to_e4m3};
use crate::rig::{Null, Number, PAGED, Rig, Tensor};

const HEAD: usize = 80;
const HEADS: usize = 6;
const KV_HEADS: usize = 2;
const TOKEN: usize = KV_HEADS * HEAD;
/// Tokens in a page, and pages for each sequence.
const PAGE: usize = 16;
const PAGES: usize = 35;
const LENGTHS: [u32; 3] = [549, 3, 77];
const SLOTS: usize = LENGTHS.len() * PAGES * PAGE;
const QUERIES: usize = LENGTHS.len() * HEADS;
/// Large enough that a few keys take most of the weight.
const SCALE: f32 = 0.75;

/// Averages the values, weighted by how well their keys match the query.
fn attend<'a>(
    query: &[f64],
    pairs: impl Iterator<Item = [&'a [f64]; 2]>,
    sink: Option<f64>,
) -> Vec<f64> {
    let (logits, values): (Vec<_>, Vec<_>) = pairs
        .map(|[k, v]| (f64::from(SCALE) * dot(query, k), v))
        .unzip();
    let weights = softmax(&logits, sink);
    (0..HEAD)
        .map(|d| values.iter().zip(&weights).map(|(v, w)| v[d] * w).sum())
        .collect()
}

/// Rearranges `[page][token][number]` as `[page][number / run][token][number % run]`.
fn paged(slots: &[f64], run: usize) -> Vec<f64> {
    let mut cache = Vec::new();
    for page in slots.chunks(PAGE * TOKEN) {
        for first in (0..TOKEN).step_by(run) {
            cache.extend(page.chunks(TOKEN).flat_map(|token| &token[first..][..run]));
        }
    }
    cache
}

/// One query for each head of three sequences, whose pages are shuffled.
struct Decoding<T: Number, C: Number> {
    queries: Tensor<T>,
    keys: Tensor<C>,
    values: Tensor<C>,
    table: Tensor<u32>,
    sinks: Tensor<f32>,
    expected: Vec<f64>,
}

impl<T: Number, C: Number> Decoding<T, C> {
    /// The cache holds `encode` of random numbers, and its elements mean `decode` of them.
    fn new(k: &Rig, encode: fn(f64) -> f64, decode: fn(f64) -> f64) -> Self {
        let stored =
            [(); 2].map(|_| k.rounded::<C>((0..SLOTS * TOKEN).map(|_| encode(k.real(-1.0..1.0)))));
        let meant = stored
            .each_ref()
            .map(|cache| cache.iter().map(|&x| decode(x)).collect::<Vec<_>>());
        let (queries, sinks) = (
            k.random::<T>(QUERIES * HEAD, -1.0..1.0),
            k.random::<f32>(HEADS, 0.0..3.0),
        );
        let (table, mut expected) = (k.permutation(SLOTS / PAGE), Vec::new());
        for (i, query) in queries.chunks(HEAD).enumerate() {
            let (sequence, head) = (i / HEADS, i % HEADS);
            let pairs = (0..LENGTHS[sequence] as usize).map(|t| {
                let slot = table[sequence * PAGES + t / PAGE] * PAGE + t % PAGE;
                meant
                    .each_ref()
                    .map(|cache| &cache[slot * TOKEN + head * KV_HEADS / HEADS * HEAD..][..HEAD])
            });
            expected.extend(attend(query, pairs, Some(sinks[head])));
        }
        Self {
            queries,
            keys: k.rounded(paged(&stored[0], 16 / size_of::<C>())),
            values: k.rounded(paged(&stored[1], 1)),
            table: k.rounded(table.iter().map(|&page| page as f64)),
            sinks,
            expected,
        }
    }

    fn check_in_one_pass(self, k: &Rig, name: &str, error: f64) {
        let (out, unit) = (k.output::<T>(QUERIES * HEAD), k.tensor(&[FP8_UNIT as f32]));
        run!(
            k,
            name,
            by_heads(1),
            out,
            self.queries,
            self.keys,
            self.values,
            KV_HEADS as i32,
            SCALE,
            1f32,
            self.table,
            k.tensor(&LENGTHS),
            PAGES as i32,
            Null,
            STRIDES[0],
            STRIDES[1],
            STRIDES[2],
            unit,
            unit,
            self.sinks
        );
        k.check(&out, self.expected, error);
    }
}

/// Between the queries of sequences, between pages, and between the heads of a page.
const STRIDES: [i32; 3] = [
    (HEADS * HEAD) as i32,
    (PAGE * TOKEN) as i32,
    (PAGE * HEAD) as i32,
];
/// What 1 means in an FP8 cache.
const FP8_UNIT: f64 = 1.0 / 64.0;

fn by_heads(partitions: u32) -> Launch {
    Launch::new((HEADS as u32, LENGTHS.len() as u32, partitions), 128)
        .shared_bytes(4 * PAGES * PAGE)
}

fn to_fp8(value: f64) -> f64 {
    to_e4m3(value / FP8_UNIT).into()
}

/// Weights, their products with values below 1, and three sums of those are rounded to `T`.
fn narrow_error<T: Number>() -> f64 {
    5.0 * T::ROUNDING
}

const F16: &str = "vllm::paged_attention_v1_kernel<uint16_t, uint16_t, vllm::Fp8KVCacheDataType::kAuto, 80, 16, 128>";
const BF16: &str = "vllm::paged_attention_v1_kernel<__nv_bfloat16, __nv_bfloat16, vllm::Fp8KVCacheDataType::kAuto, 80, 16, 128>";
const FP8: &str = "vllm::paged_attention_v1_kernel<float, uint8_t, vllm::Fp8KVCacheDataType::kFp8E4M3, 80, 16, 128>";
const PARTS: &str = "vllm::paged_attention_v2_kernel<float, float, vllm::Fp8KVCacheDataType::kAuto, 80, 16, 128, 512>";
const JOIN: &str = "vllm::paged_attention_v2_reduce_kernel<float, 80, 128, 512>";

// Its f16 arithmetic is inline PTX.
#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn paged_f16() {
    let k = &PAGED.compile("pagedattention_v1_f16.cu", &[F16]);
    Decoding::<f16, f16>::new(k, |x| x, |x| x).check_in_one_pass(k, F16, narrow_error::<f16>());
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn paged_bf16() {
    let k = &PAGED.compile("pagedattention_v1_bf16.cu", &[BF16]);
    Decoding::<bf16, bf16>::new(k, |x| x, |x| x).check_in_one_pass(k, BF16, narrow_error::<bf16>());
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn paged_fp8() {
    let k = &PAGED.compile("pagedattention_v1_f32.cu", &[FP8]);
    Decoding::<f32, u8>::new(k, to_fp8, |code| e4m3(code as u8) * FP8_UNIT)
        .check_in_one_pass(k, FP8, 1e-5);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn paged_in_partitions() {
    let k = &PAGED.compile("pagedattention_v2_f32.cu", &[PARTS, JOIN]);
    let (d, lengths) = (
        Decoding::<f32, f32>::new(k, |x| x, |x| x),
        k.tensor(&LENGTHS),
    );
    let [sums, maxima, parts, out] =
        [2, 2, 2 * HEAD, HEAD].map(|each| k.output::<f32>(QUERIES * each));
    run!(
        k,
        PARTS,
        by_heads(2),
        sums,
        maxima,
        parts,
        d.queries,
        d.keys,
        d.values,
        KV_HEADS as i32,
        SCALE,
        1f32,
        d.table,
        lengths,
        PAGES as i32,
        Null,
        STRIDES[0],
        STRIDES[1],
        STRIDES[2],
        Null,
        Null,
        d.sinks
    );
    run!(
        k,
        JOIN,
        by_heads(1),
        out,
        sums,
        maxima,
        parts,
        lengths,
        2,
        d.sinks
    );
    k.check(&out, d.expected, 1e-5);
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn filling_an_fp8_cache() {
    let k = &PAGED.compile("reshape_and_cache_kernel.cu", &[]);
    // Of 37 tokens for three pages, one is padding and has no slot.
    let mut slots: Vec<i64> = k.permutation(3 * PAGE)[..37]
        .iter()
        .map(|&slot| slot as i64)
        .collect();
    slots[5] = -1;
    let [keys, values] = [(); 2].map(|_| k.random::<f32>(37 * TOKEN, -8.0..8.0));
    let [key_cache, value_cache] = [(); 2].map(|_| k.output::<u8>(3 * PAGE * TOKEN));
    let (unit, mapping) = (
        k.tensor(&[FP8_UNIT as f32]),
        k.stream.upload(&slots).unwrap(),
    );
    run!(
        k,
        "vllm::reshape_and_cache_kernel<float, uint8_t, vllm::Fp8KVCacheDataType::kFp8E4M3>",
        Launch::new(37, 96),
        keys,
        values,
        key_cache,
        value_cache,
        mapping,
        TOKEN as i32,
        TOKEN as i32,
        KV_HEADS as i32,
        HEAD as i32,
        PAGE as i32,
        16,
        unit,
        unit
    );
    for (tokens, cache, run) in [(keys, key_cache, 16), (values, value_cache, 1)] {
        let owner = |i: usize| slots.iter().position(|&slot| slot == (i / TOKEN) as i64);
        let code = |i| owner(i).map_or(cache[i], |token| to_fp8(tokens[token * TOKEN + i % TOKEN]));
        k.check(
            &cache,
            paged(&(0..cache.len()).map(code).collect::<Vec<_>>(), run),
            0.0,
        );
    }
}

#[test]
#[ignore = "needs the crates that .ci/kernels fetches"]
fn flash_attention_in_a_window() {
    let k = &PAGED.compile("flash_attn_sinks.cu", &[]);
    // The queries are the last 19 of 75 tokens, and each sees itself and the 40 before it.
    let (queries, sinks) = (
        k.random::<f16>(HEADS * 19 * HEAD, -1.0..1.0),
        k.random::<f32>(HEADS, 0.0..3.0),
    );
    let [keys, values] = [(); 2].map(|_| k.random::<f16>(75 * TOKEN, -1.0..1.0));
    let out = k.output::<f16>(queries.len());
    run!(
        k,
        "flash_attn_sinks_kernel<__half, 80, 8, 32>",
        Launch::new((HEADS as u32, 1, 3), 256),
        queries,
        keys,
        values,
        out,
        sinks,
        SCALE,
        19,
        75,
        HEADS as i32,
        KV_HEADS as i32,
        41
    );
    let expected = queries.chunks(HEAD).enumerate().flat_map(|(i, query)| {
        let own = i / 19 * KV_HEADS / HEADS * 75 + 75 - 19 + i % 19;
        let pairs = (own - 40..=own).map(|t| [&keys, &values].map(|all| &all[t * HEAD..][..HEAD]));
        attend(query, pairs, Some(sinks[i / 19]))
    });
    k.check(&out, expected, 1e-5);
}
