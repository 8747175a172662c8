//! PTX, which is text up to its first NUL.

use std::borrow::Cow;

fn text_of(image: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(image.split(|&byte| byte == 0).next().unwrap_or_default())
}

pub fn is_ptx(image: &[u8]) -> bool {
    let text = text_of(image);
    text.contains(".version") && text.contains(".target")
}
