//! Tests every intrinsic on edge values and seeded random ones, by comparing a GPU's results with
//! the CPU backend's.
//!
//! With no GPU, the CPU's exact results are compared with recorded digests of an NVIDIA GPU's. A
//! run on such a GPU writes the digests to the file that `GPU_RT_TEST_RECORD` names.

mod inputs;

use std::fmt::Write;

use bytemuck::{Pod, Zeroable};
use gpu_rt::{BackendKind, CompileOptions, CpuOptions, Device, Launch, Result};

use crate::harness::{Outcome, cases, skip};
use crate::support::{Fixture, digest};
use inputs::{COUNT, Kind};

cases! {
    a_gpu_agrees_with_the_cpu,
    the_cpu_gives_what_a_gpu_gave,
}

const fn real(exponent: u32, fraction: u32, parts: u32) -> Kind {
    Kind::Real {
        exponent,
        fraction,
        parts,
    }
}

const WORD: Kind = Kind::Integer { bits: 32 };
const LONG: Kind = Kind::Integer { bits: 64 };
const TABLES: [(&str, &[(&str, Kind)]); 4] = [
    (
        include_str!("integers.cu"),
        &[
            ("of_i32", WORD),
            ("of_u32", WORD),
            ("of_i64", LONG),
            ("of_u64", LONG),
        ],
    ),
    (
        include_str!("reals.cu"),
        &[("of_f32", real(8, 23, 1)), ("of_f64", real(11, 52, 1))],
    ),
    (
        include_str!("small_floats.cu"),
        &[
            ("of_f16", real(5, 10, 1)),
            ("of_f16x2", real(5, 10, 2)),
            ("of_bf16", real(8, 7, 1)),
            ("of_bf16x2", real(8, 7, 2)),
            ("of_fp8", WORD),
        ],
    ),
    (include_str!("warps.cu"), &[("of_lanes", WORD)]),
];

/// Describes one expression of a table. Must match `Row` in `table.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    fraction_bits: u32,
    part_bits: u32,
    ulps: u32,
    floor: u32,
    text: [[u8; 16]; 15],
}

/// One expression of a table, with one device's result for each input.
struct Evaluated {
    table: &'static str,
    kind: Kind,
    row: Row,
    results: Vec<u64>,
}

impl Row {
    fn text(&self) -> &str {
        str::from_utf8(self.text.as_flattened())
            .unwrap()
            .trim_end_matches('\0')
    }

    fn is_exact(&self) -> bool {
        (self.ulps, self.floor) == (0, 0)
    }

    /// The bits of each number in a result, or None for a NaN, whose bits differ between devices.
    fn parts(&self, result: u64) -> impl Iterator<Item = Option<u64>> {
        let (bits, fraction) = (self.part_bits, self.fraction_bits);
        let magnitude = u64::MAX >> (65 - bits);
        let parts = (0..64)
            .step_by(bits as usize)
            .map(move |shift| result >> shift & u64::MAX >> (64 - bits));
        parts.map(move |part| {
            (fraction == 0 || part & magnitude <= magnitude >> fraction << fraction).then_some(part)
        })
    }

    fn agree(&self, ours: u64, theirs: u64) -> bool {
        let sign = 1 << (self.part_bits - 1);
        let place = |part: u64| i128::from(part & !sign) * if part & sign == 0 { 1 } else { -1 };
        let value = |part: u64| match self.part_bits {
            32 => f32::from_bits(part as u32).into(),
            _ => f64::from_bits(part),
        };
        self.parts(ours)
            .zip(self.parts(theirs))
            .all(|pair| match pair {
                (Some(a), Some(b)) if !self.is_exact() => {
                    (place(a) - place(b)).abs() <= self.ulps.into()
                        || self.floor > 0
                            && (value(a) - value(b)).abs() <= 0.5_f64.powi(self.floor as i32)
                }
                (a, b) => a == b,
            })
    }
}

