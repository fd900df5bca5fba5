//! Images and samplers, against the formulas of the OpenCL specification's chapter on addressing
//! and filtering.

use bytemuck::{cast_slice_mut, cast_vec, pod_collect_to_vec};
use half::f16;
use level_zero_sys::*;

use crate::device::{Argument, Module, input, output};
use crate::integers::Integer;

on_both_engines!(
    builds!("images.spv", "../clang22/images.spv"),
    [
        every_sampler_follows_the_formulas,
        every_format_is_converted_both_ways,
        queries_describe_the_image
    ]
);

/// A format's `layout` has `channels`; the others read as 0, 0 and 1.
pub fn describe(
    kind: ze_image_type_t,
    [width, height, depth]: [usize; 3],
    channels: usize,
    bits: u32,
    number: ze_image_format_type_t,
) -> ze_image_desc_t {
    let layouts = [
        [
            ZE_IMAGE_FORMAT_LAYOUT_8,
            ZE_IMAGE_FORMAT_LAYOUT_8_8,
            ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
        ],
        [
            ZE_IMAGE_FORMAT_LAYOUT_16,
            ZE_IMAGE_FORMAT_LAYOUT_16_16,
            ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
        ],
        [
            ZE_IMAGE_FORMAT_LAYOUT_32,
            ZE_IMAGE_FORMAT_LAYOUT_32_32,
            ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
        ],
    ];
    let (height, depth, arraylevels) = match kind {
        ZE_IMAGE_TYPE_1DARRAY => (1, 1, height as u32),
        ZE_IMAGE_TYPE_2DARRAY => (height as u32, 1, depth as u32),
        _ => (height as u32, depth as u32, 0),
    };
    let format = ze_image_format_t {
        layout: layouts[bits as usize / 16][channels / 2],
        r#type: number,
        x: ZE_IMAGE_FORMAT_SWIZZLE_R,
        y: ZE_IMAGE_FORMAT_SWIZZLE_G,
        z: ZE_IMAGE_FORMAT_SWIZZLE_B,
        w: ZE_IMAGE_FORMAT_SWIZZLE_A,
    };
    let (flags, width) = (ZE_IMAGE_FLAG_KERNEL_WRITE, width as u64);
    ze_image_desc_t {
        flags,
        r#type: kind,
        format,
        width,
        height,
        depth,
        arraylevels,
        ..Default::default()
    }
}

/// The texels along one axis that a coordinate takes, with their weights.
fn taps(s: f32, extent: usize, sampler: ze_sampler_desc_t) -> Vec<(i32, f32)> {
    let (w, mode) = (extent as i32, sampler.addressMode);
    let u = match mode {
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => (s - s.floor()) * w as f32,
        ZE_SAMPLER_ADDRESS_MODE_MIRROR => (s - 2.0 * (0.5 * s).round_ties_even()).abs() * w as f32,
        _ if sampler.isNormalized != 0 => s * w as f32,
        _ => s,
    };
    let address = |i: i32| match mode {
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => i.rem_euclid(w),
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER => i,
        _ => i.clamp(0, w - 1),
    };
    if sampler.filterMode == ZE_SAMPLER_FILTER_MODE_NEAREST {
        return vec![(address(u.floor() as i32), 1.0)];
    }
    let (i, a) = ((u - 0.5).floor() as i32, (u - 0.5) - (u - 0.5).floor());
    vec![(address(i), 1.0 - a), (address(i + 1), a)]
}

fn samplers() -> impl Iterator<Item = ze_sampler_desc_t> {
    let modes = [
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP, 0),
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP, 1),
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER, 0),
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER, 1),
        (ZE_SAMPLER_ADDRESS_MODE_REPEAT, 1),
        (ZE_SAMPLER_ADDRESS_MODE_MIRROR, 1),
    ];
    modes.into_iter().flat_map(|(mode, normalized)| {
        [
            ZE_SAMPLER_FILTER_MODE_NEAREST,
            ZE_SAMPLER_FILTER_MODE_LINEAR,
        ]
        .map(|filter| ze_sampler_desc_t {
            addressMode: mode,
            filterMode: filter,
            isNormalized: normalized,
            ..Default::default()
        })
    })
}

