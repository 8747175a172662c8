//! Properties that the parsers of symbols and source must have for any input. The property tests
//! and the fuzzer both check them.

use super::signature::Signature;
use super::{symbol, text};

/// Gives any text to each parser of symbols and source, and panics if one misbehaves.
pub fn check(input: &str) {
    if let Some((_, signature)) = Signature::from_mangled(input) {
        assert!(signature.parameters.iter().all(|p| p.accepts(p)));
        assert!(signature.to_string().len() <= input.len().max(64 << 10));
    }
    assert!(symbol::source_name(input).len() <= input.len().max(64 << 10));

    assert_eq!(text::code_alone(input).len(), input.len());
    let marked = text::mark_bare_returns(input, "m()");
    assert_eq!(marked.matches('\n').count(), input.matches('\n').count());
    crate::inline_ptx::check(input);
    // It is too slow for the many turns of the tests below, and has tests of its own.
    #[cfg(fuzzing)]
    crate::front_end::fuzz::check(input);
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::signature::{Class, Number, Passing, Type};

    /// Returns a random signature, mangled as `probe.h` would have it, and its parameters' types.
    fn any_signature(random: &mut Rng) -> (String, Vec<Type>) {
        use {Class::*, Passing::*};
        let (mut codes, mut types) = (String::new(), Vec::new());
        for _ in 0..random.usize(..25) {
            let (class, passing, size) =
                (random.usize(..7), random.usize(..3), random.usize(1..5000));
            let (shift, bytes) = (random.usize(..12), random.usize(..3));
            let described = shift << 18 | bytes << 12 | 4 << 8;
            codes += &format!("Ly{}E", size << 24 | described | passing << 4 | class);
            types.push(Type {
                class: [Unknown, Bool, Signed, Unsigned, Float, Char, Opaque][class],
                passing: [Value, ConstPointer, MutPointer][passing],
                size,
                number: (bytes > 0).then_some(Number(Float, bytes as u8)),
                alignment: 1 << shift,
            });
        }
        (
            format!("_Z16gpu_rt_signatureILi7E12gpu_rt_codesIJ{codes}EEPFvvEEvv"),
            types,
        )
    }

    #[test]
    fn a_signature_is_read_whole_or_not_at_all() {
        let mut random = Rng::with_seed(1);
        for _ in 0..200 {
            let (mangled, types) = any_signature(&mut random);
            let (index, signature) = Signature::from_mangled(&mangled).unwrap();
            assert_eq!((index, &signature.parameters), (7, &types));
            let shorter =
                (0..mangled.len()).filter_map(|len| Signature::from_mangled(&mangled[..len]));
            assert!(
                shorter
                    .into_iter()
                    .all(|(_, read)| read.parameters == types)
            );
        }
    }

    #[test]
    fn damaged_symbols_and_any_source_never_panic() {
        let pieces: Vec<&str> = "E|Ly|I|J|S_|T_|N|P|99999999999999999999|0|é|\n|\r|\\|\"|'|/*|*/|//|#include |<|>|R\"(|{|}|;|return|namespace |const x=|__has_include("
            .split('|')
            .collect();
        let mut random = Rng::with_seed(1);
        for turn in 0..10_000 {
            let mut text = if turn % 2 == 0 {
                any_signature(&mut random).0
            } else {
                String::new()
            };
            for _ in 0..random.usize(1..[4, 20][turn % 2]) {
                let at = random.usize(..=text.len());
                if text.is_char_boundary(at) {
                    text.insert_str(at, pieces[random.usize(..pieces.len())]);
                }
            }
            check(&text);
        }
    }

    #[test]
    fn a_symbol_that_stands_for_a_vast_name_is_left_as_it_is() {
        // Each parameter is `p<T, T>`, where `T` is the one before.
        let doublings = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
            .chars()
            .map(|last| format!("S_IS{last}_S{last}_E"));
        let symbol = format!("_Z1f1pIiiE{}", doublings.collect::<String>());
        assert_eq!(symbol::source_name(&symbol[..30]), "f");
        assert_eq!(symbol::source_name(&symbol), symbol);
    }
}
