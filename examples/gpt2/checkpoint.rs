//! Loads the tensors of a `.safetensors` file onto the device.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use gpu_rt::{Buffer, Launch, Stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::Result;
use crate::kernels::{Kernels, Real};

/// The types that `Kernels::transposes` read.
const FORMATS: [Dtype; 3] = [Dtype::F32, Dtype::F16, Dtype::BF16];
/// The most of the file that is on the device at once, unless one tensor is larger.
const BATCH_BYTES: usize = 1 << 30;

pub struct Checkpoint {
    file: File,
    header: Metadata,
    /// Where in the file the tensors start.
    start: u64,
    wanted: Vec<Tensor>,
}

struct Tensor {
    /// Its bytes, counted from where the tensors start.
    stored: Range<usize>,
    /// Its type's place in `FORMATS`.
    format: usize,
    columns: usize,
    /// Its elements in the buffer.
    loaded: Range<usize>,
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
        Ok(Self {
            file,
            header,
            start,
            wanted: Vec::new(),
        })
    }

    /// Looks up a tensor, whose name has a prefix if the model was saved with its output layer.
    pub fn find(&self, name: &str) -> Option<&TensorInfo> {
        (self.header.info(name)).or_else(|| self.header.info(&format!("transformer.{name}")))
    }

    /// Checks a tensor, and returns its place in the buffer that [`load`](Self::load) will make. If
    /// it has more than one of `columns`, it will be transposed.
    pub fn want(&mut self, name: &str, shape: &[usize], columns: usize) -> Result<Range<usize>> {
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
        let format = (FORMATS.iter().position(|&dtype| dtype == tensor.dtype)).ok_or(format!(
            "{name} holds {}, and not F32, F16 or BF16",
            tensor.dtype
        ))?;
        // Products are fastest on aligned matrices.
        let start = self.loaded_len().next_multiple_of(128);
        let loaded = start..start + shape.iter().product::<usize>();
        self.wanted.push(Tensor {
            stored: tensor.data_offsets.0..tensor.data_offsets.1,
            format,
            columns,
            loaded: loaded.clone(),
        });
        Ok(loaded)
    }

    fn loaded_len(&self) -> usize {
        self.wanted.last().map_or(0, |tensor| tensor.loaded.end)
    }

    /// Loads the wanted tensors and converts them to `T`. A few long reads and one buffer are much
    /// faster than a read and a buffer for each tensor.
    pub fn load<T: Real>(mut self, stream: &Stream, kernels: &Kernels<T>) -> Result<Buffer<T>> {
        // SAFETY: each tensor's range is written before it is read.
        let mut all = unsafe { stream.uninit(self.loaded_len())? };
        let sizes = self.wanted.iter().map(|tensor| tensor.stored.len());
        let spare = BATCH_BYTES.min(stream.device().available_memory()? / 2);
        let room = sizes.fold(spare, usize::max).min(self.header.data_len());
        // SAFETY: as above.
        let mut stored = unsafe { stream.uninit(room)? };
        let style = ProgressStyle::with_template("loading {wide_bar} {bytes}/{total_bytes}")?;
        let bar = ProgressBar::new(self.header.data_len() as u64).with_style(style);
        let bar = bar.with_finish(ProgressFinish::AndClear);

        self.wanted.sort_by_key(|tensor| tensor.stored.start);
        let mut rest = &self.wanted[..];
        while let Some(start) = rest.first().map(|tensor| tensor.stored.start) {
            // A file need not align its tensors, but a kernel needs them aligned.
            let fits = |Tensor { stored, .. }: &&Tensor| {
                stored.end - start <= room && (stored.start - start) % size_of::<f32>() == 0
            };
            let batch;
            (batch, rest) = rest.split_at(rest.iter().take_while(fits).count());
            let target = stored.slice_mut(..batch[batch.len() - 1].stored.end - start)?;
            let progress = |done, _| bar.set_position(start as u64 + done);
            let offset = self.start + start as u64;
            stream.copy_from_file_with_progress(&self.file, offset, target, progress)?;
            for tensor in batch {
                let from = stored.slice(tensor.stored.start - start..tensor.stored.end - start)?;
                let to = all.slice_mut(tensor.loaded.clone())?;
                let (rows, columns) = (to.len() / tensor.columns, tensor.columns);
                let kernel = &kernels.transposes[tensor.format];
                let threads = Launch::over(rows * columns.div_ceil(16));
                // SAFETY: the header was checked, so `from` is `rows * columns` aligned numbers of
                // the kernel's type. The kernel sets as many in `to`.
                unsafe { stream.launch(kernel, threads, (from, to, rows, columns))? };
            }
            // The next batch can then go straight to `stored`. Also, the kernel `normalise` counts
            // on the weights being complete.
            stream.synchronize()?;
        }
        Ok(all)
    }
}
