//! Tells whether the runtime may have marked bytes in the pools as failed.
//!
//! Bytes that get a new handle must then be written, which lifts the mark. Most programs never get
//! there, since an unchecked kernel can't fault, and so their allocations cost no fill.

use std::collections::VecDeque;

use async_ze::Event;

pub(super) struct Marks {
    are_possible: bool,
    /// The work that has not been seen to end, and whether it is a kernel's first launch. That is when
    /// a driver refuses a kernel.
    pending: VecDeque<(Event, bool)>,
    first_launches: usize,
}

impl Marks {
    pub fn new() -> Self {
        Self {
            are_possible: std::env::var_os("ASYNC_ZE_CHECK").is_some(),
            pending: VecDeque::new(),
            first_launches: 0,
        }
    }

    /// Notes that something which can fail has touched the pools.
    pub fn expect(&mut self) {
        self.are_possible = true;
    }

    pub fn watch(&mut self, work: Event, is_first_launch: bool) {
        self.settle();
        if !self.are_possible {
            self.first_launches += usize::from(is_first_launch);
            self.pending.push_back((work, is_first_launch));
        }
    }

    pub fn are_possible(&mut self) -> bool {
        self.settle();
        self.are_possible || self.first_launches > 0
    }

    fn settle(&mut self) {
        while let Some((work, is_first)) = self.pending.pop_front_if(|(work, _)| work.is_complete())
        {
            self.first_launches -= usize::from(is_first);
            self.are_possible |= work.wait().is_err();
        }
    }
}
