//! The layers of `gpu-rt`, as its architecture page lists them.

use std::fs;
use std::path::Path;

use regex::Regex;

#[test]
fn each_module_imports_only_those_listed_after_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = page
        .split("| Layer | Modules |")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
    let cells = table.lines().filter_map(|row| row.split('|').nth(2));
    let order: Vec<&str> = cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect();
    let place = |module: &str| order.iter().position(|&own| own == module);

    let import = Regex::new(r"(?m)^[^/\n]*crate::(\w+|\{[^}]*\})").unwrap();
    let source = root.join("crates/gpu-rt/src");
    for file in walkdir::WalkDir::new(&source)
        .into_iter()
        .map(Result::unwrap)
    {
        let path = file.path().strip_prefix(&source).unwrap().to_str().unwrap();
        let module = path.split(['/', '\\', '.']).next().unwrap();
        if !path.ends_with(".rs") || module == "lib" {
            continue;
        }
        let own = place(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for found in import.captures_iter(&fs::read_to_string(file.path()).unwrap()) {
            let mut names = found[1].split(|c: char| !c.is_alphanumeric() && c != '_');
            let above = names.find(|name| place(name).is_some_and(|other| other < own));
            assert_eq!(above, None, "{path} imports it");
        }
    }
}
