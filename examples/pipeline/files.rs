//! Reading and writing image files. All of it blocks.

use std::fs;
use std::io::{BufReader, Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, RgbaImage};

/// The most pixels in one image, and in all that are under way, in millions.
pub const MAX_MEGAPIXELS: u32 = 256;

/// The formats that the `image` crate's features in `Cargo.toml` turn on.
pub const FORMATS: &str = "PNG, JPEG, WebP, TIFF, BMP, GIF or PNM";

/// Checks that a file in a folder is meant, by its name or else by its header.
pub fn recognise(path: &Path) -> Result<()> {
    if ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled()) {
        return Ok(());
    }
    // Some signatures are two letters, with which a text may start too, so more has to fit.
    let (header, format) = header(path)?;
    ensure!(
        matches!(format, ImageFormat::Png | ImageFormat::Jpeg) || header.into_dimensions().is_ok(),
        "not a {FORMATS} image"
    );
    Ok(())
}

/// The content decides the format, whatever the extension says.
fn header(path: &Path) -> Result<(ImageReader<BufReader<fs::File>>, ImageFormat)> {
    let header = ImageReader::open(path)?.with_guessed_format()?;
    let format = header.format().filter(ImageFormat::reading_enabled);
    let format = format.with_context(|| format!("not a {FORMATS} image"))?;
    Ok((header, format))
}

/// A file whose size is known to be within the limit, before any pixel is decoded.
pub struct Encoded {
    reader: ImageReader<Cursor<Vec<u8>>>,
    megapixels: u32,
}

impl Encoded {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(
            !path.is_dir(),
            "there is no {FORMATS} file directly in this folder"
        );
        let (header, format) = header(path)?;
        let (width, height) = header.into_dimensions()?;
        let megapixels = (u64::from(width) * u64::from(height)).div_ceil(1_000_000);
        ensure!(
            megapixels <= MAX_MEGAPIXELS.into(),
            "{width} x {height} is more than the limit of {MAX_MEGAPIXELS} million pixels"
        );
        let bytes = fs::read(path)?;
        // The decoder would make up whatever is missing from a JPEG.
        ensure!(
            format != ImageFormat::Jpeg || is_whole_jpeg(&bytes),
            "the file is cut short"
        );
        Ok(Self {
            reader: ImageReader::with_format(Cursor::new(bytes), format),
            megapixels: megapixels as u32,
        })
    }

    pub fn megapixels(&self) -> u32 {
        self.megapixels
    }

    /// The pixels, upright as a viewer shows them.
    pub fn decode(self) -> Result<RgbaImage> {
        let mut decoder = self.reader.into_decoder()?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(image.into_rgba8())
    }
}

/// Whether an end marker follows the headers. One within them would be a thumbnail's.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = bytes;
    while let [0xff, marker, high, low, ..] = *rest {
        let len = match marker {
            START_OF_SCAN => break,
            0xff => 1,
            0xd8 => 2,
            _ => 2 + usize::from(u16::from_be_bytes([high, low])),
        };
        rest = rest.get(len..).unwrap_or_default();
    }
    rest.windows(2).any(|marker| marker == [0xff, 0xd9])
}

pub fn save(image: &GrayImage, path: &Path) -> Result<()> {
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png)?;
    // An earlier file is replaced, not written to, since it may be a link to an input.
    let _ = fs::remove_file(path);
    fs::File::create_new(path)
        .and_then(|mut file| file.write_all(png.get_ref()))
        .with_context(|| format!("cannot write {}", path.display()))
}
