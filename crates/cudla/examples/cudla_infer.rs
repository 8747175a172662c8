//! Runs a network once on DLA 0, and compares each output with a file, byte for byte.
//!
//! The files hold raw tensors in the loadable's layout: one for each input, then one for each
//! output. If the number of files is wrong, the program lists the tensors and stops.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cudla::TensorDescriptor;

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

fn read_tensor(path: &Path, tensor: &TensorDescriptor) -> Result<Vec<u8>, String> {
    let bytes = read(path)?;
    if bytes.len() == tensor.bytes() {
        return Ok(bytes);
    }
    let (path, found, name, wanted) = (path.display(), bytes.len(), tensor.name(), tensor.bytes());
    Err(format!("{path} has {found} bytes, and {name} has {wanted}"))
}

pub(crate) fn infer(arguments: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    let [loadable, files @ ..] = arguments else {
        return Err("usage: cudla_infer LOADABLE INPUT... EXPECTED...".into());
    };
    let (major, minor, patch) = cudla::version()?;
    let count = cudla::device_count()?;
    println!("cuDLA {major}.{minor}.{patch}, with {count} accelerators");

    let gpu = gpu_rt::Device::open("cuda")?;
    let stream = gpu.stream()?;
    // SAFETY: `load` needs an unaltered loadable. The user chose this file, and must trust it as
    // they would an executable.
    let module = unsafe { cudla::Device::new(0, &gpu)?.load(read(loadable)?)? };
    let described: Vec<_> = module.inputs().iter().chain(module.outputs()).collect();
    for tensor in &described {
        let (name, shape, element) = (tensor.name(), tensor.shape(), tensor.data_type());
        println!("{name}: {shape:?} of {element:?}, {} bytes", tensor.bytes());
    }
    if files.len() != described.len() {
        return Err(format!("give {} files, one for each tensor", described.len()).into());
    }

    let input_count = module.inputs().len();
    let mut buffers = Vec::new();
    for (path, input) in files.iter().zip(module.inputs()) {
        buffers.push(stream.upload(&read_tensor(path, input)?)?);
    }
    for output in module.outputs() {
        buffers.push(stream.zeroed(output.bytes())?);
    }
    let tensors = buffers.iter_mut().map(|buffer| module.register(buffer));
    let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
    let tensors: Vec<_> = tensors.iter().collect();
    let (inputs, outputs) = tensors.split_at(input_count);
    module.task(inputs, outputs)?.submit(&stream)?;
    let waited = stream.synchronize();
    // If the task failed, cuDLA knows more about it than CUDA does.
    module.engine().last_error()?;
    waited?;

    for ((path, tensor), buffer) in files.iter().zip(described).zip(&buffers).skip(input_count) {
        let (found, expected) = (stream.download(buffer)?, read_tensor(path, tensor)?);
        let (name, path) = (tensor.name(), path.display());
        match found.iter().zip(&expected).position(|(a, b)| a != b) {
            Some(at) => return Err(format!("{name} differs from {path} at byte {at}").into()),
            None => println!("{name} matches {path}"),
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match infer(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
