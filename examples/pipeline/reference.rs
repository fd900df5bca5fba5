//! What the kernels should compute, in plain Rust, for `--check`.

use image::{GrayImage, Luma, Rgba, RgbaImage};

pub fn edges(photo: &RgbaImage) -> GrayImage {
    equalise(sobel(&blur(&grey(photo))))
}

fn grey(photo: &RgbaImage) -> GrayImage {
    GrayImage::from_fn(photo.width(), photo.height(), |x, y| {
        let Rgba(channels) = photo[(x, y)];
        let [red, green, blue, alpha] = channels.map(u32::from);
        let luma = (77 * red + 150 * green + 29 * blue + 128) / 256;
        Luma([((luma * alpha + 255 * (255 - alpha) + 127) / 255) as u8])
    })
}

fn blur(image: &GrayImage) -> GrayImage {
    const BINOMIAL: [i32; 5] = [1, 4, 6, 4, 1];
    GrayImage::from_fn(image.width(), image.height(), |x, y| {
        Luma([((convolve(image, x, y, BINOMIAL, BINOMIAL) + 128) / 256) as u8])
    })
}

fn sobel(image: &GrayImage) -> GrayImage {
    const SLOPE: [i32; 3] = [-1, 0, 1];
    const SMOOTH: [i32; 3] = [1, 2, 1];
    GrayImage::from_fn(image.width(), image.height(), |x, y| {
        let across = convolve(image, x, y, SLOPE, SMOOTH);
        let down = convolve(image, x, y, SMOOTH, SLOPE);
        Luma([(across.abs() + down.abs()).min(255) as u8])
    })
}

/// The weighted sum around one pixel. Beyond an edge, the nearest pixel counts.
fn convolve<const N: usize>(
    image: &GrayImage,
    x: u32,
    y: u32,
    across: [i32; N],
    down: [i32; N],
) -> i32 {
    let near = |centre: u32, tap: usize, len: u32| {
        (centre + tap as u32)
            .saturating_sub(N as u32 / 2)
            .min(len - 1)
    };
    let mut sum = 0;
    for (j, down) in down.into_iter().enumerate() {
        for (i, across) in across.into_iter().enumerate() {
            let Luma([level]) = image[(near(x, i, image.width()), near(y, j, image.height()))];
            sum += across * down * i32::from(level);
        }
    }
    sum
}

fn equalise(mut image: GrayImage) -> GrayImage {
    let mut up_to = [0u64; 256];
    for &level in image.iter() {
        up_to[usize::from(level)] += 1;
    }
    for level in 1..256 {
        up_to[level] += up_to[level - 1];
    }
    let darkest = up_to.into_iter().find(|&count| count > 0).unwrap_or(0);
    let brighter = (up_to[255] - darkest).max(1);
    for level in image.iter_mut() {
        *level = ((up_to[usize::from(*level)] - darkest) * 255 / brighter) as u8;
    }
    image
}
