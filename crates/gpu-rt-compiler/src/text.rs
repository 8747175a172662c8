//! Just enough reading of C++ to find its includes, namespaces, constants and bare returns.

/// A white-space character that marks where a comment was.
pub(super) const COMMENT: char = '\x0c';

/// Returns the text with continued lines joined, and each comment replaced by white space.
fn without_comments(text: &str) -> String {
    let spliced = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\\\n", "");
    let mut rest = spliced.trim_start_matches('\u{feff}');
    let mut kept = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['/', '"', '\'']) {
        kept.push_str(&rest[..start]);
        rest = &rest[start..];
        let end = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            kept.push(COMMENT);
            comment.find("*/").map_or(rest.len(), |end| end + 4)
        } else {
            let end = if rest.starts_with('/') || rest.starts_with('\'') && ends_in_number(&kept) {
                1
            } else {
                literal_length(rest)
            };
            kept.push_str(&rest[..end]);
            end
        };
        rest = &rest[end..];
    }
    kept + rest
}

/// What [`code_alone`] puts for each byte of a literal or of a non-ASCII character.
pub(super) const LITERAL: char = '@';

/// Returns the text with comments turned into spaces and literals into [`LITERAL`]. All other bytes
/// keep their offsets.
pub(crate) fn code_alone(text: &str) -> String {
    let (mut rest, mut code) = (text, String::with_capacity(text.len()));
    while let Some(start) = rest.find(|c: char| "/\"'".contains(c) || !c.is_ascii()) {
        code += &rest[..start];
        rest = &rest[start..];
        let (length, filler) = if rest.starts_with("//") {
            (rest.find('\n').unwrap_or(rest.len()), ' ')
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (comment.find("*/").map_or(rest.len(), |end| end + 4), ' ')
        } else if rest.starts_with('\'') && ends_in_number(&code) {
            (1, '0')
        } else if rest.starts_with(['"', '\'']) {
            (literal_length(rest), LITERAL)
        } else if rest.starts_with('/') {
            (1, '/')
        } else {
            (rest.chars().next().map_or(1, char::len_utf8), LITERAL)
        };
        code.extend(std::iter::repeat_n(filler, length));
        rest = &rest[length..];
    }
    code + rest
}

/// Returns whether the code ends in a number, so that a `'` after it is a digit separator.
fn ends_in_number(code: &str) -> bool {
    let last_word = code.rsplit(|c: char| !is_word(c)).next();
    last_word.is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !is_word(c))
        .filter(|word| !word.is_empty())
}

/// Returns the text that follows each `#define`.
pub(super) fn definitions(text: &str) -> Vec<String> {
    let text = without_comments(text);
    let definition = |line: &str| {
        Some(
            line.trim_start()
                .strip_prefix('#')?
                .trim_start()
                .strip_prefix("define")?
                .to_owned(),
        )
    };
    text.lines().filter_map(definition).collect()
}

/// Returns the length of the literal that starts the text. A quote that is not closed on its line,
/// such as a digit separator, has length 1.
fn literal_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate();
    let quote = bytes.next().map(|(_, quote)| quote);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'\n' => break,
            _ if Some(byte) == quote => return index + 1,
            _ => {}
        }
    }
    1
}

/// Returns every header that the text may include or test for, ignoring `#if`. Returns `None` if a
/// macro names a header.
pub(super) fn included_names(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    (without_comments(text).lines()).try_for_each(|line| add_included(line, &mut names))?;
    if text.contains("\\ ") || text.contains("\\\t") {
        // Some compilers splice lines across white space that follows the backslash.
        let trimmed = Vec::from_iter(text.lines().map(str::trim_ascii_end)).join("\n");
        (without_comments(&trimmed).lines()).try_for_each(|line| add_included(line, &mut names))?;
    }
    if text.contains("R\"") {
        // What looks like the start of a comment may be inside a raw string.
        (text.lines()).try_for_each(|line| add_included(line, &mut names))?;
    }
    Some(names)
}

/// Adds the headers that one line includes or tests for. Returns `None` if a macro names one.
fn add_included(line: &str, names: &mut Vec<String>) -> Option<()> {
    let header_name = |operand: &str| {
        let operand = operand.trim_start();
        let close = match operand.chars().next()? {
            '"' => '"',
            '<' => '>',
            _ => return None,
        };
        Some(operand[1..].split_once(close)?.0.to_owned())
    };
    let mut starts = ["#", "%:"].into_iter();
    let Some(directive) = starts.find_map(|start| line.trim_start().strip_prefix(start)) else {
        return Some(());
    };
    let mut keywords = ["include_next", "include", "import", "embed"].into_iter();
    if let Some(operand) = keywords.find_map(|keyword| directive.trim_start().strip_prefix(keyword))
    {
        names.push(header_name(operand)?);
    }
    for test in directive.split("__has_include").skip(1) {
        if let Some(operand) = test
            .trim_start_matches("_next")
            .trim_start()
            .strip_prefix('(')
        {
            names.push(header_name(operand)?);
        }
    }
    Some(())
}

