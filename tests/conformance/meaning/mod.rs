//! Tests kernels whose behaviour C++ leaves undefined but NVIDIA's GPUs do not. The expected values
//! are what those GPUs give.

mod arithmetic;

use std::error::Error;

use gpu_rt::{BackendKind, CpuOptions, Launch};

use crate::harness::{Outcome, Skip, cases};
use crate::support::{Fixture, assert_lost};
use arithmetic::{
    casts_saturate, dividing_by_zero_goes_on, shifts_are_clamped, shifts_of_128_bits_are_clamped,
    shifts_that_gcc_cannot_clamp_are_errors, tables_of_floats_keep_their_values,
};

cases! {
    casts_saturate,
    shifts_are_clamped,
    shifts_of_128_bits_are_clamped,
    shifts_that_gcc_cannot_clamp_are_errors,
    dividing_by_zero_goes_on,
    tables_of_floats_keep_their_values,
    lanes_keep_in_step_through_volatile_memory,
    checked_lanes_keep_in_step,
    kernels_with_and_without_volatile_share_statics,
    kernels_with_and_without_volatile_agree_on_addresses,
    ; alone:
    spinning_threads_and_blocks_finish,
    checked_spinning_finishes,
    a_virtual_function_may_spin,
    a_block_that_spins_on_a_trapped_one_ends,
}

/// Skips the case on HIP, since AMD's GPUs need not give NVIDIA's results.
fn need_nvidias_rules(f: &Fixture) -> Result<(), Skip> {
    (!f.is(BackendKind::Hip))
        .then_some(())
        .ok_or_else(|| Skip("AMD's GPUs have rules of their own".into()))
}

fn checked(f: &Fixture) -> Result<Fixture, Box<dyn Error>> {
    f.fresh_cpu(CpuOptions::new().checked(true))
}

fn lanes_keep_in_step_through_volatile_memory(f: &Fixture) -> Outcome {
    need_nvidias_rules(f)?;
    /// Returns the sum of the inputs of the first `lanes` lanes in `thread`'s warp.
    fn sum(thread: i32, lanes: i32) -> i32 {
        (1..=lanes).map(|lane| thread / 32 * 32 + lane).sum()
    }
    type Expected = fn(i32) -> i32;
    let kernels: [(&str, Expected); 7] = [
        ("block_sum", |t| if t == 0 { 128 * 129 / 2 } else { 0 }),
        ("guarded_sum", |t| sum(t, 32)),
        ("scan", |t| sum(t, (t + 31) % 32 + 1)),
        ("rows", |t| if t % 32 == 0 { 6 * sum(t, 32) } else { 0 }),
        ("last_lane_first", |t| 31 - t % 32),
        ("prepare", |t| t),
        ("prepared", |t| (t ^ 1) + 37),
    ];
    let module = f.device.compile(include_str!("lockstep.cu"))?;
    for (name, expected) in kernels {
        let results = f.output::<i32>(&module, name, Launch::new(3, 128).shared_bytes(512), 384)?;
        let expected = Vec::from_iter((0..384).map(|thread| expected(thread % 128)));
        assert_eq!(results, expected, "{name}");
    }
    Ok(())
}

fn checked_lanes_keep_in_step(f: &Fixture) -> Outcome {
    lanes_keep_in_step_through_volatile_memory(&checked(f)?)
}

fn kernels_with_and_without_volatile_share_statics(f: &Fixture) -> Outcome {
    let module = f.device.compile(
        "static __device__ int &counter() { static int own; return own; }
        __global__ void set(int *out) { counter() = 7; }
        __global__ void get(int *out) { *(volatile int *)out = counter(); }",
    )?;
    f.value_of(&module, "set")?;
    assert_eq!(f.value_of(&module, "get")?, 7);
    Ok(())
}

fn kernels_with_and_without_volatile_agree_on_addresses(f: &Fixture) -> Outcome {
    for (linkage, address) in [
        ("", "one"),
        ("static", "one"),
        ("inline", "one"),
        ("", "table[first]"),
    ] {
        let module = f.device.compile(&format!(
            "{linkage} __device__ int one() {{ return 1; }}
            extern __device__ int (*const table[1])() = {{one}};
            __device__ int (*chosen)();
            __global__ void set(int *out) {{ int first = 0; *(volatile int *)out = 0; chosen = {address}; }}
            __global__ void get(int *out) {{ *out = chosen == one; }}"
        ))?;
        f.value_of(&module, "set")?;
        assert_eq!(f.value_of(&module, "get")?, 1, "{linkage} {address}");
    }
    Ok(())
}

fn a_virtual_function_may_spin(f: &Fixture) -> Outcome {
    need_nvidias_rules(f)?;
    let module = f.device.compile(
        "struct Waiter { __device__ virtual void wait(volatile int *flag) { while (!*flag) {} } };
        __device__ Waiter *waiter;
        __global__ void make(int *) { waiter = new Waiter; }
        __global__ void use(int *out) { if (threadIdx.x == 0) waiter->wait(out), delete waiter; else *out = 1; }",
    )?;
    f.value_of(&module, "make")?;
    assert_eq!(f.output::<i32>(&module, "use", Launch::new(1, 64), 1)?, [1]);
    Ok(())
}

fn spinning_threads_and_blocks_finish(f: &Fixture) -> Outcome {
    need_nvidias_rules(f)?;
    let module = f.device.compile(include_str!("waiting.cu"))?;
    let multiprocessors = f.device.properties().multiprocessor_count;
    for name in module.kernel_names() {
        let each = module
            .kernel::<(*mut i32,)>(name)?
            .blocks_per_multiprocessor(64, 0)?;
        assert!(each * multiprocessors >= 64, "{name}");
        // A GPU holds thousands of blocks, whose threads would take long to pass one lock.
        let blocks = (each * multiprocessors).min(256);
        let out = f.output::<i32>(&module, name, Launch::new(blocks, 64), 2)?;
        assert_eq!(out[0] as u32, blocks * 64, "{name}");
    }
    Ok(())
}

fn checked_spinning_finishes(f: &Fixture) -> Outcome {
    spinning_threads_and_blocks_finish(&checked(f)?)
}

fn a_block_that_spins_on_a_trapped_one_ends(f: &Fixture) -> Outcome {
    for look in ["atomicAdd(out, 0)", "*(volatile int *)out"] {
        for trapping in [0, 39] {
            let f = f.fresh_cpu(CpuOptions::new())?;
            let module = f.device.compile(&format!(
                "__global__ void k(int *out) {{ if (blockIdx.x == {trapping}) __trap(); while (!{look}) {{}} }}"
            ))?;
            let block = format!("block ({trapping}, 0, 0)");
            let result = f.output::<i32>(&module, "k", Launch::new(40, 32), 1);
            assert_lost(result, &["trapped", &block]);
        }
    }
    Ok(())
}
