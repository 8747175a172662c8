//! Checks that a module of `gpu-rt` imports only the modules after it in docs/architecture.md.

use std::fs;
use std::path::Path;

/// Returns the paths that Rust code spells outside comments. `a::{b, c}` gives `a::b` and `a::c`.
fn paths_in(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().filter_map(|line| line.split("//").next());
    let ends_path = |c: char| !c.is_alphanumeric() && c != '_' && c != ':';
    let (mut paths, mut groups) = (Vec::new(), Vec::<String>::new());
    for piece in lines.flat_map(|line| line.split_inclusive(ends_path)) {
        let prefix = groups.last().map_or("", String::as_str);
        let path = format!("{prefix}{}", piece.trim_end_matches(ends_path));
        if piece.ends_with("::{") {
            groups.push(path);
        } else if path.contains("::") {
            paths.push(path);
        }
        if piece.ends_with('}') {
            groups.pop();
        }
    }
    paths
}

/// Returns each file under `folder` as its module's path, with the paths that it spells.
fn modules_in(folder: &Path, parent: &str) -> Vec<(String, Vec<String>)> {
    let files = fs::read_dir(folder).unwrap().map(|f| f.unwrap().path());
    let modules = files.flat_map(|file| match file.file_stem().unwrap().to_str().unwrap() {
        name if file.is_dir() => modules_in(&file, &format!("{parent}::{name}")),
        _ if file.extension().is_none_or(|ending| ending != "rs") => Vec::new(),
        "mod" => vec![(parent.to_owned(), paths_in(&file))],
        name => vec![(format!("{parent}::{name}"), paths_in(&file))],
    });
    modules.collect()
}

/// Rewrites a path in `module` to start at the crate's root, and follows the root's re-exports.
fn resolve(path: &str, module: &str, exports: &[String]) -> String {
    if let (Some(rest), Some((parent, _))) =
        (path.strip_prefix("super::"), module.rsplit_once("::"))
    {
        return match rest.starts_with("super::") {
            true => resolve(rest, parent, exports),
            false => format!("{parent}::{rest}"),
        };
    }
    let Some(rest) = path.strip_prefix("crate::") else {
        return path.to_owned();
    };
    let name = rest.split("::").next();
    let export = exports.iter().find(|own| own.rsplit("::").next() == name);
    export.map_or(rest, String::as_str).to_owned()
}

#[test]
fn each_module_imports_only_those_listed_after_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once("| Modules | Job |").unwrap();
    let rows = table.lines().take_while(|row| !row.is_empty());
    let order: Vec<&str> = (rows.filter_map(|row| row.split('|').nth(1)))
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect();
    assert!(order.is_sorted_by_key(|module| module.starts_with("runtime::")));
    let place = |path: &str| {
        let is_within = |module: &&str| path.split("::").take(2).eq(module.split("::"));
        order.iter().position(is_within)
    };

    let source = root.join("crates/gpu-rt/src");
    let exports = paths_in(&source.join("lib.rs"));
    let modules = ["api", "runtime"].map(|half| modules_in(&source.join(half), half));
    let modules = modules.concat();
    for listed in &order {
        assert!(modules.iter().any(|own| own.0 == *listed), "no {listed}");
    }
    for (module, paths) in &modules {
        // The two `mod.rs` files at the top rank with the first module under them.
        let own = place(module).or_else(|| {
            order
                .iter()
                .position(|m| m.starts_with(&format!("{module}::")))
        });
        let own = own.unwrap_or_else(|| panic!("{module} is not in the table"));
        for path in paths {
            let is_above = place(&resolve(path, module, &exports)).is_some_and(|other| other < own);
            assert!(!is_above, "{module} imports {path}, which is above it");
        }
    }
}
