//! A small made-up library for testing `regen` and `check-abi`. Its header has one of each
//! construct that the vendors' headers use.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::libraries::Library;
use crate::regen;

const HEADER: &str = r#"
#include <stddef.h>
#define TOY_VERSION 1020
#define TOY_NAME "toy"
#define TOY_ANY (~0u)
#define TOY_HOST ((int)-1)
#define TOY_STREAM_LEGACY ((toyStream)0x1)
#define TOY_EXPORT __attribute__((visibility("default")))

typedef enum toyStatus { toySuccess, toyErrorBusy = 7 } toyStatus;
#define toyErrorInUse toyErrorBusy
typedef struct toyStream_st *toyStream;
typedef unsigned long long toyTexture;
struct toyExtent { size_t width; size_t height; };
#define toyShape toyPair
typedef struct { double first; int second; } toyPair;
typedef struct { unsigned low : 1; unsigned high : 3; } toyBits;
struct toyResource {
    long count;
    union { struct { void *pointer; int type; } linear; char tag; };
};

#define toyDescribe toyDescribe_v2
#ifdef TOY_PER_THREAD
#define toyFill toyFill_ptds
#endif
toyStatus toyDescribe(struct toyResource *resource);
toyStatus toyFill(void *pointer, struct toyExtent extent, int value);
toyStatus toyReset();
"#;

pub const LIBRARY: Library = Library {
    sys_crate: "toy-sys",
    module: "v1",
    release: "toy-1",
    other_releases: &[],
    wrapper: "toy.h",
    soname: "libtoy.so.1",
    function_prefix: "",
    table: "Toy",
    status: "toyStatus",
    is_linkable: true,
    per_thread_macro: Some("TOY_PER_THREAD"),
    untyped_handles: &["toyTexture"],
    long_pairs: &[],
};

/// A workspace with the toy's header, and bindings generated from it.
pub struct Toy(TempDir);

impl Toy {
    pub fn new() -> Self {
        let toy = Self(tempfile::tempdir().unwrap());
        for folder in [
            "crates",
            "headers/system",
            "headers/wrappers",
            "headers/vendor/toy-1",
        ] {
            fs::create_dir_all(toy.root().join(folder)).unwrap();
        }
        for file in ["headers/system/stddef.h", "headers/system/stdint.h"] {
            fs::copy(crate::workspace_root().join(file), toy.root().join(file)).unwrap();
        }
        fs::write(
            toy.root().join("headers/wrappers/toy.h"),
            "#include <toy.h>",
        )
        .unwrap();
        fs::write(toy.root().join("headers/vendor/toy-1/toy.h"), HEADER).unwrap();
        toy.generate().unwrap();
        toy
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn generate(&self) -> anyhow::Result<()> {
        regen::generate(self.root(), &[LIBRARY])?.write(self.root())
    }

    pub fn edit_header(&self, from: &str, to: &str) {
        edit(&self.root().join("headers/vendor/toy-1/toy.h"), from, to);
    }

    /// Replaces `from` with `to` in a generated file. Write `from` with a single space wherever the
    /// file has white space.
    pub fn edit_rust(&self, file: &str, from: &str, to: &str) {
        let path = self
            .root()
            .join(LIBRARY.generated_folder())
            .join("v1")
            .join(file);
        let text = fs::read_to_string(&path).unwrap();
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        let words: Vec<_> = code.flat_map(str::split_whitespace).collect();
        fs::write(&path, words.join(" ")).unwrap();
        edit(&path, from, to);
    }
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "no `{from}` in {text}");
    fs::write(path, text.replace(from, to)).unwrap();
}