/// Returns the full path of each named namespace that the text opens, such as `outer::inner`.
pub(super) fn namespaces(text: &str) -> Vec<String> {
    let text = without_comments(text);
    let mut open: Vec<Option<String>> = Vec::new();
    let mut found = Vec::new();
    for piece in text.split_inclusive(['{', '}', ';']) {
        if piece.ends_with('}') {
            open.pop();
        } else if let Some(head) = piece.strip_suffix('{') {
            let mut words = head.split_whitespace().rev();
            let name = words.next().filter(|_| words.next() == Some("namespace"));
            open.push(name.map(str::to_owned));
            if name.is_some() {
                let path: Vec<&str> = open.iter().flatten().map(String::as_str).collect();
                found.push(path.join("::"));
            }
        }
    }
    found
}

/// Returns the constants that are declared outside any function, without `__device__` or
/// `__constant__`.
pub(super) fn constants(text: &str) -> Vec<String> {
    let text = without_comments(text);
    // For each open brace, `in_code` says whether it starts a function body or an initialiser.
    let (mut in_code, mut found) = (Vec::new(), Vec::new());
    for piece in text.split_inclusive(['{', '}', ';']) {
        let (head, value) = piece.split_once(['=', '[']).unzip();
        let words: Vec<&str> = words(head.unwrap_or(piece)).collect();
        let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
        let is_constant = has(&["const", "constexpr"]) && !has(&["__device__", "__constant__"]);
        if is_constant
            && value.is_some()
            && !head.is_some_and(|head| head.contains('('))
            && !in_code.contains(&true)
        {
            found.extend(words.last().map(|&name| name.to_owned()));
        }
        if piece.ends_with('{') {
            in_code.push(
                !has(&["namespace", "struct", "class"])
                    && !piece.trim_end_matches(['{', ' ', COMMENT]).ends_with('"'),
            );
        } else if piece.ends_with('}') {
            in_code.pop();
        }
    }
    found
}

pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Decodes each byte as one character. Compiler output need not be UTF-8, since a string literal
/// may hold any byte.
pub(crate) fn from_latin_1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(crate) fn to_latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

/// Puts a call before each `return;` of preprocessed text, and keeps every line where it is.
pub(crate) fn mark_bare_returns(text: &str, call: &str) -> String {
    let (mut rest, mut marked) = (text, String::with_capacity(text.len()));
    while let Some(start) = rest.find(|c| is_word(c) || c == '"' || c == '\'') {
        marked += &rest[..start];
        rest = &rest[start..];
        // A digit separator belongs to its number.
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let length = match rest.find(|c| !(is_word(c) || is_number && c == '\'')) {
            Some(0) => literal_length(rest),
            end => end.unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match rest.trim_start().strip_prefix(';') {
            Some(after) if token == "return" => {
                marked += &format!("{{ {call}; return{} }}", &rest[..rest.len() - after.len()]);
                rest = after;
            }
            _ => marked += token,
        }
    }
    marked + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_are_found_however_they_are_written() {
        let text = "\u{feff}#include \"a.h\"\r\n  #  include <b/c.h> // d\n#/* */include\\\n\"e.h\"\n\
                    // #include \"no.h\"\nconst char *s = \"/*\"; int n = 1'000;\n\
                    #if defined(__has_include) && __has_include(<f.h>)\n#include\"g.h\"";
        assert_eq!(
            included_names(text).unwrap(),
            ["a.h", "b/c.h", "e.h", "f.h", "g.h"]
        );
    }

    #[test]
    fn no_raw_string_digraph_or_old_line_end_hides_an_include() {
        for text in [
            "auto s = R\"(\n/*\n)\";\n#include <a.h>",
            "%:include <a.h>",
            "// comment\r#include <a.h>\r",
        ] {
            assert_eq!(included_names(text).unwrap(), ["a.h"], "{text:?}");
        }
    }

    #[test]
    fn an_include_through_a_macro_is_unknown() {
        assert_eq!(included_names("#include HEADER\n"), None);
    }

    #[test]
    fn constants_are_told_from_variables() {
        let text = "constexpr int a = 1; namespace n { static const float b[] = {1, 2}; __constant__ const int c = 3; }
                    int d = 4; void f(const int p[]) { const int e = 5; } extern \"C\" { const int g = 6; }";
        assert_eq!(constants(text), ["a", "b", "g"]);
    }

    #[test]
    fn only_bare_returns_are_marked() {
        let text = "if (a) return\n; else no_return; return 1'0; f('\"', \"return;\"); return;";
        assert_eq!(
            mark_bare_returns(text, "m()"),
            "if (a) { m(); return\n; } else no_return; return 1'0; f('\"', \"return;\"); { m(); return; }"
        );
    }

    #[test]
    fn namespaces_get_their_full_paths() {
        let text = "namespace a { void f() {} namespace b::c\n{ } } using namespace x;\n\
                    namespace { struct S {}; } /* namespace y { */ namespace d {}";
        assert_eq!(namespaces(text), ["a", "a::b::c", "d"]);
    }
}
