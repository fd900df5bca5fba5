//! Finds vectors again in the loops that each work-item runs by itself.
//!
//! The C compiler can't vectorise across work-items there, and does not find the vectors within one.
//! A *pack* is 4, 8 or 16 scalars that do the same to neighbouring lanes. Packs grow from loads of
//! neighbouring floats or halves.

use std::collections::HashMap;

use super::stride::Class;
use crate::translate::ir::{Access, Binary, BlockId, Function, Loop, Op, Ty, Value};

#[derive(Debug, Default)]
pub(in crate::translate) struct Packs {
    /// Each pack of instructions, by the one of them that runs last.
    pub instructions: HashMap<Value, Vec<Value>>,
    /// The packs among the parameters of a loop's header.
    pub parameters: HashMap<BlockId, Vec<Vec<Value>>>,
    /// The conversions of halves in those loops that are in no pack.
    pub lone_halves: Vec<Value>,
}

/// What the lanes of a pack have as one of their operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    /// Their own lanes of the pack with this index.
    Pack(usize),
    /// Each a parameter of the header, such as a sum so far.
    Carried,
    Same(Value),
}

impl Packs {
    /// Whether any loop carries a vector from one iteration to the next.
    pub(super) fn carry_vectors(&self) -> bool {
        self.parameters.values().any(|packs| !packs.is_empty())
    }

    /// Adds those of a loop that has no other within it.
    pub(super) fn add(&mut self, function: &Function, classes: &[Class], cycle: &Loop) {
        let mut finder = Finder::run(function, classes, cycle, 8);
        if has_registers_of_16() {
            // Wider packs are lost where the two halves of one are used in different ways.
            let wide = Finder::run(function, classes, cycle, 16);
            if !wide.parameters.is_empty() && wide.lanes.len() >= finder.lanes.len() {
                finder = wide;
            }
        }
        let insts = (cycle.blocks.iter()).flat_map(|&id| &function.blocks[id].insts);
        self.lone_halves.extend(insts.filter(|&&value| {
            function[value].op == Op::Pure("from_half") && !finder.lanes.contains_key(&value)
        }));
        // Taking vectors apart again costs what they saved, unless they converted halves.
        let keeps_vectors = !finder.parameters.is_empty();
        for (last, lanes) in finder.packs {
            let inst = &function[last];
            if keeps_vectors || inst.ty == Ty::I16 || inst.op == Op::Pure("from_half") {
                self.instructions.insert(last, lanes);
            }
        }
        self.parameters.insert(cycle.header, finder.parameters);
    }
}

/// The code is for this processor. It is only slower if the compiler is told of another.
fn has_registers_of_16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

struct Finder<'a> {
    function: &'a Function,
    /// The header's parameters, each with whether it is in a pack.
    carried: HashMap<Value, bool>,
    /// The last instruction of each pack, and its lanes.
    packs: Vec<(Value, Vec<Value>)>,
    /// The pack and the lane of each value that is in one.
    lanes: HashMap<Value, (usize, usize)>,
    parameters: Vec<Vec<Value>>,
}

impl<'a> Finder<'a> {
    /// Finds the packs of up to `most` lanes.
    fn run(function: &'a Function, classes: &[Class], cycle: &Loop, most: usize) -> Self {
        let mut finder = Finder {
            function,
            carried: function.blocks[cycle.header]
                .params
                .iter()
                .map(|&p| (p, false))
                .collect(),
            packs: Vec::new(),
            lanes: HashMap::new(),
            parameters: Vec::new(),
        };
        finder
            .carried
            .retain(|param, _| classes[param.index()] == Class::Varying);
        for &block in &cycle.blocks {
            let mut insts = function.blocks[block].insts.clone();
            insts.retain(|&v| classes[v.index()] == Class::Varying && function[v].op != Op::Offset);
            finder.pack_loads(&insts, most);
            finder.pack_operations(&insts);
        }
        finder
    }

    fn add(&mut self, last: Value, lanes: Vec<Value>) {
        for (lane, &value) in lanes.iter().enumerate() {
            self.lanes.insert(value, (self.packs.len(), lane));
        }
        self.packs.push((last, lanes));
    }

    fn pack_loads(&mut self, insts: &[Value], most: usize) {
        let function = self.function;
        let place = |value: Value| match (function[value].op, function[value].ty) {
            (
                Op::Load(Access {
                    volatile: false, ..
                }),
                ty @ (Ty::F32 | Ty::I16),
            ) => Some((ty, function.split_address(function[value].args[0]))),
            _ => None,
        };
        let follows = |&a: &Value, &b: &Value| {
            place(a).is_some_and(|(ty, (base, offset))| {
                place(b) == Some((ty, (base, offset.wrapping_add(ty.bytes()))))
            })
        };
        for lanes in (insts.chunk_by(follows)).flat_map(|series| series.chunks(most)) {
            if let 4 | 8 | 16 = lanes.len() {
                self.add(lanes[lanes.len() - 1], lanes.to_vec());
            }
        }
    }

    fn pack_operations(&mut self, insts: &[Value]) {
        let mut partial: HashMap<(Op, Vec<Operand>), Vec<Option<Value>>> = HashMap::new();
        for &value in insts {
            let inst = &self.function[value];
            let has_vector_form = matches!(
                inst.op,
                Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul)
                    | Op::Pure("mad" | "fma" | "from_half")
            );
            let source = inst.args.iter().find_map(|arg| self.lanes.get(arg));
            let (true, Ty::F32, Some(&(pack, lane))) = (has_vector_form, inst.ty, source) else {
                continue;
            };
            let count = self.packs[pack].1.len();
            let operand = |arg: &Value| match self.lanes.get(arg) {
                Some(&(other, at)) if (at, self.packs[other].1.len()) == (lane, count) => {
                    Operand::Pack(other)
                }
                _ if self.carried.contains_key(arg) => Operand::Carried,
                _ => Operand::Same(*arg),
            };
            let key = (inst.op, inst.args.iter().map(operand).collect::<Vec<_>>());
            let lanes = partial.entry(key.clone()).or_insert(vec![None; count]);
            lanes[lane] = Some(value);
            if let Some(lanes) = lanes.iter().copied().collect::<Option<Vec<Value>>>() {
                partial.remove(&key);
                for (index, _) in key
                    .1
                    .iter()
                    .enumerate()
                    .filter(|(_, o)| **o == Operand::Carried)
                {
                    self.carry(
                        lanes
                            .iter()
                            .map(|&v| self.function[v].args[index])
                            .collect(),
                    );
                }
                self.add(value, lanes);
            }
        }
    }

    /// Makes a pack of parameters, if they differ and none is in another.
    fn carry(&mut self, params: Vec<Value>) {
        let is_new = |(at, param)| !self.carried[param] && !params[..at].contains(param);
        if params.iter().enumerate().all(is_new) {
            self.carried
                .extend(params.iter().map(|&param| (param, true)));
            self.parameters.push(params);
        }
    }
}
