//! Removing the host functions from a file that has both kernels and the code that launches them.
//!
//! NVRTC offers no separate preprocessor, so this reads the unprocessed text. It is a last resort,
//! for a file that compiles in no other way. Under nvcc, no kernel could call the functions that it
//! removes.

use std::collections::HashSet;
use std::ops::Range;

use crate::{Job, includes, text};

/// A function whose declaration has one of these words may be device code, so it is kept.
const DEVICE_WORDS: [&str; 5] = [
    "__global__",
    "__device__",
    "__constant__",
    "constexpr",
    "operator",
];
/// Keywords that start a statement. Finding one at the top level means that braces were miscounted.
const STATEMENT_WORDS: [&str; 5] = ["if", "else", "for", "while", "switch"];

struct Source {
    /// The text with its comments and literals blanked, so that each byte keeps its place.
    code: String,
    /// The output: the original text, with the host functions found so far blanked.
    kept: Vec<u8>,
    /// `DEVICE_WORDS`, and the macros that may expand to one of them.
    device_words: HashSet<String>,
}

/// Returns the job's text with its host functions blanked and its line numbers unchanged. Returns
/// `None` if it has no launch, or if its braces do not pair up.
pub(super) fn removed_from(job: &Job) -> Option<String> {
    let launches = |text: &str| {
        let found = ["<<<", "hipLaunchKernelGGL"]
            .into_iter()
            .filter(|launch| text.contains(launch));
        found.map(String::from).collect()
    };
    includes::find_in_all_text(job, launches).first()?;
    let mut device_words = HashSet::from(DEVICE_WORDS.map(String::from));
    let definitions = includes::find_in_all_text(job, text::definitions);
    // Add each macro whose definition has a device word, until no more are found.
    let mut known = 0;
    while known < device_words.len() {
        known = device_words.len();
        for definition in &definitions {
            if text::words(definition).any(|word| device_words.contains(word)) {
                device_words.extend(text::words(definition).next().map(String::from));
            }
        }
    }
    let mut source = Source {
        code: text::code_alone(&job.text),
        kept: job.text.clone().into_bytes(),
        device_words,
    };
    source.remove_functions(0..job.text.len())?;
    String::from_utf8(source.kept).ok()
}

impl Source {
    /// Returns the range of the preprocessor directive that starts here, if one does.
    fn directive_at(&self, start: usize) -> Option<Range<usize>> {
        let (before, rest) = self.code.split_at(start);
        let before = rest
            .starts_with('#')
            .then(|| before.trim_end_matches([' ', '\t']))?;
        if !(before.is_empty() || ends_line(before)) {
            return None;
        }
        let mut ends = rest.match_indices('\n').map(|(end, _)| end + 1);
        Some(
            start
                ..start
                    + ends
                        .find(|&end| ends_line(&rest[..end]))
                        .unwrap_or(rest.len()),
        )
    }

    /// Blanks the host functions in a range. Returns `None` if the braces do not pair up, as when a
    /// macro or an `#if` hides one.
    fn remove_functions(&mut self, Range { mut start, end }: Range<usize>) -> Option<()> {
        // `depth` counts the brackets that are open within the declaration that began at `start`.
        // `body` is where its latest outermost bracket opened, and `scopes` counts the open
        // namespaces and `extern "C"` blocks.
        let (mut at, mut body, mut depth, mut scopes) = (start, start, 0_u32, 0_u32);
        let mut has_head = false;
        while at < end {
            if let Some(directive) = self.directive_at(at) {
                if !has_head {
                    self.visit_directive(directive.clone())?;
                    start = directive.end;
                }
                at = directive.end;
                continue;
            }
            let (byte, head, rest) = (
                self.code.as_bytes()[at],
                &self.code[start..at],
                &self.code[at + 1..end],
            );
            has_head |= !byte.is_ascii_whitespace();
            let is_over = match (byte, depth) {
                (b';', 0) => true,
                (b'{', 0) if opens_scope(head) => {
                    scopes += 1;
                    true
                }
                (b'}', 0) => {
                    scopes = scopes.checked_sub(1)?;
                    true
                }
                (b'{' | b'(', _) => {
                    body = if depth == 0 { at } else { body };
                    depth += 1;
                    false
                }
                (b'}' | b')', 2..) => {
                    depth -= 1;
                    false
                }
                // A macro's call may stand alone on its line, with no semicolon.
                (b')', _) => {
                    depth = depth.checked_sub(1)?;
                    let ends_its_line =
                        rest.trim_start_matches([' ', '\t', '\r']).starts_with('\n');
                    ends_its_line
                        && is_capitals(&self.code[start..body])
                        && !rest.trim_start().starts_with('{')
                }
                (b'}', _) => {
                    // A type or an initialiser goes on after its brace, and a function does not.
                    let goes_on = rest.trim_start().starts_with([';', ',', '.', '{']);
                    if !goes_on && self.is_host_function(&self.code[start..body]) {
                        self.blank(start..at + 1);
                    }
                    depth = 0;
                    !goes_on
                }
                _ => false,
            };
            at += 1;
            if is_over {
                (start, has_head) = (at, false);
            }
        }
        (depth + scopes == 0).then_some(())
    }

