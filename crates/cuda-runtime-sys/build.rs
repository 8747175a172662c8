//! With the feature `link`, finds the CUDA SDK and links its runtime. Otherwise no SDK is needed.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(linked_major, values("12", "13"))"#);
    println!("cargo::rustc-check-cfg=cfg(no_sdk)");
    #[cfg(feature = "link")]
    link::run()?;
    Ok(())
}

#[cfg(feature = "link")]
mod link {
    use std::path::PathBuf;
    use std::{env, fs, io};

    use gpu_rt_loader::Vendor;
    use gpu_rt_loader::link::{Archive, Linkage, Sdk};

    #[expect(dead_code)]
    mod v12 {
        include!("src/generated/v12/symbols.rs");
    }
    #[expect(dead_code)]
    mod v13 {
        include!("src/generated/v13/symbols.rs");
    }

    const ARCHIVE: Archive = Archive {
        name: "cudart_static",
        needs: &["dl", "pthread", "rt"],
    };

    pub fn run() -> io::Result<()> {
        let sdk = Sdk {
            title: "the CUDA runtime",
            vendor: &Vendor::NVIDIA,
            name: "cudart",
            majors: &[13, 12],
            header: "cuda_runtime_api.h",
            version_macro: ("CUDART_VERSION", 1000),
            // Only CUDA 12 exports this symbol. CUDA 13 dropped the `_v2` suffix.
            can_be: |major, symbols| {
                (major == 12) == symbols.contains("cudaGetDeviceProperties_v2")
            },
            archive: cfg!(feature = "link-static").then_some(ARCHIVE),
        };
        let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
        fs::write(out.join("linked.rs"), function_list(&sdk.link()?))
    }

    /// Returns the code of a table of the linked functions. It leaves out those that this SDK
    /// lacks, since naming one would fail the link.
    fn function_list(Linkage { major, symbols }: &Linkage) -> String {
        let bound: &[&str] = match major {
            12 => &v12::SYMBOLS,
            _ => &v13::SYMBOLS,
        };
        let present = bound.iter().filter(|name| symbols.contains(**name));
        let entries: String = present
            .map(|name| format!("({name:?}, crate::linked::{name} as *const _),\n"))
            .collect();
        format!("Linked {{ major: {major}, functions: &[\n{entries}] }}")
    }
}
