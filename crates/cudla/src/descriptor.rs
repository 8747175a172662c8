//! Descriptions of a module's input, output and statistics tensors.

use cudla_sys::v1::cudlaModuleTensorDescriptor;

use crate::layout::{Category, DataFormat, DataType, PixelFormat, PixelMapping};

/// The name, size and layout of one of a module's tensors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorDescriptor {
    name: String,
    bytes: usize,
    shape: [u64; 4],
    strides: [u32; 8],
    data_format: DataFormat,
    data_type: DataType,
    category: Category,
    pixel_format: PixelFormat,
    pixel_mapping: PixelMapping,
}

impl TensorDescriptor {
    pub(crate) fn from_raw(raw: &cudlaModuleTensorDescriptor) -> Self {
        let name = raw.name.map(|letter| letter.to_ne_bytes()[0]);
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        Self {
            name: String::from_utf8_lossy(name).into_owned(),
            // No buffer has `usize::MAX` bytes, so a size that overflows fails the task's size
            // check.
            bytes: raw.size.try_into().unwrap_or(usize::MAX),
            shape: [raw.n, raw.c, raw.h, raw.w],
            strides: raw.stride,
            data_format: DataFormat::from_raw(raw.dataFormat),
            data_type: DataType::from_raw(raw.dataType),
            category: Category::from_raw(raw.dataCategory),
            pixel_format: PixelFormat::from_raw(raw.pixelFormat),
            pixel_mapping: PixelMapping::from_raw(raw.pixelMapping),
        }
    }

    /// Returns the tensor's name in the network.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the size that the tensor's memory must have. Padding can make this larger than the
    /// shape implies.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns the batch size, channels, height and width.
    pub fn shape(&self) -> [u64; 4] {
        self.shape
    }

    /// Returns the strides, as the loadable gives them.
    pub fn strides(&self) -> [u32; 8] {
        self.strides
    }

    /// Returns the order of the dimensions in memory.
    pub fn data_format(&self) -> DataFormat {
        self.data_format
    }

    /// Returns the element type.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Returns what the tensor holds, such as an image or weights.
    pub fn category(&self) -> Category {
        self.category
    }

    /// Returns the channels of a pixel. This is meaningful only for an image.
    pub fn pixel_format(&self) -> PixelFormat {
        self.pixel_format
    }

    /// Returns how the pixels are laid out in memory.
    pub fn pixel_mapping(&self) -> PixelMapping {
        self.pixel_mapping
    }
}
