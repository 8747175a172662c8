//! Small searches and edits of C++ text, such as a compiler's preprocessed output.

/// Returns whether a name starts with any word of a list.
pub(crate) fn starts_with_any(name: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| name.starts_with(start))
}

/// What [`code_alone`] puts for each byte of a literal or of a non-ASCII character.
const LITERAL: char = '@';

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

/// Returns whether the text has this whole word.
pub(crate) fn has_word(text: &str, word: &str) -> bool {
    text.contains(word)
        && (text.match_indices(word)).any(|(at, _)| {
            !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word)
        })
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
    fn only_bare_returns_are_marked() {
        let text = "if (a) return\n; else no_return; return 1'0; f('\"', \"return;\"); return;";
        assert_eq!(
            mark_bare_returns(text, "m()"),
            "if (a) { m(); return\n; } else no_return; return 1'0; f('\"', \"return;\"); { m(); return; }"
        );
    }
}
