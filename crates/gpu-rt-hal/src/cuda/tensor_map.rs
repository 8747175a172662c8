//! Encodes tensor maps, through the driver API.

use cuda_runtime_sys::driver::{
    CUtensorMapDataType as Type, CUtensorMapFloatOOBfill as Fill, CUtensorMapInterleave,
    CUtensorMapL2promotion as Promotion, CUtensorMapSwizzle as Swizzle, Driver,
};

use crate::backend::{RawTensorMap, TensorElement};
use crate::error::Result;
use crate::status::{check, output};

/// # Safety
///
/// The shape and the tile must have one length, and the strides must be one fewer.
pub(super) unsafe fn encode(driver: &Driver, map: &RawTensorMap<'_>) -> Result<[u8; 128]> {
    use TensorElement::{BrainFloat, Float, Signed, Unsigned};
    let element = match map.element {
        BrainFloat => Type::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        Float(2) => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        Float(4) => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Float(_) => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        Signed(1) | Unsigned(1) => Type::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        Signed(2) | Unsigned(2) => Type::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        Signed(4) => Type::CU_TENSOR_MAP_DATA_TYPE_INT32,
        Signed(_) => Type::CU_TENSOR_MAP_DATA_TYPE_INT64,
        Unsigned(4) => Type::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        Unsigned(_) => Type::CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let swizzle = match map.swizzle_bytes {
        32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        _ => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let promotion = match map.promotion_bytes {
        64 => Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
        128 => Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        256 => Promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
        _ => Promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
    };
    let fill = match map.fills_with_nan {
        true => Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
        false => Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    };
    let steps = vec![1; map.shape.len()];
    // SAFETY: the caller passes lists as long as the rank needs, and `steps` is too. The driver
    // only stores the address.
    let encoded = output(|encoded| unsafe {
        check(driver.cuTensorMapEncodeTiled(
            encoded,
            element,
            map.shape.len() as u32,
            map.address as _,
            map.shape.as_ptr(),
            map.strides.as_ptr(),
            map.tile.as_ptr(),
            steps.as_ptr(),
            CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            promotion,
            fill,
        ))
    })?;
    Ok(bytemuck::cast(encoded.opaque))
}
