//! Making the shifts of a preprocessed source go through arithmetic_gcc.h.
//!
//! Only the compiler knows which `<<` and `>>` shift an integer by a count that is not a constant. Its
//! sanitizer records the line of each such shift, so in a trial every candidate has a line of its own.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fmt::Write;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::source::text;

pub(in crate::backend::cpu::compiler) const RECORDS_SHIFTS: &str = "-fsanitize=shift-exponent";
const TRIAL_FILE: &str = "gpu_rt_shift";

/// Whether an object that was compiled with [`RECORDS_SHIFTS`] has any such shift outside our own headers.
pub(in crate::backend::cpu::compiler) fn has_shifts(object: &object::File<'_>) -> bool {
    recorded_places(object).any(|(file, _)| !file.starts_with(b"gpu_rt/"))
}

/// The file and line of each record. Its section is named for it, and starts with those two.
fn recorded_places<'a>(object: &'a object::File<'_>) -> impl Iterator<Item = (&'a [u8], u32)> {
    let is_record = |section: &object::Section<'_, '_>| {
        section.name().is_ok_and(|name| name.contains("ubsan_data"))
    };
    object.sections().filter(is_record).filter_map(|record| {
        let (_, pointer) = record.relocations().find(|&(offset, _)| offset == 0)?;
        let RelocationTarget::Symbol(symbol) = pointer.target() else {
            return None;
        };
        let symbol = object.symbol_by_index(symbol).ok()?;
        let texts = object
            .section_by_index(symbol.section_index()?)
            .ok()?
            .data()
            .ok()?;
        let file = texts.get(symbol.address().checked_add_signed(pointer.addend())? as usize..)?;
        let line = record
            .data()
            .ok()?
            .get(size_of::<usize>()..)?
            .first_chunk()?;
        Some((
            CStr::from_bytes_until_nul(file).ok()?.to_bytes(),
            u32::from_ne_bytes(*line),
        ))
    })
}

/// Each `<<`, `>>`, `<<=` and `>>=` of a source that is not in a system header, which ours count as.
pub(in crate::backend::cpu::compiler) struct Candidates<'a> {
    source: &'a str,
    tokens: Vec<Range<usize>>,
}

impl<'a> Candidates<'a> {
    pub(in crate::backend::cpu::compiler) fn find(source: &'a str) -> Self {
        let (mut tokens, mut start, mut is_system) = (Vec::new(), 0, false);
        for line in source.split_inclusive('\n') {
            if let Some((_, flags)) = line
                .strip_prefix("# ")
                .and_then(|marker| marker.rsplit_once('"'))
            {
                is_system = flags.contains('3');
            } else if !is_system && !line.starts_with('#') {
                let code = text::code_alone(line);
                for (at, _) in code.match_indices("<<").chain(code.match_indices(">>")) {
                    let end = at + 2 + usize::from(code[at + 2..].starts_with('='));
                    // A fold expression has room for one operator only.
                    if !code[..at].trim_end().ends_with("...")
                        && !code[end..].trim_start().starts_with("...")
                    {
                        tokens.push(start + at..start + end);
                    }
                }
            }
            start += line.len();
        }
        tokens.sort_by_key(|token| token.start);
        Self { source, tokens }
    }

    /// The source to compile with [`RECORDS_SHIFTS`]. A candidate's line there is its number, from 1.
    pub(in crate::backend::cpu::compiler) fn trial(&self) -> String {
        self.replaced(|edited, number, token| {
            let _ = write!(edited, "\n# {number} \"{TRIAL_FILE}\"\n{token}\n# 1 \"\"\n");
        })
    }

    /// The source with its shifts made exact, given the trial's object.
    pub(in crate::backend::cpu::compiler) fn make_exact(&self, trial: &object::File<'_>) -> String {
        let places = recorded_places(trial).filter(|(file, _)| *file == TRIAL_FILE.as_bytes());
        let shifts: BTreeSet<u32> = places.map(|(_, line)| line).collect();
        self.replaced(|edited, number, token| {
            let _ = match (shifts.contains(&number), token.ends_with('=')) {
                (false, _) => write!(edited, "{token}"),
                (true, false) => write!(edited, "{token} 0 {token} ::gpu_rt_shift {token}"),
                (true, true) => write!(edited, "{token} ::gpu_rt_shift {token}"),
            };
        })
    }

    fn replaced(&self, replace: impl Fn(&mut String, u32, &str)) -> String {
        let (mut edited, mut copied) = (String::with_capacity(self.source.len()), 0);
        for (number, token) in (1..).zip(&self.tokens) {
            edited += &self.source[copied..token.start];
            replace(&mut edited, number, &self.source[token.clone()]);
            copied = token.end;
        }
        edited + &self.source[copied..]
    }
}
