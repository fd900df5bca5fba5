//! A sorted queue that grows and shrinks by blocks, so that no step costs more for its length.

use std::collections::VecDeque;

/// The least size of a full block. Freeing this much also makes glibc merge the small allocations that
/// were freed meanwhile, such as those of the block's commands. It would otherwise merge all of them at
/// some later `malloc`, and stall that thread for a millisecond for every few thousand commands.
const BLOCK_BYTES: usize = 64 << 10;

pub(super) struct BlockDeque<T> {
    /// A block is empty only if it is the only one.
    blocks: VecDeque<VecDeque<T>>,
    len: usize,
}

impl<T> Default for BlockDeque<T> {
    fn default() -> Self {
        Self {
            blocks: VecDeque::new(),
            len: 0,
        }
    }
}

impl<T> BlockDeque<T> {
    const BLOCK: usize = BLOCK_BYTES.div_ceil(size_of::<T>());

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn front(&self) -> Option<&T> {
        self.blocks.front()?.front()
    }

    /// The search begins at the back, where nearly every item belongs.
    pub fn insert_sorted(&mut self, item: T, key: impl Fn(&T) -> u64) {
        let is_earlier = |other: &T| key(other) <= key(&item);
        match self.blocks.back() {
            None => self.blocks.push_back(VecDeque::new()),
            Some(last) if last.len() >= Self::BLOCK && last.back().is_some_and(is_earlier) => {
                self.blocks.push_back(VecDeque::with_capacity(Self::BLOCK));
            }
            Some(_) => {}
        }
        // An empty block is the last one, and is there for this item.
        let begins_earlier = |block: &VecDeque<T>| block.front().is_none_or(is_earlier);
        let block = self.blocks.iter().rposition(begins_earlier).unwrap_or(0);
        let block = &mut self.blocks[block];
        let last_earlier = block.iter().rposition(is_earlier);
        block.insert(last_earlier.map_or(0, |index| index + 1), item);
        self.len += 1;
    }

    pub fn pop_front(&mut self) -> Option<T> {
        let item = self.blocks.front_mut()?.pop_front()?;
        self.len -= 1;
        if self.len > 0 {
            self.blocks.pop_front_if(|block| block.is_empty());
        }
        Some(item)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Eight of these fill a block.
    type Item = [u64; BLOCK_BYTES / 64];

    #[test]
    fn items_leave_in_order_and_blocks_stay_short() {
        let (mut deque, mut model) = (BlockDeque::<Item>::default(), BTreeSet::new());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..4000 {
            // The queue grows to hundreds and drains again, twice. Some items are a little late.
            let percent_in = if step / 1000 % 2 == 0 { 80 } else { 10 };
            let key = (step + random.u64(..12)) * 4000 + step;
            if random.u8(..100) < percent_in {
                model.insert(key);
                deque.insert_sorted([key; _], |item| item[0]);
            } else {
                assert_eq!(deque.pop_front().map(|item| item[0]), model.pop_first());
            }
            assert_eq!(
                (deque.len(), deque.front().map(|item| &item[0])),
                (model.len(), model.first())
            );
            assert!(deque.blocks.iter().all(|block| block.capacity() <= 32));
            assert!(deque.blocks.len() <= model.len() / 8 + 2);
        }
    }
}
