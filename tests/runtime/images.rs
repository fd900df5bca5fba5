//! Images and samplers, against the formulas of the OpenCL specification.

use async_ze::{
    Addressing, ChannelType, Channels, Filter, Image, ImageFormat, ImageShape, Pod, Sampler,
    SamplerOptions,
};

use crate::common::*;
use crate::memory::indices;

const SHAPES: [(ImageShape, &str); 5] = [
    (ImageShape::D1(8), "sample_1d"),
    (ImageShape::D2([8, 4]), "sample_2d"),
    (ImageShape::D3([4, 8, 2]), "sample_3d"),
    (ImageShape::D1Array(8, 3), "sample_1d_array"),
    (ImageShape::D2Array([4, 8], 3), "sample_2d_array"),
];

type Sample = Kernel<(Image, Sampler, In<[f32; 4]>, Out<[f32; 4]>)>;

const GREY: ImageFormat = ImageFormat::new(Channels::R, ChannelType::Uint16);

/// Runs a test on the selected device. One without images has to refuse them instead.
fn with_images(test: impl FnOnce(&Bench, &Module)) {
    let bench = Bench::new();
    if !bench.device.info().supports(Feature::Images) {
        return assert_refuses_images(&bench.device);
    }
    test(
        &bench,
        &wait(bench.device.module(spirv!("images"))).unwrap(),
    );
}

fn assert_refuses_images(device: &Device) {
    assert_error(
        wait(device.image(ImageShape::D1(1), GREY)),
        ErrorKind::Unsupported,
        &["images"],
    );
    assert_error(
        wait(device.sampler(SamplerOptions::new())),
        ErrorKind::Unsupported,
        &["images"],
    );
    assert_error(
        wait(device.module(spirv!("images"))),
        ErrorKind::Unsupported,
        &["images"],
    );
}

#[test]
fn regions_of_every_shape_are_written_filled_copied_and_read() {
    with_images(|Bench { device, queue, .. }, _| {
        for ((shape, _), way) in SHAPES
            .into_iter()
            .flat_map(|shape| WAYS.map(|way| (shape, way)))
        {
            let [first, second] = [(); 2].map(|()| wait(device.image(shape, GREY)).unwrap());
            let size = shape.extent();
            let (origin, extent) = (size.map(|edge| edge / 2), size.map(|edge| edge.div_ceil(2)));
            let (near, far) = (indices(size, [0; 3], extent), indices(size, origin, extent));
            let pixels: Vec<u16> = (1..=size.iter().product::<usize>() as u16).collect();
            let (mut expected, buffer) = (
                vec![0; pixels.len()],
                wait(device.alloc::<u16>(far.len())).unwrap(),
            );
            let corner = |image: &Image, origin| image.region(origin, extent).unwrap();

            submit!(way, queue, |to| to.write_image(&first, pixels.clone())).unwrap();
            submit!(way, queue, |to| to
                .copy_image(corner(&first, [0; 3]), corner(&second, origin)))
            .unwrap();
            far.iter()
                .zip(&near)
                .for_each(|(to, from)| expected[*to] = pixels[*from]);
            assert_eq!(queue.read_image::<u16>(&second).wait().unwrap(), expected);

            submit!(way, queue, |to| to
                .copy_from_image(corner(&first, origin), &buffer))
            .unwrap();
            submit!(way, queue, |to| to
                .copy_to_image(&buffer, corner(&second, [0; 3])))
            .unwrap();
            submit!(way, queue, |to| to
                .fill_image(second.region([1], [2]).unwrap(), 0x1234_u16))
            .unwrap();
            near.iter()
                .zip(&far)
                .for_each(|(to, from)| expected[*to] = pixels[*from]);
            expected[1..3].fill(0x1234);
            assert_eq!(queue.read_image::<u16>(&second).wait().unwrap(), expected);
        }
    });
}