    /// Blanks the host functions that a macro defines, if the macro has a launch.
    fn visit_directive(&mut self, range: Range<usize>) -> Option<()> {
        let line = &self.code[range.clone()];
        match line.find(')') {
            Some(parameters) if line.contains("<<<") => {
                self.remove_functions(range.start + parameters + 1..range.end)
            }
            _ => Some(()),
        }
    }

    fn is_host_function(&self, head: &str) -> bool {
        let is_statement = text::words(head)
            .next()
            .is_some_and(|word| STATEMENT_WORDS.contains(&word));
        let is_type = text::words(head).any(|word| word == "struct" || word == "union");
        head.contains('(')
            && !is_statement
            && !is_type
            && !text::words(head).any(|word| self.device_words.contains(word))
    }

    /// Replaces code by spaces. Directives and line endings stay, and so do comments, which may
    /// extend beyond the range.
    fn blank(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end {
            if let Some(directive) = self.directive_at(start) {
                start = directive.end;
                continue;
            }
            if !b"\\ ".contains(&self.code.as_bytes()[start])
                && !b"\r\n".contains(&self.kept[start])
            {
                self.kept[start] = b' ';
            }
            start += 1;
        }
    }
}

fn ends_line(text: &str) -> bool {
    text.strip_suffix('\n')
        .is_some_and(|line| !line.trim_end_matches('\r').ends_with('\\'))
}

/// Returns whether a brace after this text opens a namespace or an `extern "C"` block.
fn opens_scope(head: &str) -> bool {
    text::words(head).any(|word| word == "namespace") || head.trim_end().ends_with(text::LITERAL)
}

fn is_capitals(name: &str) -> bool {
    name.trim()
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn device_code_is_never_touched() {
        const LAUNCHER: &str = "\nvoid launch(int *o, P p = {}) { k<<<1, 1>>>(o); }";
        let kept = |text: &str| {
            removed_from(&Job {
                text: format!("{text}{LAUNCHER}"),
                ..Job::default()
            })
        };
        for text in [
            "__global__ void k(int *o) { for (int i = 0; i < 1'000; i++) { *o += 1'000;\n} if (*o) { *o = 3; } }",
            "__constant__ __align__(16) float d[4] = {1, 2}; const P a[f(2)] = {1}; static_assert(P{1}.x);",
            "template <> struct Size<float> : Bytes<sizeof(float)> { int a; };",
            "__global__ void\n#if A\n__launch_bounds__(256)\n#endif\nk(int *o) {}",
            "#ifdef __CUDACC__\n__host__ __device__\n#endif\ninline int f(int x) { return x; }",
            "__device__ A::A() : a{1}, b(2), c{3} { x = 1; } KERNEL(k, { f(); })",
        ] {
            assert_eq!(kept(text).unwrap().trim_end(), text);
        }
        assert_eq!(
            kept("__global__ void k(int *o) { BEGIN(i) *o = 1; } while (*o) { f(); } }"),
            None
        );
    }

    #[test]
    fn any_text_keeps_its_length_and_its_lines() {
        let pieces: Vec<&str> = "{|}|(|)|;|\n|\r\n|\\\n|\\|\"|'|/*|*/|//|#|#define M(x) |é| |<<<|void f()|M|namespace|__global__|=|>"
            .split('|')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut changed = 0;
        for _ in 0..100_000 {
            let text: String = (0..14)
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let job = Job {
                text: text + "<<<",
                ..Job::default()
            };
            let kept = removed_from(&job).unwrap_or(job.text.clone());
            assert!(
                kept.match_indices('\n').eq(job.text.match_indices('\n')),
                "{:?}",
                job.text
            );
            assert_eq!(kept.len(), job.text.len());
            changed += usize::from(kept != job.text);
        }
        assert!(changed > 0);
    }
}
