//! Making a recorded command again with other buffers, for a recording's scratch and parameters.

use std::sync::Arc;

use super::{
    Argument, Copy, CopyImage, CopyRect, Fill, FillImage, Hint, KeptLaunch, Native, Passed,
    Pitched, TransferImage,
};
use crate::memory::Region;
use crate::queue::{Barrier, Command};

/// Gives the bytes that take the place of a region. They are as many, and at least as well aligned.
pub(crate) type RegionMap<'a> = &'a dyn Fn(&Region) -> Region;

/// A command that can be recorded.
pub(crate) trait Rebind: Command {
    /// The same command with each of a user's buffers replaced by `map`.
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command>;
}

impl Rebind for KeptLaunch {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        let mapped = |argument: Argument<'_>| match argument.0 {
            Passed::Buffer(region) => Some(map(region)),
            _ => None,
        };
        let regions: Vec<_> = self.arguments().map(mapped).collect();
        let arguments = (self.arguments().zip(&regions)).map(|(argument, region)| {
            (region.as_ref()).map_or(argument, |region| Argument(Passed::Buffer(region)))
        });
        Arc::new(Self::new(&self.kernel, self.grid(), arguments))
    }
}

impl Rebind for Copy {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        let (from, to) = (map(&self.from), map(&self.to));
        Arc::new(Self { from, to })
    }
}

impl Rebind for CopyRect {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        let [from, to] = [&self.from, &self.to].map(|side| Pitched {
            span: map(&side.span),
            ..*side
        });
        Arc::new(Self { from, to })
    }
}

impl Rebind for Fill {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        let mut fill = self.clone();
        fill.to = map(&self.to);
        Arc::new(fill)
    }
}

impl Rebind for Hint {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        let region = map(&self.region);
        Arc::new(Self { region, ..*self })
    }
}

impl Rebind for TransferImage {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        Arc::new(Self {
            pixels: self.pixels.clone(),
            linear: map(&self.linear),
            direction: self.direction,
        })
    }
}

impl Rebind for Native {
    fn rebind(&self, map: RegionMap<'_>) -> Arc<dyn Command> {
        let regions = self.regions.iter();
        Arc::new(Self {
            regions: (regions.map(|(region, access)| (map(region), *access))).collect(),
            append: self.append.clone(),
        })
    }
}

impl Rebind for CopyImage {
    fn rebind(&self, _: RegionMap<'_>) -> Arc<dyn Command> {
        Arc::new(self.clone())
    }
}

impl Rebind for FillImage {
    fn rebind(&self, _: RegionMap<'_>) -> Arc<dyn Command> {
        Arc::new(self.clone())
    }
}

impl Rebind for Barrier {
    fn rebind(&self, _: RegionMap<'_>) -> Arc<dyn Command> {
        Arc::new(Self)
    }
}
