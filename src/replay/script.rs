//! The commands of one version of a recording, as a tree that versions share where they agree.
//!
//! Making a version, and comparing a closed list with one, costs as much as they differ and not as
//! much as they are long. A version holds no command that it has replaced.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::scratch::ScratchMemory;
use super::template::Entry;
use crate::command::KeptLaunch;
use crate::error::Error;
use crate::queue::Command;
use crate::rt::unique_id;

/// The most subtrees that a tree has. The leaves are the steps, in order.
const PARTS: usize = 8;

/// A tree's first step, and how many steps it has room for.
type Extent = (usize, usize);
/// The version of each of a tree's subtrees.
type PartVersions = [u64; PARTS];
const AS_RECORDED: PartVersions = [0; PARTS];

#[derive(Clone)]
pub(super) struct Script {
    len: usize,
    /// How many steps `root` has room for, which is a power of `PARTS`.
    width: usize,
    root: Tree,
    /// The memory that the steps' scratch is in, if they have any.
    pub scratch: Option<Arc<ScratchMemory>>,
    /// A hash of the [`fixed_buffers`] of all steps. A list can't be changed to a version with another.
    pub fixed: u64,
}

/// A step's new entry, with the error if that was refused.
pub(super) type Change = (usize, Entry, Option<Error>);

/// The allocation and the first byte of each buffer parameter that a step uses, unless the step is a
/// launch. Level Zero can change only launches in a closed list.
pub(super) fn fixed_buffers(entry: &Entry) -> Vec<(u64, usize)> {
    let template = (entry.template.iter()).filter(|_| KeptLaunch::of(&*entry.command).is_none());
    let is_used = |id| (entry.given().uses().iter()).any(|used| used.allocation.id == id);
    let buffers = (template.flat_map(|template| &template.buffers)).filter(|(id, _)| is_used(*id));
    (buffers.map(|(_, value)| (value.allocation.id, value.range.start))).collect()
}

fn hash_fixed(step: usize, entry: &Entry) -> u64 {
    // The rotation keeps the sums of two steps' hashes apart when the steps swap their buffers.
    let hash = |buffers| {
        FxBuildHasher
            .hash_one((step, buffers))
            .rotate_left(step as u32)
    };
    (Some(fixed_buffers(entry)).filter(|buffers| !buffers.is_empty())).map_or(0, hash)
}

#[derive(Clone)]
struct Tree {
    /// The id of the update that made this tree, or 0 if its steps are as they were recorded.
    version: u64,
    /// The error of the first of its steps whose last update was refused.
    refusal: Option<Error>,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Step(Entry),
    Parts(Arc<[Tree]>),
}

impl Tree {
    fn recorded(content: Content) -> Self {
        Self {
            version: 0,
            refusal: None,
            content,
        }
    }

    /// A copy of this tree with `changes`, which are in order and are of its steps.
    fn with(&self, (first, width): Extent, mut changes: &[Change], version: u64) -> Self {
        let (refusal, content) = match (&self.content, changes) {
            (_, []) => return self.clone(),
            (Content::Step(_), [(_, entry, refusal), ..]) => {
                (refusal.clone(), Content::Step(entry.clone()))
            }
            (Content::Parts(parts), _) => {
                let width = width / PARTS;
                let change = |(index, part): (usize, &Self)| {
                    let (first, own) = (first + index * width, changes);
                    let count = own.partition_point(|(step, ..)| *step < first + width);
                    changes = &own[count..];
                    part.with((first, width), &own[..count], version)
                };
                let parts: Arc<[_]> = parts.iter().enumerate().map(change).collect();
                let refusal = parts.iter().find_map(|part| part.refusal.clone());
                (refusal, Content::Parts(parts))
            }
        };
        Self {
            version,
            refusal,
            content,
        }
    }

    /// Calls `differs` with each of `steps` at which another version differs, in order, until it
    /// breaks. `other` is given each tree on the way with the versions of its parts, and returns those
    /// of the other version.
    fn compare(
        &self,
        (first, width): Extent,
        steps: &Range<usize>,
        other: &mut impl FnMut(Extent, PartVersions) -> PartVersions,
        differs: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Content::Parts(parts) = &self.content else {
            return differs(first);
        };
        let own = std::array::from_fn(|index| parts.get(index).map_or(0, |part| part.version));
        let (others, width) = (other((first, width), own), width / PARTS);
        for (index, part) in parts.iter().enumerate() {
            let first = first + index * width;
            if part.version != others[index] && first < steps.end && steps.start < first + width {
                part.compare((first, width), steps, other, differs)?;
            }
        }
        ControlFlow::Continue(())
    }
}

impl Script {
    pub fn new(entries: Vec<Entry>, scratch: Option<Arc<ScratchMemory>>) -> Self {
        let (len, mut width) = (entries.len(), PARTS);
        let hashes = (entries.iter().enumerate()).map(|(step, entry)| hash_fixed(step, entry));
        let fixed = hashes.fold(0, u64::wrapping_add);
        let mut trees: Vec<_> = (entries.into_iter())
            .map(|entry| Tree::recorded(Content::Step(entry)))
            .collect();
        while trees.len() > PARTS {
            trees = (trees.chunks(PARTS))
                .map(|parts| Tree::recorded(Content::Parts(parts.into())))
                .collect();
            width *= PARTS;
        }
        let root = Tree::recorded(Content::Parts(trees.into()));
        Self {
            len,
            width,
            root,
            scratch,
            fixed,
        }
    }

