//! With the feature `link`, finds the HIP SDK and links its runtime. Otherwise no SDK is needed.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(linked_major, values("6", "7"))"#);
    println!("cargo::rustc-check-cfg=cfg(no_sdk)");
    #[cfg(feature = "link")]
    gpu_rt_loader::link::Sdk {
        title: "the HIP runtime",
        vendor: &gpu_rt_loader::Vendor::AMD,
        name: "amdhip64",
        majors: &[7, 6],
        header: "hip/hip_version.h",
        version_macro: ("HIP_VERSION_MAJOR", 1),
        // A Windows import library has a symbol that names its DLL, and so its major version.
        can_be: |major, symbols| symbols.contains(&format!("__IMPORT_DESCRIPTOR_amdhip64_{major}")),
        archive: None,
    }
    .link()?;
    Ok(())
}
