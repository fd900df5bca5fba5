//! The kernels of `kernels/pipeline.cl`, typed, each with the launches that it is safe for.

use async_ze::{Device, In, InOut, Kernel, LaunchView, Out, Result};

/// The side of a group of `blur`.
pub const TILE: usize = 16;
/// The grey levels, and the work-items in a group of `histogram`.
pub const LEVELS: usize = 256;

pub struct Kernels {
    pub render: Kernel<(u32, Out<u8>)>,
    pub grey: Kernel<(In<u8>, Out<u8>)>,
    pub blur: Kernel<(i32, i32, In<u8>, Out<u8>)>,
    pub sobel: Kernel<(In<u8>, Out<u8>)>,
    pub histogram: Kernel<(u32, In<u8>, InOut<u32>)>,
    pub curve: Kernel<(In<u32>, Out<u8>)>,
    pub look_up: Kernel<(In<u8>, InOut<u8>)>,
}

impl Kernels {
    pub async fn build(device: &Device) -> Result<Self> {
        let module = device
            .module(include_bytes!("../../kernels/pipeline.spv"))
            .await?;
        // SAFETY: each check admits only grids and lengths with which its kernel stays inside every
        // buffer and writes all of its `Out`.
        unsafe {
            Ok(Self {
                render: module.kernel("render")?.only_if(|launch| {
                    plane(launch).is_some_and(|[width, height]| launch.len(1) == 4 * width * height)
                }),
                grey: module.kernel("grey")?.only_if(|launch| {
                    row_of(launch, launch.len(1)) && launch.len(0) / 4 == launch.len(1)
                }),
                blur: module.kernel("blur")?.only_if(|launch| {
                    let size = [0, 1].map(|side| launch.value::<i32>(side).max(0) as usize);
                    plane(launch) == Some(size.map(|side| side.next_multiple_of(TILE)))
                        && [launch.len(2), launch.len(3)] == [size[0] * size[1]; 2]
                }),
                sobel: module.kernel("sobel")?.only_if(|launch| {
                    plane(launch).is_some_and(|[width, height]| {
                        [launch.len(0), launch.len(1)] == [width * height; 2]
                    })
                }),
                histogram: module.kernel("histogram")?.only_if(|launch| {
                    launch.value::<u32>(0) as usize <= launch.len(1) && launch.len(2) == LEVELS
                }),
                curve: module.kernel("curve")?.only_if(|launch| {
                    row_of(launch, LEVELS) && [launch.len(0), launch.len(1)] == [LEVELS; 2]
                }),
                look_up: module
                    .kernel("look_up")?
                    .only_if(|launch| row_of(launch, launch.len(1)) && launch.len(0) == LEVELS),
            })
        }
    }
}

/// The width and height of a flat grid that starts at zero and whose ids fit an `int`.
fn plane(launch: &LaunchView<'_>) -> Option<[usize; 2]> {
    let (grid, fits) = (launch.grid(), |side| side < 1 << 30);
    let [width, height, depth] = grid.size();
    (grid.start() == [0; 3] && depth == 1 && fits(width) && fits(height)).then_some([width, height])
}

fn row_of(launch: &LaunchView<'_>, len: usize) -> bool {
    plane(launch) == Some([len, 1])
}