    /// The step's command, whose scratch is placeholders.
    pub fn get(&self, step: usize) -> &Arc<dyn Command> {
        &self.entry(step).command
    }

    /// The step's command as a device runs it.
    pub fn lowered(&self, step: usize) -> Cow<'_, Arc<dyn Command>> {
        let entry = self.entry(step);
        let lowered = self.scratch.as_ref().and_then(|memory| memory.lower(entry));
        lowered.map_or(Cow::Borrowed(&entry.command), Cow::Owned)
    }

    /// The id of the memory that the scratch is in, or 0 without any.
    #[inline]
    pub fn scratch_id(&self) -> u64 {
        self.scratch.as_ref().map_or(0, |memory| memory.id)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (0..self.len).map(|step| self.entry(step))
    }

    pub fn entry(&self, step: usize) -> &Entry {
        let (mut tree, mut shift) = (&self.root, self.width.ilog2());
        loop {
            match &tree.content {
                Content::Step(entry) => return entry,
                Content::Parts(parts) => {
                    shift -= PARTS.ilog2();
                    tree = &parts[(step >> shift) % PARTS];
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Command>> {
        (0..self.len).map(|step| self.get(step))
    }

    /// The version with `changes`, which are in the order of their steps.
    pub fn with(&self, changes: &[Change]) -> Self {
        let rehash = |sum: u64, (step, entry, _): &Change| {
            let old = hash_fixed(*step, self.entry(*step));
            sum.wrapping_sub(old).wrapping_add(hash_fixed(*step, entry))
        };
        Self {
            root: self.root.with((0, self.width), changes, unique_id()),
            scratch: self.scratch.clone(),
            fixed: changes.iter().fold(self.fixed, rehash),
            ..*self
        }
    }

    /// The error of the first step whose last update was refused.
    pub fn refusal(&self) -> Option<&Error> {
        self.root.refusal.as_ref()
    }
}

/// Says which version of some steps a closed list holds, without keeping their commands alive.
pub(super) struct HeldVersion {
    steps: Range<usize>,
    version: u64,
    /// The trees whose parts are not as they were recorded.
    trees: FxHashMap<Extent, PartVersions>,
}

impl HeldVersion {
    pub fn new(steps: Range<usize>, script: &Script) -> Self {
        let mut held = Self {
            steps,
            version: 0,
            trees: FxHashMap::default(),
        };
        held.set(script);
        held
    }

    pub fn is(&self, script: &Script) -> bool {
        self.version == script.root.version
    }

    /// Notes that the list now holds `script`.
    pub fn set(&mut self, script: &Script) {
        self.version = script.root.version;
        let mut replace = |tree, versions| {
            let before = match versions {
                AS_RECORDED => self.trees.remove(&tree),
                _ => self.trees.insert(tree, versions),
            };
            before.unwrap_or(AS_RECORDED)
        };
        let mut go_on = |_| ControlFlow::Continue(());
        _ = (script.root).compare((0, script.width), &self.steps, &mut replace, &mut go_on);
    }

    /// The steps at which `script` differs, in order. The search stops once it has over `most`.
    pub fn differences(&self, script: &Script, most: usize) -> Vec<usize> {
        let mut steps = Vec::new();
        let mut held = |tree, _| *self.trees.get(&tree).unwrap_or(&AS_RECORDED);
        let mut note = |step| {
            steps.push(step);
            match steps.len() > most {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        _ = (script.root).compare((0, script.width), &self.steps, &mut held, &mut note);
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::queue::Barrier;

    #[test]
    fn versions_agree_with_plain_lists_of_commands() {
        let mut random = fastrand::Rng::with_seed(5);
        let command = || -> Arc<dyn Command> { Arc::new(Barrier) };
        for len in [1, 7, 8, 9, 64, 65, 600] {
            let commands: Vec<_> = (0..len).map(|_| command()).collect();
            let entries = commands.iter().cloned().map(Entry::plain).collect();
            let mut versions = vec![(Script::new(entries, None), commands)];
            let (steps, mut last) = (len / 3..len - len / 5, 0);
            let mut held = HeldVersion::new(steps.clone(), &versions[0].0);
            for _ in 0..200 {
                let (script, mut commands) = versions[random.usize(..versions.len())].clone();
                let mut changed = random.choose_multiple(0..len, 1 + versions.len() % 4);
                changed.sort_unstable();
                let change = |step: usize| {
                    commands[step] = command();
                    (step, Entry::plain(commands[step].clone()), None)
                };
                let changes: Vec<_> = changed.into_iter().map(change).collect();
                versions.push((script.with(&changes), commands));

                let next = random.usize(..versions.len());
                let ((script, commands), (_, old)) = (&versions[next], &versions[last]);
                assert!(script.iter().zip(commands).all(|(a, b)| Arc::ptr_eq(a, b)));
                let differs = |step: &usize| !Arc::ptr_eq(&commands[*step], &old[*step]);
                let expected: Vec<_> = steps.clone().filter(differs).collect();
                assert_eq!(held.differences(script, usize::MAX), expected);
                assert_eq!(
                    held.differences(script, 1),
                    expected[..expected.len().min(2)]
                );
                assert_eq!(held.is(script), next == last);
                held.set(script);
                last = next;
            }
        }
    }
}