fn evaluate(device: &Device) -> Result<Vec<Evaluated>> {
    let (stream, mut all) = (device.stream()?, Vec::new());
    let options = CompileOptions::new().header("table.cuh", include_str!("table.cuh"));
    for (source, tables) in TABLES {
        let module = device.compile_with(source, &options)?;
        for &(table, kind) in tables {
            let kernel = module.kernel::<(u32, *const u64, *mut u64, *mut Row)>(table)?;
            let inputs = stream.upload(&kind.inputs())?;
            for which in 0.. {
                let (mut results, mut row) = (stream.zeroed(COUNT)?, stream.zeroed(1)?);
                // SAFETY: each thread has three inputs and one result.
                unsafe {
                    stream.launch(
                        &kernel,
                        Launch::over(COUNT),
                        (which, &inputs, &mut results, &mut row),
                    )?
                };
                let (results, row) = (stream.download(&results)?, stream.download(&row)?[0]);
                if row.text().is_empty() {
                    assert_ne!(which, 0);
                    break;
                }
                all.push(Evaluated {
                    table,
                    kind,
                    row,
                    results,
                });
            }
        }
    }
    Ok(all)
}

/// A line for each table, with an FNV-1a digest of each of its exact rows.
fn digests(all: &[Evaluated]) -> String {
    let mut text = String::new();
    for table in all.chunk_by(|a, b| a.table == b.table) {
        text += table[0].table;
        for Evaluated { row, results, .. } in table.iter().filter(|each| each.row.is_exact()) {
            let parts = results.iter().flat_map(|&result| row.parts(result));
            let bytes = parts.flat_map(|part| part.unwrap_or(u64::MAX).to_le_bytes());
            write!(text, " {}", digest(&Vec::from_iter(bytes))).unwrap();
        }
        text += "\n";
    }
    text
}

fn a_gpu_agrees_with_the_cpu(f: &Fixture) -> Outcome {
    if f.is(BackendKind::Cpu) {
        return skip("it needs a GPU");
    }
    let cpu = Device::new_cpu(CpuOptions::new().warp_size(32))?;
    let (ours, theirs) = (evaluate(&cpu)?, evaluate(&f.device)?);
    if let Some(path) = std::env::var_os("GPU_RT_TEST_RECORD") {
        std::fs::write(path, digests(&theirs))?;
    }
    assert_eq!(ours.len(), theirs.len());
    let mut differences = String::new();
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let (row, inputs) = (&ours.row, ours.kind.inputs());
        let cases = inputs
            .chunks(3)
            .zip(ours.results.iter().zip(&theirs.results));
        let unlike: Vec<_> = cases.filter(|(_, (a, b))| !row.agree(**a, **b)).collect();
        if let (Some(first), Some(last)) = (unlike.first(), unlike.last()) {
            let (table, text, count) = (ours.table, row.text(), unlike.len());
            writeln!(
                differences,
                "{table}, {text}: {count} differ, from {first:x?} to {last:x?}"
            )?;
        }
    }
    let exact = ours.iter().filter(|each| each.row.is_exact()).count();
    println!(
        "{} expressions, {exact} of them exact, on {COUNT} inputs each",
        ours.len()
    );
    assert!(
        differences.is_empty(),
        "as (inputs, (the CPU's, the GPU's)):\n{differences}"
    );
    Ok(())
}

fn the_cpu_gives_what_a_gpu_gave(f: &Fixture) -> Outcome {
    let all = evaluate(&f.fresh_cpu(CpuOptions::new().warp_size(32))?.device)?;
    let (ours, recorded) = (digests(&all), include_str!("recorded.txt"));
    let [ours, recorded] = [&ours[..], recorded].map(|text| {
        text.lines()
            .flat_map(|line| line.split(' ').skip(1))
            .collect::<Vec<_>>()
    });
    assert_eq!(
        ours.len(),
        recorded.len(),
        "the tables have changed; record them again on a GPU"
    );
    let exact = all.iter().filter(|each| each.row.is_exact());
    let unlike = exact
        .zip(ours.iter().zip(&recorded))
        .filter(|(_, (ours, theirs))| ours != theirs);
    let unlike: Vec<_> = unlike
        .map(|(each, _)| (each.table, each.row.text()))
        .collect();
    assert_eq!(unlike, []);
    Ok(())
}
