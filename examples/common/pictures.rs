//! Reading and writing pictures.

use std::error::Error;
use std::io::Cursor;
use std::path::Path;

use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
    RgbaImage,
};

/// Keeps a damaged header from asking for all of the machine's memory.
const MAX_PIXELS: u64 = 1 << 29;

/// Reads the input, if there is one, and makes sure that `out` would not replace it.
pub fn read_input(input: Option<&Path>, out: &Path) -> Result<Option<RgbaImage>, String> {
    if let (Some(input), Ok(out)) = (input, out.canonicalize())
        && input.canonicalize().is_ok_and(|input| input == out)
    {
        return Err(format!(
            "{} is the input; name another file with --out",
            out.display()
        ));
    }
    input.map(read).transpose()
}

/// Goes by the file's contents, not its name, and turns a photograph upright.
fn read(path: &Path) -> Result<RgbaImage, String> {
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

pub fn write(
    path: &Path,
    pixels: &[u8],
    width: u32,
    height: u32,
    colours: ExtendedColorType,
) -> Result<(), String> {
    // Encoded in memory, because saving straight to a file overlooks a failure of the last write.
    let mut png = Vec::new();
    let encoded = PngEncoder::new(&mut png).write_image(pixels, width, height, colours);
    encoded
        .and_then(|()| Ok(std::fs::write(path, png)?))
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_images_are_read_whatever_their_name_and_cut_ones_are_refused() {
        let file = tempfile::NamedTempFile::with_suffix(".gif").unwrap();
        let picture = image::GrayImage::from_fn(90, 50, |x, y| [(x * y) as u8].into());
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
            picture.save_with_format(&file, format).unwrap();
            assert_eq!(read(file.path()).unwrap().dimensions(), (90, 50));
            let bytes = std::fs::read(&file).unwrap();
            for length in [0, 3, 30, bytes.len() * 3 / 4] {
                std::fs::write(&file, &bytes[..length]).unwrap();
                assert!(read(file.path()).unwrap_err().starts_with("cannot read"));
            }
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_reported() {
        assert!(
            write(Path::new("/dev/full"), &[0], 1, 1, ExtendedColorType::L8)
                .unwrap_err()
                .contains("space")
        );
    }
}
