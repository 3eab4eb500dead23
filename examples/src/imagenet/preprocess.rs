//! Turns an image file into the input that a model was trained on, `[1, 3, 224, 224]`.

use anyhow::{Context, Result, ensure};
use image::{
    ImageReader, RgbImage,
    imageops::{self, FilterType},
};
use std::path::Path;
use tilewright::ndarray::Array4;

const SIDE: u32 = 224;
/// Resizing a thin strip would take memory out of all proportion to its file.
const MAX_ASPECT_RATIO: u32 = 100;

/// As timm does for its `a1_in1k` ResNets: the centre of the image, once its short side is 235.
///
/// # Errors
/// If the file is no JPEG or PNG, or a thin strip.
pub fn for_resnet(path: &Path) -> Result<Array4<f32>> {
    let image = open(path)?;
    let (width, height) = image.dimensions();
    let scaled = |side| (f64::from(side) * 235.0 / f64::from(width.min(height))) as u32;
    let image = resize(&image, scaled(width), scaled(height), FilterType::CatmullRom);
    Ok(normalised_centre(&image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
}

/// As Transformers does for ViT: the whole image, squeezed into a square.
///
/// # Errors
/// Those of [`for_resnet`].
pub fn for_vit(path: &Path) -> Result<Array4<f32>> {
    let image = resize(&open(path)?, SIDE, SIDE, FilterType::Triangle);
    Ok(normalised_centre(&image, [0.5; 3], [0.5; 3]))
}

fn open(path: &Path) -> Result<RgbImage> {
    let read = || {
        let image = ImageReader::open(path)?.with_guessed_format()?.decode()?.into_rgb8();
        let (width, height) = image.dimensions();
        ensure!(
            width.max(height) <= width.min(height).saturating_mul(MAX_ASPECT_RATIO),
            "it is {width} x {height}: one side is over {MAX_ASPECT_RATIO} times the other"
        );
        Ok(image)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

/// Pillow rounds to bytes after resizing the rows, and again after the columns.
fn resize(image: &RgbImage, width: u32, height: u32, filter: FilterType) -> RgbImage {
    imageops::resize(&imageops::resize(image, width, image.height(), filter), width, height, filter)
}

fn normalised_centre(image: &RgbImage, mean: [f32; 3], deviation: [f32; 3]) -> Array4<f32> {
    let margin = |side| (f64::from(side - SIDE) / 2.0).round_ties_even() as u32;
    let (left, top) = (margin(image.width()), margin(image.height()));
    Array4::from_shape_fn((1, 3, SIDE as usize, SIDE as usize), |(_, channel, y, x)| {
        let value = f32::from(image[(left + x as u32, top + y as u32)][channel]) / 255.0;
        (value - mean[channel]) / deviation[channel]
    })
}
