//! Leaving out the host's side of a file that has kernels and the functions that launch them.
//!
//! NVRTC has no preprocessor to lend, so this reads the text as it stands. It is a last resort, for
//! a file that compiles in no other way. nvcc lets no kernel call the functions that it removes.

use std::collections::HashSet;
use std::ops::Range;

use crate::source::{Job, probe, text};

const DEVICE_WORDS: [&str; 4] = ["__global__", "__device__", "constexpr", "operator"];
const TYPE_WORDS: [&str; 4] = ["struct", "class", "union", "enum"];

struct Source {
    /// The text with its comments and literals blanked, so that each byte keeps its place.
    code: String,
    kept: Vec<u8>,
    /// With the macros that may stand for one.
    device_words: HashSet<String>,
}

/// The job's text with its host functions blanked, if it has any launch. Every line keeps its number.
pub(super) fn removed_from(job: &Job) -> Option<String> {
    let launches = |text: &str| {
        let found = ["<<<", "hipLaunchKernelGGL"]
            .into_iter()
            .filter(|launch| text.contains(launch));
        found.map(String::from).collect()
    };
    probe::find_in_all_text(job, launches).first()?;
    let mut device_words = HashSet::from(DEVICE_WORDS.map(String::from));
    let definitions = probe::find_in_all_text(job, text::definitions);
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
    source.remove_functions(0..job.text.len());
    String::from_utf8(source.kept).ok()
}

impl Source {
    /// From the `#` that starts a directive to the end of its last line.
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

    fn remove_functions(&mut self, Range { mut start, end }: Range<usize>) {
        let (mut at, mut body, mut depth) = (start, 0, 0);
        while at < end {
            if let Some(directive) = self.directive_at(at) {
                if depth == 0 {
                    self.visit_directive(directive.clone());
                    start = directive.end;
                }
                at = directive.end;
                continue;
            }
            let head = &self.code[start..at];
            match (self.code.as_bytes()[at], depth) {
                (b'{', 0) if !opens_scope(head) => (body, depth) = (at, 1),
                (b'{' | b'}' | b';', 0) => start = at + 1,
                // A macro's call may stand alone, with no semicolon.
                (b'\n', 0)
                    if is_macro_call(head) && !self.code[at..].trim_start().starts_with('{') =>
                {
                    start = at + 1
                }
                (b'{', _) => depth += 1,
                (b'}', 1) => {
                    if self.is_host_function(&self.code[start..body]) {
                        self.blank(start..at + 1);
                    }
                    (start, depth) = (at + 1, 0);
                }
                (b'}', _) => depth -= 1,
                _ => {}
            }
            at += 1;
        }
    }

    fn visit_directive(&mut self, range: Range<usize>) {
        let line = self.code[range.start + 1..range.end].trim_start();
        if line.starts_with("define")
            && line.contains("<<<")
            && let Some(parameters) = self.code[range.clone()].find(')')
        {
            self.remove_functions(range.start + parameters + 1..range.end);
        }
    }

    fn is_host_function(&self, head: &str) -> bool {
        let Some((before, _)) = head.split_once('(') else {
            return false;
        };
        // A template's own parameters may be classes, and have defaults.
        let before = before.rsplit('>').next().unwrap_or_default();
        let is_other =
            before.contains('=') || text::words(before).any(|word| TYPE_WORDS.contains(&word));
        !is_other && !text::words(head).any(|word| self.device_words.contains(word))
    }

    /// Directives and the ends of lines stay, and so do comments, which may reach beyond the range.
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

fn opens_scope(head: &str) -> bool {
    text::words(head).any(|word| word == "namespace") || head.trim_end().ends_with(text::LITERAL)
}

fn is_macro_call(head: &str) -> bool {
    let Some((name, rest)) = head.trim().split_once('(') else {
        return false;
    };
    let is_capitals = name
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    is_capitals && rest.ends_with(')') && rest.matches(')').count() > rest.matches('(').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_keeps_its_length_and_its_lines() {
        let pieces: Vec<&str> = "{|}|(|)|;|\n|\r\n|\\\n|\\|\"|'|/*|*/|//|#|#define M(x) |é| |<<<|void f()|M|namespace|__global__|=|>"
            .split('|')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut changed = 0;
        for _ in 0..20_000 {
            let text: String = (0..40)
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let job = Job {
                text: text + "<<<",
                ..Job::default()
            };
            let kept = removed_from(&job).unwrap();
            assert!(
                kept.match_indices('\n').eq(job.text.match_indices('\n')),
                "{:?}",
                job.text
            );
            assert_eq!(kept.len(), job.text.len());
            changed += usize::from(kept != job.text);
        }
        assert!(changed > 100);
    }
}
