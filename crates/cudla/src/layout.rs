//! The enums in a tensor descriptor. Each variant is listed beside its C constant.

use cudla_sys::v1 as sys;

macro_rules! named_values {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $constant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", stringify!($constant), "`.")] $variant,)*
            /// A value that the cuDLA header behind this crate's bindings does not name.
            Other(u8),
        }

        impl $name {
            pub(crate) fn from_raw(number: u8) -> Self {
                match u32::from(number) {
                    $(sys::$constant => Self::$variant,)*
                    _ => Self::Other(number),
                }
            }
        }
    };
}

named_values! {
    /// The order of a tensor's dimensions in memory.
    DataFormat {
        Unknown = CUDLA_DATA_FORMAT_UNKNOWN,
        Nchw = CUDLA_DATA_FORMAT_NCHW,
        Nhwc = CUDLA_DATA_FORMAT_NHWC,
        NcxHwx = CUDLA_DATA_FORMAT_NCxHWx,
    }
}

named_values! {
    /// The type of a tensor's elements.
    DataType {
        Unknown = CUDLA_DATA_TYPE_UNKNOWN,
        F32 = CUDLA_DATA_TYPE_FLOAT,
        F16 = CUDLA_DATA_TYPE_HALF,
        I16 = CUDLA_DATA_TYPE_INT16,
        I8 = CUDLA_DATA_TYPE_INT8,
        U8 = CUDLA_DATA_TYPE_UINT8,
        U16 = CUDLA_DATA_TYPE_UINT16,
    }
}

named_values! {
    /// What a tensor holds.
    Category {
        Image = CUDLA_DATA_CATEGORY_IMAGE,
        Weight = CUDLA_DATA_CATEGORY_WEIGHT,
        Feature = CUDLA_DATA_CATEGORY_FEATURE,
        Planar = CUDLA_DATA_CATEGORY_PLANAR,
        Bias = CUDLA_DATA_CATEGORY_BIAS,
    }
}

named_values! {
    /// How an image's pixels are laid out in memory.
    PixelMapping {
        PitchLinear = CUDLA_PIXEL_MAPPING_PITCH_LINEAR,
        BlockLinear = CUDLA_PIXEL_MAPPING_BLOCK_LINEAR,
    }
}

named_values! {
    /// The channels of a pixel, and the number of bits in each.
    PixelFormat {
        R8 = CUDLA_PIXEL_FORMAT_R8,
        R10 = CUDLA_PIXEL_FORMAT_R10,
        R12 = CUDLA_PIXEL_FORMAT_R12,
        R16 = CUDLA_PIXEL_FORMAT_R16,
        R16Signed = CUDLA_PIXEL_FORMAT_R16_I,
        R16Float = CUDLA_PIXEL_FORMAT_R16_F,
        A16B16G16R16 = CUDLA_PIXEL_FORMAT_A16B16G16R16,
        X16B16G16R16 = CUDLA_PIXEL_FORMAT_X16B16G16R16,
        A16B16G16R16Float = CUDLA_PIXEL_FORMAT_A16B16G16R16_F,
        A16Y16U16V16 = CUDLA_PIXEL_FORMAT_A16Y16U16V16,
        V16U16Y16A16 = CUDLA_PIXEL_FORMAT_V16U16Y16A16,
        A16Y16U16V16Float = CUDLA_PIXEL_FORMAT_A16Y16U16V16_F,
        A8B8G8R8 = CUDLA_PIXEL_FORMAT_A8B8G8R8,
        A8R8G8B8 = CUDLA_PIXEL_FORMAT_A8R8G8B8,
        B8G8R8A8 = CUDLA_PIXEL_FORMAT_B8G8R8A8,
        R8G8B8A8 = CUDLA_PIXEL_FORMAT_R8G8B8A8,
        X8B8G8R8 = CUDLA_PIXEL_FORMAT_X8B8G8R8,
        X8R8G8B8 = CUDLA_PIXEL_FORMAT_X8R8G8B8,
        B8G8R8X8 = CUDLA_PIXEL_FORMAT_B8G8R8X8,
        R8G8B8X8 = CUDLA_PIXEL_FORMAT_R8G8B8X8,
        A2B10G10R10 = CUDLA_PIXEL_FORMAT_A2B10G10R10,
        A2R10G10B10 = CUDLA_PIXEL_FORMAT_A2R10G10B10,
        B10G10R10A2 = CUDLA_PIXEL_FORMAT_B10G10R10A2,
        R10G10B10A2 = CUDLA_PIXEL_FORMAT_R10G10B10A2,
        A2Y10U10V10 = CUDLA_PIXEL_FORMAT_A2Y10U10V10,
        V10U10Y10A2 = CUDLA_PIXEL_FORMAT_V10U10Y10A2,
        A8Y8U8V8 = CUDLA_PIXEL_FORMAT_A8Y8U8V8,
        V8U8Y8A8 = CUDLA_PIXEL_FORMAT_V8U8Y8A8,
        Y8U8V8N444 = CUDLA_PIXEL_FORMAT_Y8___U8V8_N444,
        Y8V8U8N444 = CUDLA_PIXEL_FORMAT_Y8___V8U8_N444,
        Y10U10V10N444 = CUDLA_PIXEL_FORMAT_Y10___U10V10_N444,
        Y10V10U10N444 = CUDLA_PIXEL_FORMAT_Y10___V10U10_N444,
        Y12U12V12N444 = CUDLA_PIXEL_FORMAT_Y12___U12V12_N444,
        Y12V12U12N444 = CUDLA_PIXEL_FORMAT_Y12___V12U12_N444,
        Y16U16V16N444 = CUDLA_PIXEL_FORMAT_Y16___U16V16_N444,
        Y16V16U16N444 = CUDLA_PIXEL_FORMAT_Y16___V16U16_N444,
        Feature = CUDLA_PIXEL_FORMAT_FEATURE,
        Unknown = CUDLA_PIXEL_FORMAT_UNKNOWN,
    }
}
