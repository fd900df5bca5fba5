//! What the host must show of a launch, so that the kernel can run without some of its checks.

use std::cell::Cell;

use super::range::Range;
use super::term::{COUNT, Grid, Input, Term, TermId, read_argument};
use crate::check::{Argument, Extent, Shape};

/// The memory that an access must stay inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bounds {
    /// A variable of this many bytes.
    Fixed(u64),
    Buffer(usize),
    Local(usize),
}

/// What must hold of a term's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Demand {
    /// It is the offset of an access.
    Inside {
        bounds: Bounds,
        bytes: u64,
        align: u64,
        writes: bool,
    },
    /// It is a number of iterations.
    Finite,
}

impl Demand {
    pub fn is_met(self, range: Range, extent: impl Fn(usize) -> Option<Extent>) -> bool {
        let range = range.viewed(COUNT);
        let Self::Inside {
            bounds,
            bytes,
            align,
            writes,
        } = self
        else {
            return range.high <= i64::MAX.into();
        };
        let size = match bounds {
            Bounds::Fixed(size) => Some(size),
            Bounds::Buffer(index) | Bounds::Local(index) => extent(index)
                .filter(|extent| extent.is_writable || !writes)
                .filter(|extent| {
                    u64::from(extent.alignment) >= align || bounds == Bounds::Local(index)
                })
                .map(|extent| extent.bytes),
        };
        let fits = |size: u64| {
            range.high + i128::from(bytes) <= size.into() && range.zeros() >= align.ilog2()
        };
        range.is_empty() || size.is_some_and(fits)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Obligation {
    pub demand: Demand,
    pub term: TermId,
    /// A term that is empty if the launch's scalars keep the kernel away from this place.
    pub reach: TermId,
}

#[derive(Clone, Debug, Default)]
pub(in crate::check) struct Plan {
    pub(super) terms: Vec<Term>,
    pub(super) obligations: Vec<Obligation>,
    /// The parameters whose values the terms read, in order.
    pub inputs: Vec<usize>,
}

thread_local! {
    /// Room for the range of each term, which is kept from one launch to the next.
    static RANGES: Cell<Vec<Range>> = const { Cell::new(Vec::new()) };
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.obligations.is_empty()
    }

    /// Whether a launch meets every obligation.
    pub fn holds<'a>(&self, shape: &Shape, argument: &dyn Fn(usize) -> Argument<'a>) -> bool {
        let (grid, mut ranges) = (
            Grid::from(shape),
            RANGES.try_with(Cell::take).unwrap_or_default(),
        );
        ranges.clear();
        for term in &self.terms {
            let range = term.evaluate(
                |id| ranges[id as usize],
                |input, bits| match input {
                    Input::Argument(index, offset) => read_argument(argument(index), offset, bits),
                    Input::Size(index) => match argument(index) {
                        Argument::Memory(extent) => Range::one(extent.bytes.into()),
                        _ => Range::new(0, i64::MAX.into(), 0),
                    },
                    Input::BuiltIn(built_in, axis) => grid.built_in(built_in, axis),
                },
            );
            ranges.push(range);
        }
        let extent = |index| match argument(index) {
            Argument::Memory(extent) => Some(extent),
            _ => None,
        };
        let holds = self.obligations.iter().all(|each| {
            ranges[each.reach as usize].is_empty()
                || each.demand.is_met(ranges[each.term as usize], extent)
        });
        _ = RANGES.try_with(|kept| kept.set(ranges));
        holds
    }
}