/// Has a kernel read each pixel of a 3×2 image and write it to another.
fn round_trip<S: Pod + Send, V: Pod + PartialEq + std::fmt::Debug>(
    (bench, module): (&Bench, &Module),
    (kernel, channel_type): (&str, ChannelType),
    values: [(S, V); 3],
    [zero, one]: [V; 2],
) {
    // SAFETY: the grid is the images' extent, and `seen` has an element for each pixel.
    let copy: Kernel<(Image, Image, Out<[V; 4]>)> = unsafe { module.kernel(kernel) }.unwrap();
    for ((channels, count), way) in [(Channels::R, 1), (Channels::Rg, 2), (Channels::Rgba, 4)]
        .into_iter()
        .zip(WAYS.into_iter().cycle())
    {
        let [from, to] = [(); 2].map(|()| {
            wait(bench.device.image(
                ImageShape::D2([3, 2]),
                ImageFormat::new(channels, channel_type),
            ))
            .unwrap()
        });
        let (stored, seen): (Vec<S>, _) = (
            (0..6 * count).map(|index| values[index % 3].0).collect(),
            bench.zeros(6),
        );
        bench.queue.write_image(&from, stored.clone()).detach();
        submit!(way, bench.queue, |on| on.launch(
            &copy,
            [3, 2],
            (&from, &to, &seen)
        ))
        .unwrap();
        let channel = |pixel: usize, at: usize| {
            if at < count {
                values[(pixel * count + at) % 3].1
            } else {
                [zero, zero, zero, one][at]
            }
        };
        let expected: Vec<[V; 4]> = (0..6)
            .map(|pixel| std::array::from_fn(|at| channel(pixel, at)))
            .collect();
        assert_eq!(bench.read(&seen), expected, "{channel_type:?} {channels:?}");
        assert_eq!(
            bench.queue.read_image::<u8>(&to).wait().unwrap(),
            bytemuck::cast_slice::<S, u8>(&stored)
        );
    }
}

#[test]
fn kernels_read_and_write_every_format() {
    use ChannelType::*;

    with_images(|bench, module| {
        let on = (bench, module);
        round_trip(
            on,
            ("copy_ui", Uint8),
            [0_u8, 7, 255].map(|value| (value, u32::from(value))),
            [0, 1],
        );
        round_trip(
            on,
            ("copy_ui", Uint16),
            [0_u16, 300, 65_535].map(|value| (value, u32::from(value))),
            [0, 1],
        );
        round_trip(
            on,
            ("copy_ui", Uint32),
            [0, 70_000, u32::MAX].map(|value| (value, value)),
            [0, 1],
        );
        round_trip(
            on,
            ("copy_i", Sint8),
            [-128_i8, -1, 127].map(|value| (value, i32::from(value))),
            [0, 1],
        );
        round_trip(
            on,
            ("copy_i", Sint16),
            [i16::MIN, -300, i16::MAX].map(|value| (value, i32::from(value))),
            [0, 1],
        );
        round_trip(
            on,
            ("copy_i", Sint32),
            [i32::MIN, -1, i32::MAX].map(|value| (value, value)),
            [0, 1],
        );
        round_trip(
            on,
            ("copy_f", Unorm8),
            [(0_u8, 0.0_f32), (255, 1.0), (51, 0.2)],
            [0.0, 1.0],
        );
        round_trip(
            on,
            ("copy_f", Unorm16),
            [(0_u16, 0.0_f32), (65_535, 1.0), (13_107, 0.2)],
            [0.0, 1.0],
        );
        round_trip(
            on,
            ("copy_f", Snorm8),
            [(-127_i8, -1.0_f32), (127, 1.0), (0, 0.0)],
            [0.0, 1.0],
        );
        round_trip(
            on,
            ("copy_f", Snorm16),
            [(-32_767_i16, -1.0_f32), (32_767, 1.0), (0, 0.0)],
            [0.0, 1.0],
        );
        round_trip(
            on,
            ("copy_f", Half),
            [(0xc100_u16, -2.5_f32), (0x7bff, 65_504.0), (0x3400, 0.25)],
            [0.0, 1.0],
        );
        round_trip(
            on,
            ("copy_f", Float),
            [-1e30_f32, 0.1, 3.5].map(|value| (value, value)),
            [0.0, 1.0],
        );
    });
}

