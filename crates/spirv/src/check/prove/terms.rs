//! The terms of one kernel, each with its range in any launch and in a few trial ones.
//!
//! A kernel has only two versions, so one obligation that a right launch can't meet would cost it all
//! the others. The trials keep those out: they have small scalars and huge buffers. They decide only
//! what the host tries to prove, and never what is safe.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::plan::{Obligation, Plan};
use super::range::{Range, View};
use super::term::{Grid, Input, Operation, Term, TermId};

/// The value of every scalar, and the size of a group, in each trial.
const TRIALS: [(i128, [u32; 3]); 3] = [(64, [4, 4, 2]), (2, [4, 4, 2]), (512, [256, 1, 1])];
/// The groups along each axis of a trial.
const TRIAL_GROUPS: i128 = 4;

pub(super) struct Ranges {
    pub always: Range,
    pub trials: [Range; TRIALS.len()],
    /// Whether a launch can tell more than `always`.
    pub has_inputs: bool,
}

pub(super) struct Terms {
    terms: Vec<(Term, Ranges)>,
    known: HashMap<Term, TermId>,
    any_grid: Grid,
    trial_grids: [Grid; TRIALS.len()],
}

impl Terms {
    pub fn new(group_size: Option<[u32; 3]>) -> Self {
        let (exactly, any) = (
            |size: [u32; 3]| size.map(|along| Range::one(along.into())),
            Range::new(0, u32::MAX.into(), 0),
        );
        Self {
            terms: Vec::new(),
            known: HashMap::new(),
            any_grid: Grid {
                group: group_size.map_or([any; 3], exactly),
                groups: [any; 3],
                offset: [any; 3],
            },
            trial_grids: TRIALS.map(|(_, group)| Grid {
                group: exactly(group_size.unwrap_or(group)),
                groups: [Range::one(TRIAL_GROUPS); 3],
                offset: [Range::one(0); 3],
            }),
        }
    }

    pub fn ranges(&self, id: TermId) -> &Ranges {
        &self.terms[id as usize].1
    }

    pub fn add(&mut self, term: Term) -> TermId {
        if let Some(&id) = self.known.get(&term) {
            return id;
        }
        let always = term.evaluate(
            |id| self.ranges(id).always,
            |input, bits| match input {
                Input::Argument(..) | Input::Size(_) => View::new(bits, true).all(),
                Input::BuiltIn(built_in, axis) => self.any_grid.built_in(built_in, axis),
            },
        );
        let trials = std::array::from_fn(|trial| {
            term.evaluate(
                |id| self.ranges(id).trials[trial],
                |input, _| match input {
                    Input::Argument(..) | Input::Size(_) => Range::one(TRIALS[trial].0),
                    Input::BuiltIn(built_in, axis) => {
                        self.trial_grids[trial].built_in(built_in, axis)
                    }
                },
            )
        });
        let has_inputs = match term {
            Term::Constant(_) => false,
            Term::Input(..) => true,
            Term::Apply(_, _, operands) => operands.iter().any(|&id| self.ranges(id).has_inputs),
        };
        let id = match term {
            Term::Apply(..) if !has_inputs => self.add(Term::Constant(always)),
            _ => {
                self.terms.push((
                    term,
                    Ranges {
                        always,
                        trials,
                        has_inputs,
                    },
                ));
                self.terms.len() as TermId - 1
            }
        };
        self.known.insert(term, id);
        id
    }

    pub fn constant(&mut self, value: i128, bits: u32) -> TermId {
        self.add(Term::Constant(Range::one(value).wrapped(bits)))
    }

    pub fn anything(&mut self, bits: u32) -> TermId {
        self.add(Term::Constant(View::new(bits, true).all()))
    }

    pub fn join(&mut self, x: TermId, y: TermId, bits: u32) -> TermId {
        match self.ranges(x).always.is_empty() {
            true => y,
            false => self.apply(Operation::Join, View::new(bits, true), &[x, y]),
        }
    }

    /// An operation on one to three terms.
    pub fn apply(&mut self, operation: Operation, view: View, operands: &[TermId]) -> TermId {
        let operands = std::array::from_fn(|index| operands[index.min(operands.len() - 1)]);
        self.add(Term::Apply(operation, view, operands))
    }

    /// The obligations, each once, with only the terms that they need.
    pub fn plan(&self, mut obligations: Vec<Obligation>) -> Plan {
        let mut seen = HashSet::new();
        obligations.retain(|&each| seen.insert(each));
        let mut needed = BTreeSet::new();
        let mut pending: Vec<_> = obligations
            .iter()
            .flat_map(|each| [each.term, each.reach])
            .collect();
        while let Some(id) = pending.pop() {
            if let (true, Term::Apply(_, _, operands)) =
                (needed.insert(id), self.terms[id as usize].0)
            {
                pending.extend(operands);
            }
        }
        let renamed: HashMap<_, _> = needed.iter().copied().zip(0..).collect();
        let (mut terms, mut inputs) = (Vec::new(), BTreeSet::new());
        for id in needed {
            let mut term = self.terms[id as usize].0;
            match &mut term {
                Term::Apply(_, _, operands) => *operands = operands.map(|id| renamed[&id]),
                Term::Input(Input::Argument(index, _), _) => drop(inputs.insert(*index)),
                _ => {}
            }
            terms.push(term);
        }
        for each in &mut obligations {
            (each.term, each.reach) = (renamed[&each.term], renamed[&each.reach]);
        }
        Plan {
            terms,
            obligations,
            inputs: inputs.into_iter().collect(),
        }
    }
}