fn every_sampler_follows_the_formulas(module: &Module<'_>) {
    let shapes = [
        ("1d", ZE_IMAGE_TYPE_1D, [5, 1, 1], 1),
        ("1d_array", ZE_IMAGE_TYPE_1DARRAY, [5, 3, 1], 1),
        ("2d", ZE_IMAGE_TYPE_2D, [5, 3, 1], 2),
        ("2d_array", ZE_IMAGE_TYPE_2DARRAY, [5, 3, 4], 2),
        ("3d", ZE_IMAGE_TYPE_3D, [5, 3, 4], 3),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    // The CPU has a way of its own for floats and for bytes, and the shared one for shorts.
    for ((name, kind, extent, dimensions), sampler, bits) in shapes
        .into_iter()
        .flat_map(|shape| samplers().flat_map(move |s| [8, 16, 32].map(|bits| (shape, s, bits))))
    {
        let bytes: Vec<[u8; 4]> = (0..extent.iter().product())
            .map(|_| [(); 4].map(|()| random.u8(..)))
            .collect();
        let texels: Vec<_> = (bytes.iter())
            .map(|texel| texel.map(|byte| f32::from(byte) / 255.0))
            .collect();
        let (number, mut stored) = match bits {
            32 => (ZE_IMAGE_FORMAT_TYPE_FLOAT, pod_collect_to_vec(&texels)),
            // A byte that is repeated stands for the same fraction.
            _ => {
                let repeated = |&byte| std::iter::repeat_n(byte, bits as usize / 8);
                let channels = bytes.as_flattened().iter().flat_map(repeated);
                (ZE_IMAGE_FORMAT_TYPE_UNORM, channels.collect())
            }
        };
        let unit = if sampler.isNormalized != 0 {
            32.0
        } else {
            12.0
        };
        let points: Vec<[f32; 4]> = (0..200)
            .map(|_| [(); 4].map(|()| random.i32(-40..90) as f32 / unit))
            .collect();
        let (description, mut out) = (
            describe(kind, extent, 4, bits, number),
            vec![[0f32; 4]; 200],
        );
        let image = Argument::Image(description, &mut stored);
        module.run(
            &format!("sample_{name}"),
            200,
            [
                image,
                Argument::Sampler(sampler),
                input(&points),
                output(&mut out),
            ],
        );
        for (point, got) in points.iter().zip(out) {
            let [xs, ys, zs] = [0, 1, 2].map(|axis| match axis < dimensions {
                true => taps(point[axis], extent[axis], sampler),
                false => vec![(
                    (point[axis].round_ties_even() as i32).clamp(0, extent[axis] as i32 - 1),
                    1.0,
                )],
            });
            let mut expected = [0.0; 4];
            for corner in 0..xs.len() * ys.len() * zs.len() {
                let (x, y, z) = (
                    xs[corner % xs.len()],
                    ys[corner / xs.len() % ys.len()],
                    zs[corner / xs.len() / ys.len()],
                );
                let at = [x.0, y.0, z.0].map(|i| i as usize);
                if (0..3).all(|axis| at[axis] < extent[axis]) {
                    let texel = texels[at[0] + extent[0] * (at[1] + extent[1] * at[2])];
                    (0..4).for_each(|i| expected[i] += x.1 * y.1 * z.1 * texel[i]);
                }
            }
            let close = (0..4).all(|i| (got[i] - expected[i]).abs() < 1e-6);
            assert!(
                close,
                "{name} of {bits} bits, {sampler:?} at {point:?}: {got:?}, not {expected:?}"
            );
        }
    }
}

/// How a channel is stored, and how a kernel sees it: as a `float`, an `int` or a `uint`.
#[derive(Clone, Copy, Debug)]
struct Channel(ze_image_format_type_t, Integer);

impl Channel {
    fn scale(self) -> f32 {
        self.1.saturate(i128::MAX) as f32
    }

    fn read(self, stored: i128) -> u32 {
        match self.0 {
            ZE_IMAGE_FORMAT_TYPE_FLOAT if self.1.bits == 16 => {
                f16::from_bits(stored as u16).to_f32().to_bits()
            }
            ZE_IMAGE_FORMAT_TYPE_UNORM | ZE_IMAGE_FORMAT_TYPE_SNORM => {
                (stored as f32 / self.scale()).max(-1.0).to_bits()
            }
            _ => stored as u32,
        }
    }

    fn write(self, seen: u32) -> i128 {
        self.1.saturate(match self.0 {
            ZE_IMAGE_FORMAT_TYPE_FLOAT if self.1.bits == 16 => {
                f16::from_f32(f32::from_bits(seen)).to_bits().into()
            }
            ZE_IMAGE_FORMAT_TYPE_UNORM | ZE_IMAGE_FORMAT_TYPE_SNORM => {
                (f32::from_bits(seen) * self.scale()).round_ties_even() as i128
            }
            ZE_IMAGE_FORMAT_TYPE_SINT => (seen as i32).into(),
            _ => seen.into(),
        })
    }
}

fn every_format_is_converted_both_ways(module: &Module<'_>) {
    const WIDTH: usize = 40;
    let mut channels = Vec::new();
    for integer in Integer::all().filter(|integer| integer.bits < 64) {
        let numbers: &[_] = match (integer.name.starts_with('u'), integer.bits) {
            (true, 8) => &[ZE_IMAGE_FORMAT_TYPE_UINT, ZE_IMAGE_FORMAT_TYPE_UNORM],
            (true, 16) => &[
                ZE_IMAGE_FORMAT_TYPE_UINT,
                ZE_IMAGE_FORMAT_TYPE_UNORM,
                ZE_IMAGE_FORMAT_TYPE_FLOAT,
            ],
            (true, _) => &[ZE_IMAGE_FORMAT_TYPE_UINT, ZE_IMAGE_FORMAT_TYPE_FLOAT],
            (false, 32) => &[ZE_IMAGE_FORMAT_TYPE_SINT],
            (false, _) => &[ZE_IMAGE_FORMAT_TYPE_SINT, ZE_IMAGE_FORMAT_TYPE_SNORM],
        };
        channels.extend(numbers.iter().map(|&number| Channel(number, integer)));
    }
    for (channel @ Channel(number, integer), count) in channels
        .into_iter()
        .flat_map(|channel| [1, 2, 4].map(|count| (channel, count)))
    {
        let (kernel, one) = match number {
            ZE_IMAGE_FORMAT_TYPE_UINT => ("transfer_uint", 1),
            ZE_IMAGE_FORMAT_TYPE_SINT => ("transfer_int", 1),
            _ => ("transfer_float", 1f32.to_bits()),
        };
        let mut stored = integer.samples(WIDTH * count);
        if number == ZE_IMAGE_FORMAT_TYPE_FLOAT {
            // No NaNs.
            stored
                .iter_mut()
                .for_each(|bits| *bits &= !(1 << (integer.bits - 2)));
        }
        let ramp = (0..4 * (WIDTH as i32 + 1)).map(|i| (i - 80).pow(3));
        let written: Vec<u32> = if one == 1 {
            cast_vec(ramp.collect())
        } else {
            ramp.map(|i| (i as f32 / 3e5).to_bits()).collect()
        };
        let (mut from, mut values) = (integer.encode(&stored), written.clone());
        let (mut to, description) = (
            vec![0; from.len()],
            describe(ZE_IMAGE_TYPE_2D, [WIDTH, 1, 1], count, integer.bits, number),
        );
        let images = [
            Argument::Image(description, &mut from),
            Argument::Image(description, &mut to),
        ];
        module.run(
            kernel,
            WIDTH + 1,
            images.into_iter().chain([output(&mut values)]),
        );

        let seen = (0..4 * (WIDTH + 1)).map(|i| match (i / 4, i % 4) {
            (x, lane) if lane < count => stored
                .get(x * count + lane)
                .map_or(0, |&bits| channel.read(bits)),
            (_, 3) => one,
            _ => 0,
        });
        assert_eq!(
            values,
            seen.collect::<Vec<_>>(),
            "reading {count} of {channel:?}"
        );
        let kept = (0..WIDTH * count).map(|i| channel.write(written[i / count * 4 + i % count]));
        assert_eq!(
            integer.decode(&to),
            kept.collect::<Vec<_>>(),
            "writing {count} of {channel:?}"
        );
    }
}

fn queries_describe_the_image(module: &Module<'_>) {
    let mut volume: Vec<f32> = (0..120).map(|i| i as f32).collect();
    let (mut layers, mut out) = ([0u8; 28], [0; 7]);
    let arguments = [
        Argument::Image(
            describe(
                ZE_IMAGE_TYPE_3D,
                [5, 3, 4],
                2,
                32,
                ZE_IMAGE_FORMAT_TYPE_FLOAT,
            ),
            cast_slice_mut(&mut volume),
        ),
        Argument::Image(
            describe(
                ZE_IMAGE_TYPE_2DARRAY,
                [2, 2, 7],
                1,
                8,
                ZE_IMAGE_FORMAT_TYPE_UINT,
            ),
            &mut layers,
        ),
        output(&mut out),
    ];
    module.run("describe", 1, arguments);
    assert_eq!(out, [5, 3, 4, 7, 1, 1, 2 * (1 + 5 * (2 + 3 * 3)) + 1]);
}