/// The pixels along one axis that a coordinate takes, each with its weight; `None` is the border.
fn taps(
    at: f32,
    size: usize,
    (filter, addressing, normalized): (Filter, Addressing, bool),
) -> Vec<(Option<usize>, f32)> {
    let edge = size as f32;
    let at = match addressing {
        Addressing::Repeat => (at - at.floor()) * edge,
        Addressing::MirroredRepeat => (at - 2.0 * (at / 2.0).round_ties_even()).abs() * edge,
        _ if normalized => at * edge,
        _ => at,
    };
    let address = |index: f32| match addressing {
        Addressing::Repeat => Some(index.rem_euclid(edge) as usize),
        Addressing::ClampToBorder => (0.0..edge).contains(&index).then_some(index as usize),
        _ => Some(index.clamp(0.0, edge - 1.0) as usize),
    };
    let (low, fraction) = ((at - 0.5).floor(), (at - 0.5) - (at - 0.5).floor());
    match filter {
        Filter::Nearest => vec![(address(at.floor()), 1.0)],
        _ => vec![
            (address(low), 1.0 - fraction),
            (address(low + 1.0), fraction),
        ],
    }
}

fn sample(
    pixels: &[[f32; 4]],
    shape: ImageShape,
    mode: (Filter, Addressing, bool),
    at: [f32; 4],
) -> [f32; 4] {
    let size = shape.extent();
    let along = |axis: usize| match (shape, axis) {
        (ImageShape::D1Array(..), 1) | (ImageShape::D2Array(..), 2) => {
            vec![(
                Some(
                    at[axis]
                        .round_ties_even()
                        .clamp(0.0, size[axis] as f32 - 1.0) as usize,
                ),
                1.0,
            )]
        }
        _ if size[axis] == 1 => vec![(Some(0), 1.0)],
        _ => taps(at[axis], size[axis], mode),
    };
    let mut sum = [0.0; 4];
    for (x, a) in along(0) {
        for (y, b) in along(1) {
            for (z, c) in along(2) {
                let pixel = x.zip(y).zip(z).map_or([0.0; 4], |((x, y), z)| {
                    pixels[x + size[0] * (y + size[1] * z)]
                });
                sum = std::array::from_fn(|channel| sum[channel] + a * b * c * pixel[channel]);
            }
        }
    }
    sum
}

#[test]
fn sampling_follows_the_specification_in_every_mode() {
    use Addressing::*;

    let mut random = fastrand::Rng::with_seed(5);
    let modes = [
        (None, false),
        (None, true),
        (ClampToEdge, false),
        (ClampToEdge, true),
        (ClampToBorder, false),
        (ClampToBorder, true),
        (Repeat, true),
        (MirroredRepeat, true),
    ];
    with_images(|bench, module| {
        for (shape, name) in SHAPES {
            // SAFETY: the grid is the length of both buffers.
            let kernel: Sample = unsafe { module.kernel(name) }.unwrap();
            let image = wait(
                bench
                    .device
                    .image(shape, ImageFormat::new(Channels::Rgba, ChannelType::Float)),
            )
            .unwrap();
            let pixels: Vec<[f32; 4]> = (0..shape.extent().iter().product())
                .map(|_: usize| [(); 4].map(|()| random.f32()))
                .collect();
            bench.queue.write_image(&image, pixels.clone()).detach();
            for ((addressing, normalized), (filter, way)) in modes.into_iter().flat_map(|mode| {
                [Filter::Nearest, Filter::Linear]
                    .into_iter()
                    .flat_map(move |filter| WAYS.map(|way| (mode, (filter, way))))
            }) {
                // Sixteenths of a pixel are exact. Without addressing, only the inside is defined.
                let mut coordinate = |axis: usize| {
                    let edge = *shape.extent().get(axis).unwrap_or(&1) as i32;
                    let sixteenths = if addressing == None {
                        random.i32(8..=(16 * edge - 9).max(8))
                    } else {
                        random.i32(-40 * edge..56 * edge)
                    };
                    sixteenths as f32 / 16.0 / if normalized { edge as f32 } else { 1.0 }
                };
                let points: Vec<[f32; 4]> = (0..64)
                    .map(|_| std::array::from_fn(&mut coordinate))
                    .collect();
                let options = SamplerOptions::new()
                    .filter(filter)
                    .addressing(addressing)
                    .normalized(normalized);
                let (sampler, at, out) = (
                    wait(bench.device.sampler(options)).unwrap(),
                    bench.holding(&points),
                    bench.zeros(64),
                );
                submit!(way, bench.queue, |to| to.launch(
                    &kernel,
                    64,
                    (&image, &sampler, &at, &out)
                ))
                .unwrap();
                for (at, got) in points.into_iter().zip(bench.read(&out)) {
                    let expected = sample(&pixels, shape, (filter, addressing, normalized), at);
                    assert!(
                        (0..4).all(|channel| (got[channel] - expected[channel]).abs() < 1e-5),
                        "{name} {options:?} at {at:?}: {got:?}, not {expected:?}"
                    );
                }
            }
        }
    });
}

