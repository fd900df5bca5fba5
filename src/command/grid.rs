//! The work-items of a launch, and how they fall into groups.

use crate::encode::{GridKey, Shape};
use crate::error::{Error, Result};
use crate::info::{ComputeInfo, KernelInfo};

/// The work-items of a launch, in one to three dimensions.
///
/// It is made from a `usize`, `[usize; 2]` or `[usize; 3]`, and counts work-items, not groups.
/// Without a [`group`](Self::group) the driver picks one that divides it, so exactly that many run.
///
/// ```
/// # use async_ze::Grid;
/// let grid = Grid::new([1920, 1080]).group([16, 8]).offset([0, 8]);
/// assert_eq!(grid.size(), [1920, 1080, 1]);
/// assert_eq!(grid.end(), [1920, 1088, 1]);
/// ```
#[doc(alias("dim3", "nd_range", "range", "LaunchConfig"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Grid {
    size: [usize; 3],
    origin: [usize; 3],
    group: Option<[usize; 3]>,
    dimensions: u8,
}

/// One number for each of a [`Grid`]'s dimensions: a `usize`, `[usize; 2]` or `[usize; 3]`.
///
/// ```
/// # use async_ze::*;
/// let (line, square) = (Grid::new(1024).group(64), Grid::new([32, 32]).group([8, 8]));
/// assert_eq!((line.group_size(), square.group_size()), (Some([64, 1, 1]), Some([8, 8, 1])));
/// ```
pub trait Extent: Into<Grid> + sealed::Extent {}

impl Extent for usize {}
impl Extent for [usize; 2] {}
impl Extent for [usize; 3] {}

mod sealed {
    pub trait Extent {}
    impl Extent for usize {}
    impl<const N: usize> Extent for [usize; N] {}
}

impl From<usize> for Grid {
    fn from(x: usize) -> Self {
        Self {
            dimensions: 1,
            ..[x, 1, 1].into()
        }
    }
}

impl From<[usize; 2]> for Grid {
    fn from([x, y]: [usize; 2]) -> Self {
        Self {
            dimensions: 2,
            ..[x, y, 1].into()
        }
    }
}

impl From<[usize; 3]> for Grid {
    fn from(size: [usize; 3]) -> Self {
        Self {
            size,
            origin: [0; 3],
            group: None,
            dimensions: 3,
        }
    }
}

/// A grid as a kept launch stores it. A usual grid takes a quarter of the room of a [`Grid`].
pub(super) enum PackedGrid {
    Usual {
        size: [u32; 3],
        /// All zeros if no group is set.
        group: [u16; 3],
        dimensions: u8,
    },
    Other(Box<Grid>),
}

impl From<Grid> for PackedGrid {
    fn from(grid: Grid) -> Self {
        let usual = Self::Usual {
            size: grid.size.map(|size| size as u32),
            group: grid.group.unwrap_or_default().map(|size| size as u16),
            dimensions: grid.dimensions,
        };
        if usual.unpack() == grid {
            usual
        } else {
            Self::Other(Box::new(grid))
        }
    }
}

impl PackedGrid {
    pub fn unpack(&self) -> Grid {
        match *self {
            Self::Usual {
                size,
                group,
                dimensions,
            } => Grid {
                size: size.map(|size| size as usize),
                origin: [0; 3],
                group: (group != [0; 3]).then(|| group.map(usize::from)),
                dimensions,
            },
            Self::Other(ref grid) => **grid,
        }
    }
}

impl Grid {
    /// A grid of this many work-items.
    pub fn new(size: impl Into<Self>) -> Self {
        size.into()
    }

    /// A grid of `size` work-items in one dimension, for a count that a kernel also takes as a `uint`.
    pub fn from_u32(size: u32) -> Self {
        Self::new(size as usize)
    }

    /// Adds work-items until the [`group`](Self::group) divides the grid in each dimension. The kernel
    /// must let those do nothing. A grid without a group stays as it is.
    ///
    /// ```
    /// # use async_ze::Grid;
    /// assert_eq!(Grid::from_u32(1000).group(64).round_up().size(), [1024, 1, 1]);
    /// ```
    pub fn round_up(self) -> Self {
        let group = self.group.unwrap_or([1; 3]);
        // A launch refuses a group of zero, and a size that its group does not divide.
        let rounded = |axis: usize| self.size[axis].checked_next_multiple_of(group[axis]);
        Self {
            size: std::array::from_fn(|axis| rounded(axis).unwrap_or(self.size[axis])),
            ..self
        }
    }

    /// Sets the work-items of one group, which must divide the grid in each dimension.
    pub fn group(self, size: impl Extent) -> Self {
        Self {
            group: Some(size.into().size),
            ..self
        }
    }

    /// Sets the global id of the first work-item. Any but zero needs
    /// [`Feature::GlobalOffset`](crate::Feature::GlobalOffset).
    pub fn offset(self, offset: impl Extent) -> Self {
        let Self {
            size: mut origin,
            dimensions,
            ..
        } = offset.into();
        origin[dimensions.into()..].fill(0);
        Self { origin, ..self }
    }

