//! Evaluates facts with rustc and clang. Each compiles a *probe*: a source file with an array of
//! the answers. The array is read from the object file, so no code has to run on the target.

use std::fmt::Write;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};

use super::facts::{Fact, Question};
use super::report::Mismatch;
use crate::process::output_of;
use crate::unit::Unit;

/// Returns the facts on which the compilers disagree.
pub fn judge(unit: &Unit<'_>, facts: &[Fact]) -> Result<Vec<Mismatch>> {
    let (per_thread, plain): (Vec<_>, Vec<_>) = facts.iter().partition(|fact| fact.is_per_thread);
    let mut mismatches = judge_in(unit, &plain)?;
    if let Some(unit) = unit.per_thread() {
        mismatches.extend(judge_in(&unit, &per_thread)?);
    }
    Ok(mismatches)
}

/// Compiles one C probe and one Rust probe for `facts`, and compares their answers.
fn judge_in(unit: &Unit<'_>, facts: &[&Fact]) -> Result<Vec<Mismatch>> {
    let (mut rust, mut c, mut c_values) = (Vec::new(), Vec::new(), String::new());
    for (index, fact) in facts.iter().enumerate() {
        let (in_rust, in_c) = match &fact.question {
            Question::Number { rust, c } => (&**rust, c.clone()),
            Question::Condition { test, .. } => ("1", test.clone()),
            Question::Bits {
                rust_start,
                c: (of, value),
                ..
            } => {
                writeln!(c_values, "const {of} bits_{index} = {value};")?;
                (&**rust_start, format!("sizeof({of})"))
            }
        };
        rust.push(format!("({in_rust}) as i64,\n"));
        c.push(format!("(long long)({in_c}),\n"));
    }
    let source = format!(
        "#include <stdint.h>\n{c_values}const long long ANSWERS[] = {{\n{}}};",
        c.concat()
    );
    let c_object = (unit.run(&["-c"], &source)).context("the C probe does not compile")?;
    let c = answers(&c_object, facts.len())?;
    let rust = answers(&compile_rust(unit, &rust)?, facts.len())?;

    let mut mismatches = Vec::new();
    for (index, fact) in facts.iter().enumerate() {
        let (rust, c) = (rust[index], c[index]);
        let sides = match &fact.question {
            Question::Bits { rust_width, .. } => {
                let bytes = contents(&c_object, &format!("bits_{index}"), c as usize)?;
                let is_set = |bit: &usize| bytes[bit / 8] >> (bit % 8) & 1 == 1;
                let set: Vec<_> = (0..bytes.len() * 8).filter(is_set).collect();
                let c = format!("{} from bit {}", set.len(), set.first().unwrap_or(&0));
                Some((format!("{rust_width} from bit {rust}"), c)).filter(|(rust, c)| rust != c)
            }
            _ if rust == c => None,
            Question::Number { .. } => Some((rust.to_string(), c.to_string())),
            Question::Condition { rust, c, .. } => Some((rust.clone(), c.clone())),
        };
        mismatches.extend(sides.map(|(rust, c)| Mismatch::new(&fact.item, fact.aspect, rust, c)));
    }
    Ok(mismatches)
}

/// Returns the object file of a Rust probe whose `ANSWERS` array holds `expressions`.
fn compile_rust(unit: &Unit<'_>, expressions: &[String]) -> Result<Vec<u8>> {
    let generated = unit.root.join(unit.library.generated_folder());
    let handles = generated.join("handles.rs");
    let types = generated.join(unit.library.module).join("types.rs");
    let source = format!(
        "#![no_std]
        use core::{{ffi::*, mem::{{offset_of, transmute}}}};
        mod handles {{ include!({handles:?}); }}
        include!({types:?});
        #[unsafe(no_mangle)]
        pub static ANSWERS: [i64; {}] = [\n{}];",
        expressions.len(),
        expressions.concat()
    );
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let (file, object) = (
        folder.path().join("probe.rs"),
        folder.path().join("probe.o"),
    );
    fs::write(&file, source)?;
    let mut rustc = rustc(unit.target);
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "--emit=obj",
        "--cap-lints=allow",
    ]);
    output_of(rustc.arg("-o").args([&object, &file])).context("the Rust probe does not compile")?;
    Ok(fs::read(object)?)
}

fn rustc(target: &str) -> Command {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.args(["--target", target]);
    rustc
}

pub fn require_rust_target(target: &str) -> Result<()> {
    let folder = String::from_utf8(output_of(rustc(target).arg("--print=target-libdir"))?)?;
    ensure!(
        fs::exists(folder.trim_end())?,
        "Rust's library for {target} is missing: run `rustup target add {target}`, or pick others with --target"
    );
    Ok(())
}

fn answers(object: &[u8], count: usize) -> Result<Vec<i64>> {
    let (numbers, _) = contents(object, "ANSWERS", count * 8)?.as_chunks();
    Ok(numbers.iter().copied().map(i64::from_le_bytes).collect())
}

/// Returns the first `size` bytes of the symbol `name` in an object file.
fn contents<'a>(object: &'a [u8], name: &str, size: usize) -> Result<&'a [u8]> {
    let file = object::File::parse(object)?;
    let read = || {
        let symbol = file.symbol_by_name(name)?;
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        section.data_range(symbol.address(), size as u64).ok()?
    };
    read().with_context(|| format!("the probe has no {name}"))
}
