//! The second pass of checked mode. It takes the sanitizers' instrumentation, and links it to our hooks.

use object::Endianness;
use object::elf::{FileHeader64, SHT_NOBITS, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};

use super::{Build, LINK_OPTIONS};
use crate::error::Result;
use crate::source::text;

const OPTIONS: &[&str] = &[
    "-c",
    "-w",
    "-g1",
    "-gdwarf-4",
    "-fno-omit-frame-pointer",
    "-fno-optimize-sibling-calls",
    "-fdata-sections",
    "-fsanitize=thread,alignment,integer-divide-by-zero",
];
/// hooks.cpp has a `__wrap_` function for each.
const WRAPPED: &str = "memcpy memmove memset malloc free _Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm";
/// Left after each shared array, so that running off its end does not reach the next.
const GAP_BYTES: u64 = 8192;

pub(super) fn link(build: &Build<'_>, unit: &str) -> Result<Vec<u8>> {
    let source = build.write("unit.cpp", unit)?;
    let (expanded, _) = build.compile(&source, &["-E", "-w", "-O0", "-DGPU_RT_CHECKED"])?;
    // As Latin-1, since a string literal may hold any bytes.
    let expanded: String = expanded.into_iter().map(char::from).collect();
    let marked = text::mark_bare_returns(&expanded, "::gpu_rt_returning()");
    let marked: Vec<u8> = marked.chars().map(|character| character as u8).collect();
    // At these levels no barrier is copied or merged. GCC does not instrument a struct that is passed to
    // a function or returned from one, so it must inline them all, which it does not do at -O0.
    let level = if build.compiler.is_clang() {
        "-O0"
    } else {
        "-Og"
    };
    let (mut object, _) = build.compile(
        &build.write("unit.ii", marked)?,
        &[OPTIONS, &[level]].concat(),
    )?;
    leave_gaps(&mut object).ok_or_else(|| build.compiler.unreadable())?;

    let mut command = build.command();
    command.args(LINK_OPTIONS).arg("-fno-omit-frame-pointer");
    command.args(WRAPPED.split(' ').map(|name| format!("-Wl,--wrap={name}")));
    command.args(build.job.options.iter().filter(|option| {
        ["-l", "-L", "-Wl,"]
            .iter()
            .any(|start| option.starts_with(start))
    }));
    command.arg(build.write("unit.o", object)?);
    command.arg(build.write("hooks.cpp", "#include <gpu_rt/cpu/hooks.cpp>\n")?);
    Ok(build.run(command)?.0)
}

/// Lengthens each section that is only a size. Each is one variable, whose symbol keeps its own size.
fn leave_gaps(object: &mut [u8]) -> Option<()> {
    let header = *FileHeader64::<Endianness>::parse(&*object).ok()?;
    let (endian, count) = (
        header.endian().ok()?,
        header.shnum(header.endian().ok()?, &*object).ok()?,
    );
    let table = object.get_mut(usize::try_from(header.e_shoff(endian)).ok()?..)?;
    let (sections, _) =
        object::slice_from_bytes_mut::<SectionHeader64<Endianness>>(table, count).ok()?;
    for section in sections
        .iter_mut()
        .filter(|section| section.sh_type(endian) == SHT_NOBITS)
    {
        section
            .sh_size
            .set(endian, section.sh_size(endian) + GAP_BYTES);
    }
    Some(())
}
