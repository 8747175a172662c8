//! Checks that each test in the table of situations in `docs/testing.md` exists.

use std::fs;

#[test]
fn each_situation_names_a_test() {
    let root = crate::root();
    let page = fs::read_to_string(root.join("docs/testing.md")).unwrap();
    let table = page.split("| Situation | Test |").nth(1).unwrap();
    let table = table.split("\n\n").next().unwrap();
    let named: Vec<_> = table.split('`').skip(1).step_by(2).collect();
    assert!(named.len() > 28);
    for test in named {
        let (file, name) = test.split_once("::").unwrap();
        let source = fs::read_to_string(root.join(format!("tests/{file}.rs"))).unwrap();
        assert!(source.contains(&format!("fn {name}(")), "{test}");
    }
}
