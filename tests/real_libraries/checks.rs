//! Checks of the bindings that apply to every vendor library.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::fs;
use std::path::Path;

use object::Object;

/// Checks that a bound symbol resolves exactly if the file exports it, and that every export that
/// starts with `prefix` is bound, unless its name contains an entry of `unbound`.
pub fn exports(
    file: &Path,
    bound: &[&str],
    has: impl Fn(&str) -> bool,
    prefix: &str,
    unbound: &[&str],
) {
    let contents = fs::read(file).unwrap();
    let exports = object::File::parse(&*contents).unwrap().exports().unwrap();
    let names = exports
        .iter()
        .map(|export| str::from_utf8(export.name()).unwrap());
    let exported: BTreeSet<_> = names.collect();

    for symbol in bound {
        assert_eq!(has(symbol), exported.contains(symbol), "{symbol}");
    }
    let absent: Vec<_> = bound.iter().filter(|symbol| !has(symbol)).collect();
    let (resolved, shown) = (bound.len() - absent.len(), file.display());
    println!(
        "{shown}: {resolved} of {} symbols resolve; absent: {absent:?}",
        bound.len()
    );
    // An older release lacks some symbols. The quarter is a loose bound, to catch a wrong file or a
    // lookup that finds nothing, either of which would pass the loop above.
    assert!(absent.len() < bound.len() / 4);

    let mut unexplained = exported;
    unexplained.retain(|name| {
        name.starts_with(prefix)
            && !bound.contains(name)
            && !unbound.iter().any(|part| name.contains(part))
    });
    assert!(
        unexplained.is_empty(),
        "exported, but not bound: {unexplained:?}"
    );
}

/// Calls [`exports`] for a loaded table of functions, whose type is `$bindings`.
macro_rules! exports_of {
    ($table:ident: $bindings:ty, $prefix:literal, $unbound:expr) => {
        let has = |name: &str| $table.has(name);
        $crate::checks::exports($table.path(), <$bindings>::SYMBOLS, has, $prefix, $unbound)
    };
}
pub(crate) use exports_of;

/// Checks that every bound symbol resolves.
#[track_caller]
pub fn all_resolve(bound: &[&str], has: impl Fn(&str) -> bool) {
    let absent: Vec<_> = bound.iter().filter(|symbol| !has(symbol)).collect();
    assert!(absent.is_empty(), "{absent:?}");
}

/// Checks that the library and the bindings name each status alike, unless the library is too old
/// to know it.
///
/// # Safety
///
/// `library_name` must return a valid C string for any number, and the strings must stay valid
/// until this returns.
pub unsafe fn status_names(
    our_name: impl Fn(u32) -> Option<&'static str>,
    library_name: impl Fn(u32) -> *const c_char,
) {
    let library_name = |number| {
        // SAFETY: the caller guarantees that `library_name` returns a valid C string.
        let name = unsafe { CStr::from_ptr(library_name(number)) };
        name.to_str().unwrap()
    };
    // No status has this number, so this is the library's text for an unknown status.
    let unknown = library_name(54321);
    let known = (0..=10_000).filter_map(|number| Some((our_name(number)?, library_name(number))));
    let known: Vec<_> = known.filter(|(_, theirs)| *theirs != unknown).collect();
    // A loose bound, so that the loop below cannot pass by comparing almost nothing.
    assert!(known.len() > 50);
    for (ours, theirs) in known {
        assert_eq!(ours, theirs);
    }
}
