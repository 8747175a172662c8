//! The plain macros of the toolkit's headers, such as `CUB_VERSION` and `CUDNN_MAJOR`, which a
//! source's conditions may test.

use std::sync::Arc;

use super::include_graph::included_by;

/// Where CCCL's libraries have their versions. Their other headers reach these only through many
/// more.
const CCCL_VERSIONS: [&str; 3] = [
    "cuda/std/__cccl/version.h",
    "cub/version.cuh",
    "thrust/version.h",
];

/// Returns the definitions of a header, and of the version headers that it includes. `read` gives the
/// text of one of the toolkit's headers, which is empty if there is none.
pub(crate) fn of(header: &str, mut read: impl FnMut(&str) -> Arc<str>) -> String {
    let is_cccl = ["cub/", "cuda/", "thrust/", "gpu_rt/cub/"]
        .iter()
        .any(|start| header.starts_with(start));
    // An absolute path would leave the folders.
    let text = if std::path::Path::new(header).is_relative() {
        read(header)
    } else {
        Arc::default()
    };
    let versions = included_by(&text).filter(|name| name.contains("version") && !is_cccl);
    let versions = versions.chain(
        CCCL_VERSIONS
            .iter()
            .filter(|_| is_cccl)
            .map(|&name| name.into()),
    );
    versions
        .map(|name| unconditional(&read(&name)))
        .chain([unconditional(&text)])
        .collect()
}

/// Returns the one-line definitions without parameters that only the include guard encloses.
fn unconditional(header: &str) -> String {
    let (mut depth, mut definitions) = (0, String::new());
    for directive in header
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix('#'))
    {
        let directive = directive.split("/*").next().unwrap_or_default().trim();
        depth += i32::from(directive.starts_with("if")) - i32::from(directive.starts_with("endif"));
        let name = directive
            .strip_prefix("define")
            .and_then(|rest| rest.split_whitespace().next());
        if depth <= 1
            && name.is_some_and(|name| name.chars().all(crate::text::is_word))
            && !directive.ends_with('\\')
        {
            definitions.extend(["#", directive, "\n"]);
        }
    }
    definitions
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_always_defined_is_taken() {
        let header = "#ifndef G\n#define G\n# define A 1 /* open\n*/\n#if X\n#define B 2\n#endif\n\
                      #define F(x) x\n#define LONG \\\n1\n#define C (A + 1)\n#endif";
        assert_eq!(
            super::unconditional(header),
            "#define G\n#define A 1\n#define C (A + 1)\n"
        );
    }
}
