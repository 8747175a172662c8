//! Just enough reading of C++ to find its includes and namespaces.

/// The text with lines spliced and each comment turned into a space.
fn without_comments(text: &str) -> String {
    let spliced = text.replace("\\\r\n", "").replace("\\\n", "");
    let mut rest = spliced.trim_start_matches('\u{feff}');
    let mut kept = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['/', '"', '\'']) {
        kept.push_str(&rest[..start]);
        rest = &rest[start..];
        let end = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            kept.push(' ');
            comment.find("*/").map_or(rest.len(), |end| end + 4)
        } else {
            let end = if rest.starts_with('/') {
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

/// A quote that is not closed on its line, such as a digit separator, is no literal.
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

/// Every header that the text may include or test for, whatever its conditionals decide.
/// None if a macro names one.
pub(super) fn included_names(text: &str) -> Option<Vec<String>> {
    let header_name = |operand: &str| {
        let operand = operand.trim_start();
        let close = match operand.chars().next()? {
            '"' => '"',
            '<' => '>',
            _ => return None,
        };
        Some(operand[1..].split_once(close)?.0.to_owned())
    };
    let mut names = Vec::new();
    for line in without_comments(text).lines() {
        let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start) else {
            continue;
        };
        let mut keywords = ["include_next", "include", "import", "embed"].into_iter();
        if let Some(operand) = keywords.find_map(|keyword| directive.strip_prefix(keyword)) {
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
    }
    Some(names)
}

/// The full path of each named namespace that the text opens, such as `outer::inner`.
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
    fn an_include_through_a_macro_is_unknown() {
        assert_eq!(included_names("#include HEADER\n"), None);
    }

    #[test]
    fn namespaces_get_their_full_paths() {
        let text = "namespace a { void f() {} namespace b::c\n{ } } using namespace x;\n\
                    namespace { struct S {}; } /* namespace y { */ namespace d {}";
        assert_eq!(namespaces(text), ["a", "a::b::c", "d"]);
    }
}
