//! Properties that the translation must have for any input. The property test and the fuzzer both
//! check them.

use super::{Operand, Statement, is_ptx, translate};

/// Translates any text as a template, and panics if the result is malformed.
pub(crate) fn check(input: &str) {
    let constraints = ["=r", "+f", "=l", "r", "l", "n", "h", "d"];
    let operand = |constraint: &str| Operand {
        constraint: constraint.into(),
        expression: "x".into(),
    };
    // The last case also tries the text as a constraint.
    for constraints in [&constraints[..], &[], &["=r", input]] {
        let statement = Statement {
            template: input.into(),
            operands: constraints.iter().copied().map(operand).collect(),
            is_basic: constraints.is_empty(),
        };
        for is_amd in [false, true] {
            is_ptx(&statement, is_amd);
        }
        let is_plain = |c: u8| matches!(c, b' '..=b'~') && c != b'\\';
        match translate(&statement) {
            Ok(code) => {
                assert!(code.bytes().all(is_plain) && !code.contains(['#', '$', '@']));
                assert!(code.len() <= 1000 + 100 * input.len());
                for (open, close) in ["{}", "()", "[]"].map(|pair| pair.split_at(1)) {
                    assert_eq!(code.matches(open).count(), code.matches(close).count());
                }
            }
            Err(name) => {
                assert!(name.len() <= 200 && name.bytes().all(is_plain) && !name.contains('"'))
            }
        }
    }
}
