//! Making the shifts of a preprocessed source go through arithmetic.h.
//!
//! GCC needs that for any count that is not a constant. Clang needs it for a constant that is too
//! large, which it folds before its IR can be edited.
//!
//! Only the compiler knows which `<<` and `>>` tokens are such shifts, and it reports them by line.
//! So a *trial* compile gives every candidate token a line of its own.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ops::Range;

use gpu_rt_hal::Result;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::cpu::build::Build;
use crate::text;

/// The option that makes GCC record the file and line of each shift whose count may be too large.
pub(in crate::cpu) const RECORDS_SHIFTS: &str = "-fsanitize=shift-exponent";
/// The name of clang's warnings about a constant count that is out of range.
pub(in crate::cpu) const WARNING: &str = "-Wshift-count";
const TRIAL_FILE: &str = "gpu_rt_shift";

/// Returns the source with those shifts rewritten whose results could differ from a GPU's.
pub(in crate::cpu) fn make_exact(build: &Build<'_>, source: &str) -> Result<String> {
    let candidates = Candidates::find(source);
    let compile_trial = |shifts: &BTreeSet<u32>, options: &[&str]| {
        let trial = text::to_latin_1(&candidates.rewritten(shifts, true));
        build.compile(
            &build.write("trial.ii", trial)?,
            &[&["-c", "-O0"], options].concat(),
        )
    };
    let mut shifts = BTreeSet::new();
    if build.toolchain.is_clang() {
        let (_, log) = compile_trial(&shifts, &[])?;
        shifts.extend(numbers_in(&log, WARNING));
    } else {
        let (trial, _) = compile_trial(&shifts, &["-w", "-fdata-sections", RECORDS_SHIFTS])?;
        let trial = build.parse(&trial)?;
        let places = recorded_places(&trial).filter(|(file, _)| *file == TRIAL_FILE.as_bytes());
        shifts.extend(places.map(|(_, line)| line));
    }
    // A bit-field or a packed member cannot be handed to an operator, so its `<<=` must stay.
    if shifts.iter().any(|&number| candidates.assigns(number))
        && let Err(error) = compile_trial(&shifts, &["-w"])
    {
        let refused = BTreeSet::from_iter(numbers_in(&error.to_string(), "error"));
        shifts.retain(|number| !refused.contains(number));
    }
    Ok(candidates.rewritten(&shifts, false))
}

/// Returns the numbers of the candidates whose messages in a trial's log contain `what`.
fn numbers_in<'a>(log: &'a str, what: &'a str) -> impl Iterator<Item = u32> + 'a {
    let lines = log.lines().filter(move |line| line.contains(what));
    lines.filter_map(|line| {
        line.strip_prefix(TRIAL_FILE)?
            .split(':')
            .nth(1)?
            .parse()
            .ok()
    })
}

/// Returns whether an object that was compiled with [`RECORDS_SHIFTS`] has a checked shift outside
/// our own headers.
pub(in crate::cpu) fn has_shifts(object: &object::File<'_>) -> bool {
    recorded_places(object).any(|(file, _)| !file.starts_with(b"gpu_rt/"))
}

/// Returns the file and line of each of the sanitizer's records. Each record has its own section,
/// and starts with those two fields.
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

/// The `<<`, `>>`, `<<=` and `>>=` tokens of a source, outside system headers. Our headers count as
/// system headers.
struct Candidates<'a> {
    source: &'a str,
    tokens: Vec<Range<usize>>,
}

impl<'a> Candidates<'a> {
    fn find(source: &'a str) -> Self {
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

    /// Returns whether the candidate is `<<=` or `>>=`.
    fn assigns(&self, number: u32) -> bool {
        (self.tokens.get(number as usize - 1)).is_some_and(|token| token.len() == 3)
    }

    /// Returns the source with the given shifts rewritten. In a trial, each candidate's line number
    /// is its index, counted from 1.
    fn rewritten(&self, shifts: &BTreeSet<u32>, is_trial: bool) -> String {
        let (mut edited, mut copied) = (String::with_capacity(self.source.len()), 0);
        for (number, place) in (1..).zip(&self.tokens) {
            let token = &self.source[place.clone()];
            let exact = match (shifts.contains(&number), self.assigns(number)) {
                (false, _) => token.to_owned(),
                (true, false) => format!("{token} 0 {token} ::gpu_rt_shift {token}"),
                (true, true) => format!("{token} ::gpu_rt_shift {token}"),
            };
            let before = &self.source[copied..place.start];
            let (lines, left) = before.split_at(before.rfind('\n').map_or(0, |end| end + 1));
            edited += lines;
            edited += &match is_trial {
                // An error may point at the left operand.
                true => format!(
                    "\n# {number} \"{TRIAL_FILE}_left\"\n{left}\n# {number} \"{TRIAL_FILE}\"\n{exact}\n# 1 \"\"\n"
                ),
                false => format!("{left}{exact}"),
            };
            copied = place.end;
        }
        edited + &self.source[copied..]
    }
}
