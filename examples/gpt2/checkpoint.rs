//! Loads the tensors of a `.safetensors` file onto the device.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gpu_rt::{Buffer, Launch, Stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::Result;
use crate::kernels::{Real, Transpose};

pub struct Checkpoint {
    file: File,
    header: Metadata,
    /// Where in the file the tensors start.
    start: u64,
    progress: ProgressBar,
}

impl Checkpoint {
    /// Reads and checks the file's header.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let (file_len, mut length) = (file.metadata()?.len(), [0; 8]);
        let damaged = |cause: &dyn std::error::Error| {
            format!("this is no safetensors file, or it is damaged: {cause}")
        };
        (&file).read_exact(&mut length).map_err(|e| damaged(&e))?;
        let length = u64::from_le_bytes(length);
        let json = std::io::BufReader::new((&file).take(length));
        let header: Metadata = serde_json::from_reader(json).map_err(|e| damaged(&e))?;
        let start = length.saturating_add(8);
        let expected = start.saturating_add(header.data_len() as u64);
        if file_len != expected {
            return Err(format!(
                "the file is damaged: it has {file_len} bytes, and its header says {expected}"
            )
            .into());
        }
        let progress = ProgressBar::new(file_len)
            .with_style(ProgressStyle::with_template(
                "loading {wide_bar} {bytes}/{total_bytes}",
            )?)
            .with_finish(ProgressFinish::AndClear);
        Ok(Self {
            file,
            header,
            start,
            progress,
        })
    }

    /// Looks up a tensor, whose name has a prefix if the model was saved with its output layer.
    pub fn find(&self, name: &str) -> Option<&TensorInfo> {
        (self.header.info(name)).or_else(|| self.header.info(&format!("transformer.{name}")))
    }

    /// Loads a tensor and converts it to `T`. If it has more than one of `rows`, it is transposed
    /// too.
    pub fn load<T: Real>(
        &self,
        stream: &Stream,
        [from_f32, from_f16, from_bf16]: &[Transpose<T>; 3],
        name: &str,
        shape: &[usize],
        rows: usize,
    ) -> Result<Buffer<T>> {
        let tensor = self
            .find(name)
            .ok_or(format!("the tensor {name} is missing"))?;
        if tensor.shape != shape {
            return Err(format!(
                "{name} has the shape {:?}, and config.json implies {shape:?}",
                tensor.shape
            )
            .into());
        }
        let kernel = match tensor.dtype {
            Dtype::F32 => from_f32,
            Dtype::F16 => from_f16,
            Dtype::BF16 => from_bf16,
            other => return Err(format!("{name} holds {other}, and not F32, F16 or BF16").into()),
        };
        let (first, end) = tensor.data_offsets;
        let columns = shape.iter().product::<usize>() / rows;
        // SAFETY: the file sets all of `stored`. The header was checked, so that is `rows *
        // columns` numbers of the kernel's type, and the kernel sets as many in `loaded`.
        unsafe {
            let mut stored = stream.uninit::<u8>(end - first)?;
            stream.copy_from_file(&self.file, self.start + first as u64, &mut stored)?;
            self.progress.inc(stored.len() as u64);
            let mut loaded = stream.uninit(rows * columns)?;
            let threads = Launch::over(rows.div_ceil(16) * columns);
            stream.launch(kernel, threads, (&stored, &mut loaded, rows, columns))?;
            Ok(loaded)
        }
    }
}
