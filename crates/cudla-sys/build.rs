//! With the feature `link`, finds cuDLA and links it. Otherwise no SDK is needed.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(linked_major, values("1"))"#);
    println!("cargo::rustc-check-cfg=cfg(no_sdk)");
    #[cfg(feature = "link")]
    gpu_rt_loader::link::Sdk {
        title: "cuDLA",
        vendor: &gpu_rt_loader::Vendor::NVIDIA,
        name: "cudla",
        majors: &[1],
        header: "cudla.h",
        version_macro: ("CUDLA_VER_MAJOR", 1),
        // cuDLA has no static or import library to identify.
        can_be: |_, _| false,
        archive: None,
    }
    .link()?;
    Ok(())
}
