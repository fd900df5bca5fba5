//! The commands of one version of a recording, as a tree that versions share where they agree.
//!
//! Making a version, and comparing a closed list with one, costs as much as they differ and not as
//! much as they are long. A version holds no command that it has replaced.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::queue::Command;
use crate::rt::unique_id;

/// The most subtrees that a tree has. The leaves are the steps, in order.
const PARTS: usize = 8;

#[derive(Clone)]
pub(super) struct Script {
    len: usize,
    /// How many steps `root` has room for, which is a power of `PARTS`.
    width: usize,
    root: Tree,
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
    Step(Arc<dyn Command>),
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

    /// A copy of this tree, which has room for `width` steps, with `leaf` at `step`.
    fn with(&self, (step, width): (usize, usize), leaf: Self) -> Self {
        let Content::Parts(parts) = &self.content else {
            return leaf;
        };
        let (width, version) = (width / PARTS, leaf.version);
        let mut changed = Some(parts[step / width].with((step % width, width), leaf));
        let parts: Arc<[_]> = (parts.iter().enumerate())
            .map(|(index, part)| {
                (changed.take_if(|_| index == step / width)).unwrap_or_else(|| part.clone())
            })
            .collect();
        Self {
            version,
            refusal: parts.iter().find_map(|part| part.refusal.clone()),
            content: Content::Parts(parts),
        }
    }

    /// Calls `enter` with the first step, the width and the version of each subtree that has some of
    /// `steps`. If `enter` returns `false`, that subtree's parts are skipped.
    fn walk(
        &self,
        (first, width): (usize, usize),
        steps: &Range<usize>,
        enter: &mut impl FnMut((usize, usize), u64) -> bool,
    ) {
        let overlaps = first < steps.end && steps.start < first + width;
        if overlaps
            && enter((first, width), self.version)
            && let Content::Parts(parts) = &self.content
        {
            let width = width / PARTS;
            for (index, part) in parts.iter().enumerate() {
                part.walk((first + index * width, width), steps, enter);
            }
        }
    }
}

impl Script {
    pub fn new(commands: Vec<Arc<dyn Command>>) -> Self {
        let (len, mut width) = (commands.len(), PARTS);
        let mut trees: Vec<_> = (commands.into_iter())
            .map(|command| Tree::recorded(Content::Step(command)))
            .collect();
        while trees.len() > PARTS {
            trees = (trees.chunks(PARTS))
                .map(|parts| Tree::recorded(Content::Parts(parts.into())))
                .collect();
            width *= PARTS;
        }
        let root = Tree::recorded(Content::Parts(trees.into()));
        Self { len, width, root }
    }

    pub fn get(&self, step: usize) -> &Arc<dyn Command> {
        let (mut tree, mut shift) = (&self.root, self.width.ilog2());
        loop {
            match &tree.content {
                Content::Step(command) => return command,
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

    /// The version in which `step` is `command`, which was refused if there is a `refusal`.
    pub fn with(&self, step: usize, command: Arc<dyn Command>, refusal: Option<Error>) -> Self {
        let leaf = Tree {
            version: unique_id(),
            refusal,
            content: Content::Step(command),
        };
        Self {
            root: self.root.with((step, self.width), leaf),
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
    /// The version of each tree, by its first step and its width, where that is not 0.
    trees: FxHashMap<(usize, usize), u64>,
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
        (script.root).walk((0, script.width), &self.steps, &mut |tree, version| {
            let before = match version {
                0 => self.trees.remove(&tree),
                _ => self.trees.insert(tree, version),
            };
            before.unwrap_or(0) != version
        });
    }

    /// The steps at which `script` differs, in order. The search stops once it has over `most`.
    pub fn differences(&self, script: &Script, most: usize) -> Vec<usize> {
        let mut steps = Vec::new();
        (script.root).walk((0, script.width), &self.steps, &mut |tree, version| {
            let differs = steps.len() <= most && *self.trees.get(&tree).unwrap_or(&0) != version;
            if let (true, (step, 1)) = (differs, tree) {
                steps.push(step);
            }
            differs
        });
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
            let mut versions = vec![(Script::new(commands.clone()), commands)];
            let (steps, mut last) = (len / 3..len - len / 5, 0);
            let mut held = HeldVersion::new(steps.clone(), &versions[0].0);
            for _ in 0..200 {
                let (script, mut commands) = versions[random.usize(..versions.len())].clone();
                let step = random.usize(..len);
                commands[step] = command();
                versions.push((script.with(step, commands[step].clone(), None), commands));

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
