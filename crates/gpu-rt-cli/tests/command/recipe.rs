use gpu_rt::{CompileOptions, Precompiled};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let targets = ["cpu"];
    let kernels = Precompiled::compile_file("src/kernels.cu", targets, &CompileOptions::new())?;
    kernels.save(std::env::var("OUT_DIR")? + "/kernels.gpurt")?;
    for input in kernels.inputs() {
        println!("cargo:rerun-if-changed={}", input.display());
    }
    Ok(())
}
