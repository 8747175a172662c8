//! Calling through a table.

use std::ffi::c_int;

use crate::fake::{self, release};
use crate::machine::Machine;

type Function = extern "C" fn(c_int) -> c_int;

#[test]
fn a_missing_symbol_fails_alone() {
    Machine::new()
        .library("libfake.so.3", &release(3, 0))
        .check(|root| {
            let table = fake::load_from("libfake.so.3").unwrap();
            assert!(table.has("fakeDouble"));
            assert!(!table.has("fakeNewer") && !table.has("") && !table.has("fake\0Double"));
            // SAFETY: `fakeDouble` has this signature, and `fakeNewer` does not exist.
            let (double, newer) =
                unsafe { (table.function::<Function>(0), table.function::<Function>(1)) };

            assert_eq!(double.unwrap()(21), 42);
            let expected = format!("{}/libfake.so.3 has no function fakeNewer", root.display());
            assert_eq!(newer.unwrap_err().to_string(), expected);
        });
}
