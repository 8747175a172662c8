//! Checks that each case that `docs/coverage.md` names exists.

use crate::harness::{Outcome, cases};
use crate::support::Fixture;

cases! {
    each_row_of_the_table_names_a_case,
}

fn each_row_of_the_table_names_a_case(_: &Fixture) -> Outcome {
    let cases: Vec<&str> = crate::FILES
        .iter()
        .copied()
        .flatten()
        .map(|case| case.name)
        .collect();
    let rows = include_str!("../../docs/coverage.md")
        .lines()
        .filter(|line| line.matches(" | ").count() == 5 && !line.ends_with("Case |"));
    let named: Vec<&str> = rows.filter_map(|row| row.rsplit('`').nth(1)).collect();
    assert!(named.len() > 50);
    for name in named {
        assert!(cases.contains(&&*format!("conformance::{name}")), "{name}");
    }
    Ok(())
}
