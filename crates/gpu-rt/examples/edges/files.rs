//! Reading and writing pictures.

use std::error::Error;
use std::io::Cursor;
use std::path::Path;

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbaImage};

/// Keeps a damaged header from asking for all of the machine's memory.
const MAX_PIXELS: u64 = 1 << 29;

/// Goes by the file's contents, not its name, and turns a photograph upright.
pub fn read(path: &Path) -> Result<RgbaImage, String> {
    decode(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

fn decode(path: &Path) -> Result<RgbaImage, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let format = match image::guess_format(&bytes) {
        Ok(ImageFormat::Jpeg) if !is_whole_jpeg(&bytes) => {
            return Err("the JPEG image is cut short".into());
        }
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => format,
        _ => return Err("it is not a PNG or JPEG image".into()),
    };
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(
            format!("it is {width} x {height}, and must have 1 to {MAX_PIXELS} pixels").into(),
        );
    }
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture.into_rgba8())
}

/// The decoder would fill what is missing with grey. A whole file has an end marker after the start
/// of its picture; the segments before that are skipped, since they may hold a thumbnail.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = &bytes[2..];
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        let length = if marker == 0xff {
            1
        } else {
            2 + usize::from(u16::from_be_bytes([high, low]))
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}

pub fn write(path: &Path, pixels: &[u8], width: u32, height: u32) -> Result<(), String> {
    image::save_buffer_with_format(path, pixels, width, height, ColorType::L8, ImageFormat::Png)
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
