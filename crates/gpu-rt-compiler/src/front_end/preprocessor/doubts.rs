//! Noting the lines whose meaning depends on a macro that a missing header might have defined.

use std::collections::HashMap;
use std::rc::Rc;

use super::expansion::Context;
use super::{Noted, Preprocessor};
use crate::front_end::DEVICE_MARKS;
use crate::front_end::lexer::{Place, Token};

/// Some lines that are in doubt.
#[derive(Clone)]
pub(in crate::front_end) struct Doubt {
    /// The macro, which was undefined when a conditional tested it.
    pub(in crate::front_end) name: Rc<str>,
    pub(in crate::front_end) header: Rc<Noted>,
    pub(in crate::front_end) place: Place,
    pub(in crate::front_end) last_line: u32,
    /// Whether the lines have device code that was skipped.
    pub(in crate::front_end) skips_device_code: bool,
}

#[derive(Default)]
pub(super) struct Doubting<'a> {
    /// The first `"header"` that was not found.
    pub(super) missing: Option<Rc<Noted>>,
    /// The first header of either form that was neither read nor a standard or a vendor's one.
    pub(super) unknown: Option<Rc<Noted>>,
    /// An undefined macro that the current condition has tested.
    pub(super) undefined: Option<Rc<str>>,
    /// The macros that a doubtful conditional changes, each with the index of its doubt.
    changed: HashMap<&'a str, usize>,
}

impl<'a> Preprocessor<'a, '_> {
    /// Notes that a condition has tested a macro that nothing defines. After a `<header>`, only a
    /// use of its value counts, since most programs have such headers and optional macros too.
    pub(super) fn note_undefined(&mut self, name: &str, is_value_used: bool) {
        let is_never_in_header = ["true", "false", "and", "or", "not", "NDEBUG"].contains(&name)
            || name.starts_with("GPU_RT_");
        let is_doubtful =
            self.doubting.missing.is_some() || is_value_used && self.doubting.unknown.is_some();
        if is_doubtful && !is_never_in_header {
            self.doubting.undefined.get_or_insert_with(|| name.into());
        }
    }

    /// Starts a doubt if the condition that was just evaluated calls for one, and returns its index.
    pub(super) fn doubt_condition(&mut self, place: Place) -> Option<usize> {
        let (name, header) = self.doubting.undefined.take().zip(
            self.doubting
                .missing
                .clone()
                .or(self.doubting.unknown.clone()),
        )?;
        self.output.doubts.push(Doubt {
            name,
            header,
            place,
            last_line: place.line,
            skips_device_code: false,
        });
        Some(self.output.doubts.len() - 1)
    }

    /// Notes a `#define` or an `#undef`, whether or not it is skipped.
    pub(super) fn doubt_change(&mut self, name: &'a str) {
        if let Some(doubt) = self.frame().doubt() {
            self.doubting.changed.insert(name, doubt);
        }
    }

    pub(super) fn doubt_skipped(&mut self, token: Token<'_>) {
        if let Some(doubt) = self.frame().doubt() {
            self.output.doubts[doubt].skips_device_code |= DEVICE_MARKS.contains(&token.text);
        }
    }

    /// Notes a use of a name, if a missing header might have changed what it stands for.
    pub(super) fn spread_doubt(&mut self, word: Token<'_>, context: Context) {
        let Some(&index) = self.doubting.changed.get(word.text) else {
            return;
        };
        let (doubts, place) = (&mut self.output.doubts, word.place);
        if context == Context::Condition {
            self.doubting.undefined = Some(doubts[index].name.clone());
        } else if doubts.last().is_none_or(|last| last.place != place) {
            doubts.push(Doubt {
                place,
                last_line: place.line,
                skips_device_code: false,
                ..doubts[index].clone()
            });
        }
    }
}
