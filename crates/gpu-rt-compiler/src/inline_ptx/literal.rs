//! PTX's numbers.

/// Returns the bits that a number has as an operand of the given type, or `None` if it is not a
/// number or does not suit the type.
pub(super) fn bits(word: &str, is_negative: bool, type_name: &str) -> Option<u64> {
    let word = word.to_ascii_lowercase();
    let (prefix, digits) = word.split_at_checked(2).unwrap_or((&word, ""));
    let real = match (prefix, digits.len(), type_name) {
        // These keep the bits of a NaN.
        ("0f", 8, "f32" | "b32") => return Some(hex(digits)? ^ u64::from(is_negative) << 31),
        ("0d", 16, "f64" | "b64") => return Some(hex(digits)? ^ u64::from(is_negative) << 63),
        ("0f", 8, _) => f32::from_bits(hex(digits)? as u32).into(),
        ("0d", 16, _) => f64::from_bits(hex(digits)?),
        _ => match integer(&word) {
            Some(_) if type_name.contains('f') => return None,
            Some(value) if is_negative => return Some(value.wrapping_neg()),
            Some(value) => return Some(value),
            None if word.contains(['.', 'e']) => word.parse().ok()?,
            None => return None,
        },
    };
    let real: f64 = if is_negative { -real } else { real };
    match type_name {
        "f32" => Some((real as f32).to_bits().into()),
        "f64" => Some(real.to_bits()),
        _ => None,
    }
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn integer(word: &str) -> Option<u64> {
    let word = word.strip_suffix('u').unwrap_or(word);
    match word.split_at_checked(2) {
        Some(("0x", digits)) => hex(digits),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ => u64::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
