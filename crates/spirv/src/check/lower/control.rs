//! Blocks, branches and calls.
//!
//! A block is lowered after one of its predecessors, in whatever order the module lists them. Blocks
//! that nothing reaches are never lowered.

use std::collections::{HashMap, HashSet};

use spirv::{LoopControl, Op as Spv};

use super::values::expect;
use super::{Lowerer, Parts};
use crate::binary::{Id, Instruction};
use crate::check::ir::{BlockId, Edge, Exit, Kind, Ty};
use crate::error::{Result, invalid};
use crate::limits;
use crate::link::Symbol;
use crate::read::Blocks;

/// A block of the function being inlined.
struct Source<'a> {
    code: Vec<Instruction<'a>>,
    /// The type and the result of each phi, and its value for each predecessor.
    phis: Vec<(Id, Id, HashMap<Id, Id>)>,
    lowered: Option<BlockId>,
}

impl<'a> Source<'a> {
    fn new(code: Vec<Instruction<'a>>) -> Result<Self> {
        let phi = |inst: &Instruction<'_>| {
            let pairs = inst.rest(2).as_chunks().0.iter();
            let values = pairs.map(|&[value, from]| (from, value)).collect();
            Ok((inst.word(0)?, inst.word(1)?, values))
        };
        let phis = code.iter().filter(|inst| inst.op() == Ok(Spv::Phi));
        Ok(Self {
            phis: phis.map(phi).collect::<Result<_>>()?,
            code,
            lowered: None,
        })
    }
}

/// The state of one inlined call.
struct Call<'a> {
    blocks: HashMap<Id, Source<'a>>,
    /// The blocks that an edge leads to, and that are not lowered yet.
    pending: Vec<(Id, BlockId)>,
    /// Where the caller goes on. Its parameters are the result.
    after: BlockId,
}

impl<'a> Lowerer<'a> {
    pub(super) fn call(&mut self, inst: Instruction<'_>) -> Result<Parts> {
        let callee = self
            .program
            .definitions
            .of((self.module_index, inst.word(2)?));
        if let Some(parts) = self.built_in_call(callee, inst)? {
            return Ok(parts);
        }
        let arguments = inst.rest(3).iter().map(|&id| Ok(self.operand(id)?.parts));
        let arguments = arguments.collect::<Result<_>>()?;
        let result = self.leaves(inst.word(0)?)?;
        let result: Vec<_> = result.iter().map(|leaf| leaf.ty).collect();
        self.inline(callee, arguments, &result)
    }

    pub(super) fn inline(
        &mut self,
        (module, id): Symbol,
        arguments: Vec<Parts>,
        result: &[Ty],
    ) -> Result<Parts> {
        // Within a module the reader has ruled this out, but linking can close a cycle.
        if self.depth > limits::NESTING {
            let most = limits::NESTING;
            return Err(invalid!(
                "calls are recursive, or nest more than {most} deep"
            ));
        }
        let results = std::mem::take(&mut self.results);
        let (caller, frame, line) = (self.module_index, self.frame, self.line.clone());
        let first_object = self.f.objects.len();
        self.enter(module);
        (self.frame, self.frames, self.depth) = (self.frames, self.frames + 1, self.depth + 1);
        let after = self.f.add_block();
        let parts = result
            .iter()
            .map(|&ty| self.f.add_param(after, ty))
            .collect();
        self.bind(id, arguments)?;
        self.body(id, after)?;
        for object in &mut self.f.objects[first_object..] {
            match &mut object.kind {
                Kind::Private(frames) if frames.start == self.frame => frames.end = self.frames,
                _ => {}
            }
        }
        self.enter(caller);
        (self.results, self.frame, self.line) = (results, frame, line);
        (self.depth, self.f.at) = (self.depth - 1, after);
        Ok(parts)
    }

    fn bind(&mut self, function: Id, arguments: Vec<Parts>) -> Result<()> {
        let parameters = &self.module.function(function)?.parameters;
        expect(parameters.len() == arguments.len())?;
        for (&(id, ty), parts) in parameters.iter().zip(arguments) {
            let mut operand = self.typed(ty, parts)?;
            self.results.insert(id, operand.clone());
            // The kernel's own struct arguments are copies already.
            if self.module.decorations(id).by_value && self.depth > 1 {
                let (from, pointee) = self.pointer(id)?;
                let copy = self.private(id, pointee)?;
                self.copy_whole(copy, from, pointee)?;
                operand.parts = copy.into();
                self.results.insert(id, operand);
            }
        }
        Ok(())
    }

    fn body(&mut self, function: Id, after: BlockId) -> Result<()> {
        let module = self.module;
        let function = module.function(function)?;
        self.budget.spend(64 + 4 * function.body.len())?;
        let Blocks { first, code } = module.blocks(function)?;
        let sources = code
            .into_iter()
            .map(|(label, code)| Ok((label, Source::new(code)?)));
        let mut call = Call {
            blocks: sources.collect::<Result<_>>()?,
            pending: Vec::new(),
            after,
        };
        let edge = self.edge(&mut call, 0, first)?;
        self.f.end(Exit::Jump, vec![edge]);
        while let Some((label, block)) = call.pending.pop() {
            self.f.at = block;
            self.block(&mut call, label)?;
        }
        Ok(())
    }

