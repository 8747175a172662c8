//! Evaluating the expression of an `#if`, after its macros have been expanded.

use crate::front_end::MAX_NESTING;
use crate::front_end::lexer::{Kind, Token};

/// A number of the preprocessor, which has 64 bits.
#[derive(Clone, Copy)]
struct Value {
    bits: i64,
    is_unsigned: bool,
}

fn signed(bits: impl Into<i64>) -> Value {
    Value {
        bits: bits.into(),
        is_unsigned: false,
    }
}

/// Returns whether the expression holds, or what is wrong with it.
pub(in crate::front_end) fn evaluate(tokens: &[Token<'_>]) -> Result<bool, String> {
    let mut parser = Parser { tokens, depth: 0 };
    let value = parser.expression(0, true)?;
    match parser.tokens.first() {
        Some(extra) => Err(format!("`{}` is out of place", extra.text)),
        None => Ok(value.bits != 0),
    }
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "," => 0,
        "?" => 1,
        "||" | "or" => 2,
        "&&" | "and" => 3,
        "|" | "bitor" => 4,
        "^" | "xor" => 5,
        "&" | "bitand" => 6,
        "==" | "!=" | "not_eq" => 7,
        "<" | ">" | "<=" | ">=" => 8,
        "<<" | ">>" => 9,
        "+" | "-" => 10,
        "*" | "/" | "%" => 11,
        _ => return None,
    })
}
const UNARY: u8 = 12;

struct Parser<'t, 'a> {
    tokens: &'t [Token<'a>],
    depth: usize,
}

impl<'a> Parser<'_, 'a> {
    fn next(&mut self) -> Result<Token<'a>, String> {
        let token = self.tokens.split_off_first();
        token.copied().ok_or_else(|| "it ends too soon".into())
    }

    fn expect(&mut self, text: &str) -> Result<(), String> {
        let is_there = self.next().is_ok_and(|token| token.text == text);
        is_there
            .then_some(())
            .ok_or_else(|| format!("it lacks a `{text}`"))
    }

    /// Reads operators of at least this precedence. An operand that short-circuiting skips is not
    /// `live`, and may divide by zero.
    fn expression(&mut self, lowest: u8, is_live: bool) -> Result<Value, String> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        let mut left = self.operand(is_live)?;
        while let Some(level) = self.tokens.first().and_then(|token| precedence(token.text))
            && level >= lowest
        {
            let (operator, is_true) = (self.next()?.text, left.bits != 0);
            left = match operator {
                "," => self.expression(level + 1, is_live)?,
                "?" => {
                    let yes = self.expression(0, is_live && is_true)?;
                    self.expect(":")?;
                    let no = self.expression(level, is_live && !is_true)?;
                    Value {
                        bits: if is_true { yes.bits } else { no.bits },
                        is_unsigned: yes.is_unsigned || no.is_unsigned,
                    }
                }
                "||" | "or" => {
                    signed(self.expression(level + 1, is_live && !is_true)?.bits != 0 || is_true)
                }
                "&&" | "and" => {
                    signed(self.expression(level + 1, is_live && is_true)?.bits != 0 && is_true)
                }
                _ => {
                    let mut right = self.expression(level + 1, is_live)?;
                    // Only the type of a skipped operand matters.
                    right.bits |= i64::from(!is_live);
                    apply(operator, left, right).ok_or("it divides by zero")?
                }
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self, is_live: bool) -> Result<Value, String> {
        let token = self.next()?;
        let mut unary = |change: fn(i64) -> i64| {
            let value = self.expression(UNARY, is_live)?;
            Ok::<_, String>(Value {
                bits: change(value.bits),
                ..value
            })
        };
        let not_integer = || format!("`{}` is not an integer", token.text);
        match (token.kind, token.text) {
            (_, "+") => unary(|bits| bits),
            (_, "-") => unary(i64::wrapping_neg),
            (_, "~" | "compl") => unary(|bits| !bits),
            (_, "!" | "not") => Ok(signed(unary(|bits| bits)?.bits == 0)),
            (_, "(") => {
                let value = self.expression(0, is_live)?;
                self.expect(")").map(|()| value)
            }
            (Kind::Word, name) if self.tokens.first().is_some_and(|next| next.text == "(") => {
                if is_live {
                    return Err(format!("the macro `{name}` is not defined"));
                }
                let mut depth = 0;
                loop {
                    let text = self.next()?.text;
                    depth += i64::from(text == "(") - i64::from(text == ")");
                    if depth == 0 {
                        return Ok(signed(0));
                    }
                }
            }
            (Kind::Word, name) => Ok(signed(name == "true")),
            (Kind::Number, text) => integer(text).ok_or_else(not_integer),
            (_, text) => character(text).ok_or_else(not_integer),
        }
    }
}

/// Applies a binary operator. Returns `None` for a division by zero.
fn apply(operator: &str, left: Value, right: Value) -> Option<Value> {
    let is_shift = matches!(operator, "<<" | ">>");
    let is_unsigned = left.is_unsigned || right.is_unsigned && !is_shift;
    let widen = |value: Value| match value.is_unsigned || is_unsigned && !is_shift {
        true => i128::from(value.bits as u64),
        false => i128::from(value.bits),
    };
    let (a, b) = (widen(left), widen(right));
    let bits = match operator {
        "==" => return Some(signed(a == b)),
        "!=" | "not_eq" => return Some(signed(a != b)),
        "<" => return Some(signed(a < b)),
        ">" => return Some(signed(a > b)),
        "<=" => return Some(signed(a <= b)),
        ">=" => return Some(signed(a >= b)),
        "|" | "bitor" => a | b,
        "^" | "xor" => a ^ b,
        "&" | "bitand" => a & b,
        // As in g++, a negative count shifts the other way.
        "<<" | ">>" if (operator == "<<") == (b >= 0) => a << b.abs().min(64),
        "<<" | ">>" => a >> b.abs().min(64),
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    };
    Some(Value {
        bits: bits as i64,
        is_unsigned,
    })
}

fn integer(text: &str) -> Option<Value> {
    let text = text.replace('\'', "").to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let bits = match digits.split_at_checked(2) {
        Some(("0x", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let bits = bits.ok()? as i64;
    Some(Value {
        bits,
        is_unsigned: bits < 0 || text.contains('u'),
    })
}

fn character(text: &str) -> Option<Value> {
    let (prefix, rest) = text.split_once('\'')?;
    let inside = rest.strip_suffix('\'')?;
    let code = match inside.as_bytes() {
        [b'\\', b'x' | b'u' | b'U', ..] => u32::from_str_radix(&inside[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => u32::from_str_radix(&inside[1..], 8).ok()?,
        // These escapes have the codes from 7 on.
        &[b'\\', letter] => {
            ("abtnvfr".find(char::from(letter))).map_or(letter.into(), |at| 7 + at as u32)
        }
        // A tag such as 'RIFF'.
        bytes @ [_, _, ..] if prefix.is_empty() && !inside.contains('\\') => {
            return Some(signed(
                bytes
                    .iter()
                    .fold(0, |tag: i32, &byte| tag << 8 | i32::from(byte)),
            ));
        }
        _ => inside.parse::<char>().ok()?.into(),
    };
    Some(match prefix {
        "" => signed(code as i8),
        "L" => signed(code as i32),
        _ => Value {
            bits: code.into(),
            is_unsigned: prefix != "u8",
        },
    })
}
