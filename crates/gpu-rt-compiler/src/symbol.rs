//! Converting between mangled C++ symbols and the names that a source uses.

use std::fmt::Write;

use cpp_demangle::{DemangleOptions, Symbol};

/// A demangled name of limited length. A short symbol can refer to its own parts, and so expand to
/// any length.
struct ShortName(String);

impl Write for ShortName {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        const MAX_BYTES: usize = 64 << 10;
        self.0 += text;
        (self.0.len() <= MAX_BYTES)
            .then_some(())
            .ok_or(std::fmt::Error)
    }
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // A C name such as `f` would otherwise be read as a type.
    let symbol = symbol
        .starts_with("_Z")
        .then(|| Symbol::new(symbol))?
        .ok()?;
    let mut name = ShortName(String::new());
    (symbol.structured_demangle(&mut name, &options.no_return_type())).ok()?;
    let ShortName(name) = name;
    Some(name.replace("(anonymous namespace)::", ""))
}

/// Returns a symbol's name as the source would write it, such as `blur::rows<float>`. A symbol that
/// cannot be demangled is returned unchanged.
pub fn source_name(symbol: &str) -> String {
    let Some(name) = demangle(symbol, DemangleOptions::new()) else {
        return symbol.to_owned();
    };
    let mut depth = 0;
    let parameters = name.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    name[..parameters
        .filter(|_| name.ends_with(')'))
        .unwrap_or(name.len())]
        .to_owned()
}

/// Returns a log with each symbol in it demangled, as that of a missing function is.
pub(crate) fn demangled_in(log: &str) -> String {
    let pieces = log.split_inclusive(|character| !crate::text::is_word(character));
    let readable = |piece: &str| {
        let word = piece.trim_end_matches(|character| !crate::text::is_word(character));
        demangle(word, DemangleOptions::new())
            .map_or_else(|| piece.to_owned(), |name| name + &piece[word.len()..])
    };
    pieces.map(readable).collect()
}

/// Returns the symbol of a variable such as `blur::weights`. C++ mangles a variable's name only if
/// it is in a namespace.
pub fn variable_symbol(name: &str) -> String {
    let name = name.trim_start_matches("::");
    if !name.contains("::") {
        return name.to_owned();
    }
    let parts: Vec<String> = name
        .split("::")
        .map(|part| format!("{}{part}", part.len()))
        .collect();
    format!("_ZN{}E", parts.concat())
}

/// Returns a C++ expression for the address of the function that has this symbol.
pub(crate) fn address_of(symbol: &str) -> String {
    let name = source_name(symbol);
    let whole = demangle(symbol, DemangleOptions::new());
    match whole.as_ref().and_then(|whole| whole.strip_prefix(&name)) {
        // The cast picks one of several overloads.
        Some(parameters) => format!("static_cast<void (*){parameters}>(&{name})"),
        None => format!("&{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_become_source_names_and_addresses() {
        assert_eq!(source_name("f"), "f");
        assert_eq!(address_of("saxpy"), "&saxpy");
        assert_eq!(
            source_name("_ZN4blur4rowsIfLi3EEEvPT_"),
            "blur::rows<float, 3>"
        );
        assert_eq!(
            address_of("_Z4copyPKfPf"),
            "static_cast<void (*)(float const*, float*)>(&copy)"
        );
    }
}