#[test]
fn images_and_samplers_move_between_devices_and_are_updated_in_recordings() {
    let (rig, without) = (
        Rig::with(|driver| driver.devices(2)),
        Rig::with(|driver| driver.without_images()),
    );
    let (bench, far) = (rig.bench(), rig.devices()[1].clone());
    // SAFETY: the grid is the length of both buffers.
    let kernel: Sample = unsafe {
        wait(bench.device.module(spirv!("images")))
            .unwrap()
            .kernel("sample_1d")
    }
    .unwrap();
    let image = wait(bench.device.image(
        ImageShape::D1(2),
        ImageFormat::new(Channels::R, ChannelType::Float),
    ))
    .unwrap();
    let [nearest, linear] = [Filter::Nearest, Filter::Linear]
        .map(|filter| wait(bench.device.sampler(SamplerOptions::new().filter(filter))).unwrap());
    let (at, out, mut recorder, queue) = (
        bench.holding(&[[1.25, 0.0, 0.0, 0.0]]),
        bench.zeros(1),
        far.record(),
        far.queue().unwrap(),
    );
    let step = recorder.launch(&kernel, 1, (&image, &nearest, &at, &out));
    let recorded = wait(recorder).unwrap();
    bench.queue.write_image(&image, [4.0_f32, 8.0]).detach();
    for (recorded, expected) in [
        (recorded.clone(), 8.0),
        (recorded.with(&step, (&image, &linear, &at, &out)), 7.0),
    ] {
        queue.replay(&recorded).detach();
        assert_eq!(bench.read(&out), [[expected, 0.0, 0.0, 1.0]]);
    }

    let plain = without.devices().remove(0);
    assert_refuses_images(&plain);
    assert_error(
        plain.queue().unwrap().read_image::<f32>(&image).wait(),
        ErrorKind::Unsupported,
        &["images"],
    );
    assert_error(
        wait(recorded.remap(&[&plain])),
        ErrorKind::Unsupported,
        &["step 0", "images"],
    );
}

#[test]
fn wrong_images_are_refused() {
    with_images(|Bench { device, queue, .. }, module| {
        let image = |shape, format| wait(device.image(shape, format));
        assert_invalid(image(ImageShape::D2([4, 0]), GREY), &["at least one pixel"]);
        assert_error(
            image(ImageShape::D3([usize::MAX; 3]), GREY),
            ErrorKind::Unsupported,
            &["along an edge"],
        );
        assert_invalid(
            wait(device.sampler(SamplerOptions::new().addressing(Addressing::Repeat))),
            &["normalised"],
        );
        let (grey, line) = (
            image(ImageShape::D2([3, 1]), GREY).unwrap(),
            image(
                ImageShape::D1(3),
                ImageFormat::new(Channels::Rg, ChannelType::Uint8),
            )
            .unwrap(),
        );
        assert_invalid(grey.region([2, 0], [2, 1]), &["out of bounds"]);
        assert_invalid(queue.read_image::<u32>(&grey).wait(), &["6 bytes", "u32"]);
        assert_invalid(queue.copy_image(&grey, &line).wait(), &["formats differ"]);
        assert_invalid(
            queue
                .copy_image(
                    grey.region([0], [2]).unwrap(),
                    grey.region([1], [2]).unwrap(),
                )
                .wait(),
            &["overlap"],
        );
        assert_invalid(
            queue.write_image(&grey, [1_u16]).wait(),
            &["lengths differ"],
        );
        assert_invalid(queue.fill_image(&grey, 1_u32).wait(), &["lengths differ"]);
        assert_invalid(queue.fill_image(&grey, ()).wait(), &["lengths differ"]);
        // SAFETY: the launch is refused.
        let copy: Kernel<(Image, Image, Out<[u32; 4]>)> =
            unsafe { module.kernel("copy_ui") }.unwrap();
        assert_invalid(
            queue
                .launch(&copy, 1, (&line, &grey, &wait(device.alloc(1)).unwrap()))
                .wait(),
            &["argument 0", "2D image"],
        );
    });
}