    fn block(&mut self, call: &mut Call<'a>, label: Id) -> Result<()> {
        let start = self.f.at;
        let code = call
            .blocks
            .get_mut(&label)
            .map(|b| std::mem::take(&mut b.code));
        for inst in code.unwrap_or_default() {
            self.f.limit_size(1)?;
            let op = inst.op()?;
            if op == Spv::LoopMerge {
                let control = LoopControl::from_bits_truncate(inst.word(2)?);
                let asks = control.intersects(LoopControl::UNROLL | LoopControl::PARTIAL_COUNT);
                let forbids = control.contains(LoopControl::DONT_UNROLL);
                self.f.blocks[start].unroll = (asks || forbids).then_some(!forbids);
            }
            let outcome = match self.exit(call, label, op, inst) {
                Ok(true) => return Ok(()),
                Ok(false) => self.instruction(op, inst),
                Err(error) => Err(error),
            };
            // An error from within a callee names its own place.
            outcome.map_err(|error| match &self.line {
                _ if op == Spv::FunctionCall => error,
                Some(line) => error.within(format_args!("{}:{}", line.file, line.number)),
                None => error.within(inst),
            })?;
        }
        Err(invalid!(
            "block %{label} does not end in a branch or a return"
        ))
    }

    /// Lowers `inst` if it ends a block, and says whether it did.
    fn exit(
        &mut self,
        call: &mut Call<'a>,
        from: Id,
        op: Spv,
        inst: Instruction<'_>,
    ) -> Result<bool> {
        let (exit, targets) = match op {
            Spv::Branch => (Exit::Jump, vec![inst.word(0)?]),
            Spv::BranchConditional => {
                let condition = self.value_of(inst.word(0)?, Ty::BOOL)?;
                (Exit::Branch(condition), vec![inst.word(1)?, inst.word(2)?])
            }
            Spv::Switch => self.switch(inst)?,
            Spv::Unreachable => (Exit::Trap(self.origin()), Vec::new()),
            Spv::Return | Spv::ReturnValue => {
                let args = match op {
                    Spv::ReturnValue => self.operand(inst.word(0)?)?.parts,
                    _ => Vec::new(),
                };
                let params = self.f.blocks[call.after].params.iter();
                let types = |&value| self.f[value].ty;
                expect(params.map(types).eq(args.iter().map(types)))?;
                self.f.end(Exit::Jump, vec![Edge::with(call.after, args)]);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let edges = targets.into_iter().map(|to| self.edge(call, from, to));
        let edges = edges.collect::<Result<_>>()?;
        self.f.end(exit, edges);
        Ok(true)
    }

    fn switch(&mut self, inst: Instruction<'_>) -> Result<(Exit, Vec<Id>)> {
        let selector = self.value(inst.word(0)?)?;
        let ty = self.f[selector].ty;
        expect(ty.is_index())?;
        let words = if ty == Ty::U64 { 2 } else { 1 };
        let (mut cases, mut targets) = (Vec::new(), Vec::new());
        for case in inst.rest(2).chunks_exact(words + 1) {
            let high = if words == 2 { case[1] } else { 0 };
            cases.push((u64::from(high) << 32 | u64::from(case[0])) & ty.mask());
            targets.push(case[words]);
        }
        if cases.iter().collect::<HashSet<_>>().len() < cases.len() {
            return Err(invalid!("a case appears twice"));
        }
        targets.push(inst.word(1)?);
        Ok((Exit::Switch(selector, cases), targets))
    }

    fn edge(&mut self, call: &mut Call<'a>, from: Id, to: Id) -> Result<Edge> {
        let source =
            (call.blocks.get_mut(&to)).ok_or_else(|| invalid!("there is no block %{to}"))?;
        let mut args = Vec::new();
        for (ty, _, values) in &source.phis {
            self.budget.spend(16)?;
            let &value = (values.get(&from))
                .ok_or_else(|| invalid!("a phi of block %{to} has no value for block %{from}"))?;
            let parts = self.operand(value)?.parts;
            args.extend(self.typed(*ty, parts)?.parts);
        }
        if let Some(target) = source.lowered {
            return Ok(Edge::with(target, args));
        }
        let target = *source.lowered.insert(self.f.add_block());
        call.pending.push((to, target));
        for &(ty, id, _) in &source.phis {
            let leaves = self.leaves(ty)?;
            let parts = leaves
                .iter()
                .map(|leaf| self.f.add_param(target, leaf.ty))
                .collect();
            let operand = self.typed(ty, parts)?;
            self.results.insert(id, operand);
            self.f.limit_size(1)?;
        }
        Ok(Edge::with(target, args))
    }
}