    /// The work-items in each dimension; 1 in those that were not given.
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// The lowest global id in each dimension.
    pub fn start(&self) -> [usize; 3] {
        self.origin
    }

    /// One past the highest global id in each dimension.
    #[inline]
    pub fn end(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.origin[axis].saturating_add(self.size[axis]))
    }

    /// The work-items of one group, if that was set.
    pub fn group_size(&self) -> Option<[usize; 3]> {
        self.group
    }

    pub(super) fn dimensions(&self) -> usize {
        self.dimensions.into()
    }

    pub(crate) fn items(&self) -> u64 {
        self.size
            .iter()
            .fold(1, |items, size| items.saturating_mul(*size as u64))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.size[0] == 0 || self.size[1] == 0 || self.size[2] == 0
    }

    /// A key that is equal for grids of the same size, group and offset. `usize::MAX` stands for no
    /// group, since no valid one is that large.
    pub(super) fn key(&self) -> GridKey {
        [
            self.size,
            self.origin,
            self.group.unwrap_or([usize::MAX; 3]),
        ]
    }

    /// The group that the launch or the kernel asks for.
    fn fixed_group(&self, kernel: &KernelInfo) -> Option<[usize; 3]> {
        self.group.or(kernel
            .required_group
            .map(|group| group.map(|size| size as usize)))
    }

    /// Checks that a kernel can be launched on this grid, which is not empty (C35: a launch is a
    /// 32-bit count of whole groups that fit the kernel).
    #[inline(always)]
    pub(super) fn check(&self, kernel: &KernelInfo, device: &ComputeInfo) -> Result<()> {
        match self.fixed_group(kernel) {
            Some(group) => self.shape_with(group, kernel, device).map(drop),
            None => self.narrow_offset().map(drop),
        }
    }

    /// The grid as the driver takes it. If no group is fixed, `suggest` picks one for a size.
    pub(super) fn shape(
        &self,
        kernel: &KernelInfo,
        device: &ComputeInfo,
        suggest: impl FnOnce([u32; 3]) -> Result<[u32; 3]>,
    ) -> Result<Shape> {
        let group = match self.fixed_group(kernel) {
            Some(group) => group,
            None => self.suggested_group(suggest)?,
        };
        self.shape_with(group, kernel, device)
    }

    pub(crate) fn suggested_group(
        &self,
        suggest: impl FnOnce([u32; 3]) -> Result<[u32; 3]>,
    ) -> Result<[usize; 3]> {
        // The driver takes 32 bits, so it is asked about a divisor of a larger size.
        let stand_in = |size: usize| {
            (1..=1024)
                .rev()
                .find(|divisor| size.is_multiple_of(*divisor as usize))
        };
        let size = self.size.map(|size| {
            u32::try_from(size)
                .ok()
                .or_else(|| stand_in(size))
                .unwrap_or(1)
                .max(1)
        });
        Ok(suggest(size)?.map(|size| size as usize))
    }

    fn narrow_offset(&self) -> Result<[u32; 3]> {
        narrow(self.origin, [u32::MAX; 3])
            .ok_or_else(|| self.refusal("has an offset beyond 32 bits"))
    }

    fn shape_with(
        &self,
        group: [usize; 3],
        kernel: &KernelInfo,
        device: &ComputeInfo,
    ) -> Result<Shape> {
        if let Some(required) = kernel
            .required_group
            .filter(|required| required.map(|size| size as usize) != group)
        {
            return Err(self.refusal(format_args!(
                "has the group {group:?}, and the kernel requires {required:?}"
            )));
        }
        let fits = |group: &[u32; 3]| {
            group.iter().map(|size| u128::from(*size)).product::<u128>()
                <= kernel.max_group_items.into()
        };
        let Some(narrowed) = narrow(group, device.max_group_size).filter(fits) else {
            let (items, sizes) = (kernel.max_group_items, device.max_group_size);
            return Err(self.refusal(format_args!(
                "has the group {group:?}, which is too large: the most is {items} work-items and {sizes:?}"
            )));
        };
        let mut counts = self.size;
        for (count, size) in counts.iter_mut().zip(group).filter(|(_, size)| *size != 1) {
            if !count.is_multiple_of(size) {
                return Err(self.refusal(format_args!(
                    "has the group {group:?}, which does not divide it"
                )));
            }
            *count /= size;
        }
        let Some(groups) = narrow(counts, device.max_group_count) else {
            let most = device.max_group_count;
            return Err(self.refusal(format_args!(
                "has {counts:?} groups, and the device takes {most:?}"
            )));
        };
        Ok(Shape {
            group: narrowed,
            groups,
            offset: self.narrow_offset()?,
            is_indirect: false,
        })
    }

    #[cold]
    fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        Error::invalid(format_args!("the grid {:?} {problem}", self.size))
    }
}

fn narrow(values: [usize; 3], most: [u32; 3]) -> Option<[u32; 3]> {
    (0..3)
        .all(|axis| values[axis] <= most[axis] as usize)
        .then(|| values.map(|value| value as u32))
}
