//! Listing the kernels and variables in the PTX that NVRTC produces. PTX is text that ends at a
//! NUL.

use std::borrow::Cow;

fn text_of(image: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(image.split(|&byte| byte == 0).next().unwrap_or_default())
}

/// Returns the kernels' symbols. Each declaration must start a line, as in NVRTC's output.
pub(crate) fn kernels(image: &[u8]) -> Vec<String> {
    let symbol_in = |line: &str| {
        let mut words = line.split('(').next()?.split_whitespace();
        let directive = words.find(|word| ![".visible", ".weak"].contains(word))?;
        words
            .next()
            .filter(|_| directive == ".entry")
            .map(String::from)
    };
    let (text, mut symbols) = (text_of(image), Vec::new());
    // A kernel whose address is taken is declared before it is defined.
    let mut seen = std::collections::HashSet::new();
    for symbol in text.lines().filter_map(symbol_in) {
        symbols.extend(seen.insert(symbol.clone()).then_some(symbol));
    }
    symbols
}

/// Returns the symbols of the variables in device memory. Each definition must start a line.
pub(crate) fn variables(image: &[u8]) -> Vec<String> {
    let symbol_in = |line: &str| {
        let mut words = line.split(['[', '=', ';']).next()?.split_whitespace();
        let space = words.find(|word| ![".visible", ".weak"].contains(word))?;
        let symbol = words.last()?;
        let is_generated = symbol.starts_with('$') || symbol.starts_with("__");
        (matches!(space, ".global" | ".const") && !is_generated).then(|| symbol.to_owned())
    };
    text_of(image).lines().filter_map(symbol_in).collect()
}

/// Returns a function that is declared and not defined, other than those that the driver has.
pub(crate) fn unresolved(image: &[u8]) -> Option<String> {
    let text = text_of(image);
    let declared = text
        .lines()
        .filter_map(|line| line.strip_prefix(".extern .func"));
    // The result, if there is one, comes first, in parentheses.
    let mut names = declared.filter_map(|rest| {
        rest.rsplit([')', ' '])
            .find(|word| !matches!(*word, "" | "("))
    });
    let is_drivers =
        |name: &&str| ["vprintf", "malloc", "free"].contains(name) || name.starts_with("__");
    names.find(|name| !is_drivers(name)).map(String::from)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_variables_in_device_memory_are_listed() {
        let text = ".global .align 4 .u32 a;\n.visible .const .align 4 .b8 b[8] = {1, 2};\n\
                    .global .align 1 .b8 $str[2];\n.extern .global .u32 c;\n.shared .u32 d;\n\
                    ld.global .u32 e;";
        assert_eq!(super::variables(text.as_bytes()), ["a", "b"]);
    }

    #[test]
    fn each_kernel_is_listed_once_and_nothing_else_is() {
        let text = "// .entry comment(\n.visible .entry a\n(\n);\n.func f(\n.extern .entry other(\n\
                    .entry b()\n.visible .entry a(\n.weak .entry c(\n\0\n.entry late(";
        assert_eq!(super::kernels(text.as_bytes()), ["a", "b", "c"]);
    }
}
