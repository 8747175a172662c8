//! Adding bounds checks for local arrays to clang's LLVM IR. At -O0, clang has no check against a
//! whole local array.
//!
//! Each array gets a margin on both sides, in which the hooks catch a stray pointer. An access
//! whose address is computed directly from the array is checked against the array's ends, however
//! far it strays.
//!
//! The added IR uses typed pointers, which old versions of LLVM need and new ones accept.

use std::collections::{HashMap, HashSet};

const MARGIN_BYTES: usize = 64;
/// Declarations of two functions in `hooks.cpp`. They are variadic, so that they take pointers of
/// any type.
const DECLARATIONS: &str =
    "declare void @gpu_rt_mark_margins(...)\ndeclare void @gpu_rt_check_index(...)\n";

#[derive(Default)]
struct Amended<'a> {
    lines: Vec<String>,
    /// The names of structs that hold an array.
    structs_with_arrays: HashSet<&'a str>,
    /// The start and end of each array in the current function, as call arguments.
    arrays: Vec<String>,
    /// For each value in the current function that points into a local array, that array's ends.
    ends: HashMap<&'a str, String>,
}

/// Returns the LLVM IR with the margins and bounds checks added.
pub(in crate::cpu) fn amend(code: &str) -> String {
    let mut amended = Amended::default();
    code.lines().for_each(|line| amended.add(line));
    amended.lines.join("\n") + "\n" + DECLARATIONS
}

impl<'a> Amended<'a> {
    /// Copies one line of IR to the output, with any checks that it needs.
    fn add(&mut self, line: &'a str) {
        let text = line.trim_start();
        let (name, instruction) = text.split_once(" = ").unwrap_or(("", text));
        let (operation, rest) = instruction.split_once(' ').unwrap_or((instruction, ""));
        match (operation, &operands(rest)[..]) {
            ("type", _)
                if rest.contains('[')
                    || rest
                        .split([' ', ','])
                        .any(|part| self.structs_with_arrays.contains(part)) =>
            {
                self.structs_with_arrays.insert(name);
            }
            ("define", _) => {
                self.arrays.clear();
                self.ends.clear();
            }
            ("alloca", &[kind, alignment]) if self.is_array(kind) => {
                if let Some(Ok(alignment)) = alignment.strip_prefix("align ").map(str::parse) {
                    return self.add_array(name, kind, alignment);
                }
            }
            ("getelementptr", &[_, pointer, ..]) | ("bitcast", &[pointer, ..]) => {
                if let Some(ends) = self.ends_of(pointer).cloned() {
                    self.ends.insert(name, ends);
                }
            }
            ("load" | "store", [_, pointer, notes @ ..]) => {
                if let Some(ends) = self.ends_of(pointer) {
                    let place = notes.iter().find(|note| note.starts_with("!dbg"));
                    let place = place.map(|place| format!(", {place}")).unwrap_or_default();
                    let check =
                        format!("call void (...) @gpu_rt_check_index({pointer}, {ends}){place}");
                    // The check goes before the sanitizer's hook, which could not say which array
                    // was overrun.
                    let is_hooked = self
                        .lines
                        .last()
                        .is_some_and(|last| last.contains("@__tsan_"));
                    self.lines
                        .insert(self.lines.len() - usize::from(is_hooked), check);
                }
            }
            ("or", _) if name.starts_with("%bf.set") => self.hide_read_of_bit_field(),
            ("ret", _) => {
                (self.lines).extend(self.arrays.iter().map(|ends| mark_margins(ends, false)))
            }
            _ => {}
        }
        self.lines.push(line.into());
    }

    fn is_array(&self, kind: &str) -> bool {
        kind.starts_with('[') && kind.ends_with(']') || self.structs_with_arrays.contains(kind)
    }

    fn ends_of(&self, pointer: &str) -> Option<&String> {
        pointer.split(' ').find_map(|word| self.ends.get(word))
    }

    /// Replaces an array's `alloca` by that of a struct which has the array between two margins.
    fn add_array(&mut self, name: &'a str, kind: &str, alignment: usize) {
        let slot = format!("%gpu_rt.{}", self.arrays.len());
        let margin = |bytes: usize| format!("[{} x i64]", bytes / 8);
        let (before, after) = (margin(MARGIN_BYTES.max(alignment)), margin(MARGIN_BYTES));
        let whole = format!("{{ {before}, {kind}, {after} }}");
        let ends = format!("{kind}* {name}, {kind}* {slot}.end");
        self.lines.extend([
            format!("{slot} = alloca {whole}, align {}", alignment.max(8)),
            format!("{name} = getelementptr {whole}, {whole}* {slot}, i32 0, i32 1"),
            format!("{slot}.end = getelementptr {kind}, {kind}* {name}, i32 1"),
            mark_margins(&ends, true),
        ]);
        self.ends.insert(name, ends.clone());
        self.arrays.push(ends);
    }

    /// Removes the hook of the load that setting a bit-field makes, since the neighbouring bits may
    /// be uninitialised.
    fn hide_read_of_bit_field(&mut self) {
        let load = (self.lines.iter()).rposition(|line| line.trim_start().starts_with("%bf.load"));
        if let Some(hook) = load.and_then(|load| load.checked_sub(1))
            && self.lines[hook].contains("call void @__tsan_")
            && self.lines[hook].contains("read")
        {
            self.lines.remove(hook);
        }
    }
}

fn mark_margins(ends: &str, is_live: bool) -> String {
    let is_live = u8::from(is_live);
    format!("call void (...) @gpu_rt_mark_margins({ends}, i64 {MARGIN_BYTES}, i32 {is_live})")
}

/// Splits at the commas that are in no brackets or quotes.
fn operands(text: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let parts = text.split(|character| {
        match character {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' | '<' if !is_quoted => depth += 1,
            ')' | ']' | '}' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && !is_quoted
    });
    parts.map(str::trim).collect()
}
