//! Noting the lines whose meaning depends on a macro that an unread header might have defined.

use std::collections::HashMap;
use std::rc::Rc;

use super::expansion::Context;
use super::{Noted, Preprocessor};
use crate::dialect::catalog::is_vendors_name;
use crate::front_end::DEVICE_MARKS;
use crate::front_end::lexer::{Place, Token};
use crate::text::starts_with_any;

/// The starts of the headers' names and of the macros' names, for libraries that are often missing
/// since only host code uses them. Any other header may define any macro.
const LIBRARIES: [(&str, &str); 8] = [
    ("torch/ ATen/ c10/", "TORCH_ AT_ C10_ CAFFE2_"),
    ("pybind11/ Python.h", "PY Py"),
    ("GL/ GLFW/ EGL/ vulkan/", "GL EGL VK_"),
    ("opencv2/", "CV_ OPENCV_"),
    ("boost/", "BOOST_"),
    ("mpi.h", "MPI OMPI_"),
    ("helper_", "MAX MIN"),
    ("", ""),
];

/// The starts of the names that only a compiler or a build defines.
const NEVER_IN_HEADER: &str =
    "GPU_RT_ NDEBUG WIN32 WIN64 _WIN __WIN _MSC_ _M_ _OPENMP _NVHPC __APPLE __CYGWIN";

/// A macro that was undefined when a conditional tested it.
#[derive(Clone)]
pub(in crate::front_end) struct Undefined {
    pub(in crate::front_end) name: Rc<str>,
    /// The header that might have defined it, and a first remedy, for the message.
    pub(in crate::front_end) definer: Rc<str>,
}

/// Some lines that are in doubt.
#[derive(Clone)]
pub(in crate::front_end) struct Doubt {
    pub(in crate::front_end) cause: Undefined,
    pub(in crate::front_end) place: Place,
    pub(in crate::front_end) last_line: u32,
    /// Whether the lines have device code that was skipped.
    pub(in crate::front_end) skips_device_code: bool,
}

#[derive(Default)]
pub(super) struct Doubting<'a> {
    /// For each of [`LIBRARIES`], a description of its first header that was not found.
    missing: [Option<Rc<str>>; LIBRARIES.len()],
    /// A doubtful macro that the current condition has tested.
    pub(super) undefined: Option<Undefined>,
    /// The macros that a doubtful conditional changes, each with the index of its doubt.
    changed: HashMap<&'a str, usize>,
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn note_missing(&mut self, Noted { name, place, .. }: &Noted) {
        let (file, line) = (&self.output.file_names[place.file as usize], place.line);
        let mut libraries = LIBRARIES.iter().zip(&mut self.doubting.missing);
        let Some((_, missing)) = libraries.find(|(row, _)| starts_with_any(name, row.0)) else {
            return;
        };
        missing.get_or_insert_with(|| {
            format!(
                "\"{name}\", which {file}:{line} includes and which was not found. Add its folder"
            )
            .into()
        });
    }

    /// Notes that a condition has tested a macro that nothing defines.
    pub(super) fn note_undefined(&mut self, name: &str) {
        let is_keyword = ["true", "false", "and", "or", "not"].contains(&name);
        if is_keyword || starts_with_any(name, NEVER_IN_HEADER) || self.is_in_library() {
            return;
        }
        self.output.tested_headers = self.output.noted.len();
        let definer = match self.predefined.system.uncertain.get(name) {
            Some(path) if !self.output.noted.is_empty() => Some(
                format!(
                    "{}, which is only for host code. Test another macro",
                    path.display()
                )
                .into(),
            ),
            // These are for the compiler and the vendors to define.
            _ if name.starts_with("__") || is_vendors_name(name) && name.contains("_VERSION") => {
                None
            }
            _ => (LIBRARIES.iter().zip(&self.doubting.missing)).find_map(|(row, missing)| {
                missing.clone().filter(|_| starts_with_any(name, row.1))
            }),
        };
        if let Some(definer) = definer {
            let name = name.into();
            (self.doubting.undefined).get_or_insert(Undefined { name, definer });
        }
    }

    /// Starts a doubt if the condition that was just evaluated calls for one, and returns its index.
    pub(super) fn doubt_condition(&mut self, place: Place) -> Option<usize> {
        self.output.doubts.push(Doubt {
            cause: self.doubting.undefined.take()?,
            place,
            last_line: place.line,
            skips_device_code: false,
        });
        Some(self.output.doubts.len() - 1)
    }

    /// Notes a `#define` or an `#undef`, whether or not it is skipped.
    pub(super) fn doubt_change(&mut self, name: &'a str) {
        // After `#ifndef M_PIf`, the source's own definition is as good as the system's.
        let is_systems = self.predefined.system.uncertain.contains_key(name);
        if let Some(doubt) = self.frame().doubt()
            && !(is_systems && *self.output.doubts[doubt].cause.name == *name)
        {
            self.doubting.changed.insert(name, doubt);
        }
    }

    pub(super) fn doubt_skipped(&mut self, token: Token<'_>) {
        if let Some(doubt) = self.frame().doubt() {
            self.output.doubts[doubt].skips_device_code |= DEVICE_MARKS.contains(&token.text);
        }
    }

    /// Notes a use of a name, if an unread header might have changed what it stands for.
    pub(super) fn spread_doubt(&mut self, word: Token<'_>, context: Context) {
        let Some(&index) = self.doubting.changed.get(word.text) else {
            return;
        };
        let (doubts, place) = (&mut self.output.doubts, word.place);
        if context == Context::Condition {
            self.doubting.undefined = Some(doubts[index].cause.clone());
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
