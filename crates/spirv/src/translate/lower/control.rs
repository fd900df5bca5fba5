//! Blocks, branches and calls.
//!
//! A block is lowered after one of its predecessors, and so after all that dominate it, in whatever
//! order the module lists them. Blocks that nothing reaches are never lowered.

use std::collections::HashMap;

use spirv::{LoopControl, Op as Spv};

use super::values::Operand;
use super::{Lanes, Lowerer};
use crate::binary::{Id, Instruction};
use crate::check::FaultRecord;
use crate::error::{Error, Result, invalid, unsupported};
use crate::limits;
use crate::read::Blocks;
use crate::read::intrinsic::Intrinsic;
use crate::read::mangled::Mangled;
use crate::translate::ir::{Access, BlockId, Edge, Exit, Op, Ty, Unroll, Value};
use crate::translate::link::Symbol;

/// The state of one inlined call.
struct Frame<'a> {
    code: HashMap<Id, Vec<Instruction<'a>>>,
    /// The blocks that an edge leads to, and those of them that are not lowered yet.
    blocks: HashMap<Id, BlockId>,
    pending: Vec<Id>,
    /// Where the caller goes on. Its parameters are the result.
    after: BlockId,
}

impl<'a> Lowerer<'a> {
    pub(super) fn call(&mut self, inst: Instruction<'_>) -> Result<Lanes> {
        let callee = inst.word(2)?;
        if let Some(built_in) = self
            .module
            .decorations(callee)
            .import()
            .and_then(Mangled::recognize)
        {
            return self.mangled(built_in, inst);
        }
        if let Some(intrinsic) = self.module.name(callee).and_then(Intrinsic::wrapped_by) {
            return self.intrinsic(intrinsic, inst.word(0)?, inst.rest(3));
        }
        let arguments: Vec<Lanes> = inst
            .rest(3)
            .iter()
            .map(|&id| self.lanes(id))
            .collect::<Result<_>>()?;
        // A checked kernel has this call at each check, so inlining it would multiply the code.
        if self.module.name(callee) == Some(FaultRecord::WRITER) {
            let (args, types): (Lanes, _) = (
                arguments.concat(),
                [Ty::Ptr, Ty::I32, Ty::I32].into_iter().chain([Ty::I64; 6]),
            );
            if args.iter().map(|&arg| self.b.ty(arg)).eq(types) {
                self.b.emit(Op::Effect("report"), Ty::Void, &args);
                return Ok(Vec::new());
            }
        }
        let result: Vec<Ty> = self
            .leaves(inst.word(0)?)?
            .iter()
            .map(|leaf| leaf.ty)
            .collect();
        self.inline(
            self.linked.definition((self.module_index, callee)),
            arguments,
            &result,
        )
    }

    /// The calls that inlining `function` takes. They can double at each level, so this refuses too
    /// many before any is made. `inline` reports recursion.
    pub(super) fn count_calls(
        &self,
        function: Symbol,
        depth: usize,
        known: &mut HashMap<Symbol, usize>,
    ) -> Result<usize> {
        if let Some(&count) = known
            .get(&function)
            .or((depth > limits::NESTING).then_some(&0))
        {
            return Ok(count);
        }
        known.insert(function, 0);
        let (module, mut count) = (self.linked.modules[function.0], 1);
        for inst in module
            .function(function.1)
            .into_iter()
            .flat_map(|function| module.body(function))
        {
            self.budget.spend(1)?;
            if inst.op() == Ok(Spv::FunctionCall) {
                count += self.count_calls(
                    self.linked.definition((function.0, inst.word(2)?)),
                    depth + 1,
                    known,
                )?;
                if count > limits::KERNEL_OPERATIONS {
                    return Err(too_large());
                }
            }
        }
        known.insert(function, count);
        Ok(count)
    }

    pub(super) fn inline(
        &mut self,
        (module, id): Symbol,
        arguments: Vec<Lanes>,
        result: &[Ty],
    ) -> Result<Lanes> {
        // Within a module the reader has ruled this out, but linking can close a cycle.
        if self.depth > limits::NESTING {
            return Err(invalid!(
                "calls are recursive, or nest more than {} deep",
                limits::NESTING
            ));
        }
        let caller = (self.module_index, std::mem::take(&mut self.results));
        (self.module_index, self.module) = (module, self.linked.modules[module]);
        self.depth += 1;
        let after = self.b.function.add_block();
        let lanes = result
            .iter()
            .map(|&ty| self.b.function.add_param(after, ty))
            .collect();
        self.bind(id, arguments)?;
        self.body(id, after)?;
        self.depth -= 1;
        (self.module_index, self.results) = caller;
        self.module = self.linked.modules[self.module_index];
        self.b.block = after;
        Ok(lanes)
    }

    fn bind(&mut self, function: Id, arguments: Vec<Lanes>) -> Result<()> {
        let parameters = &self.module.function(function)?.parameters;
        if parameters.len() != arguments.len() {
            return Err(invalid!(
                "{} arguments go to {} parameters",
                arguments.len(),
                parameters.len()
            ));
        }
        for (&(id, ty), lanes) in parameters.iter().zip(arguments) {
            let mut operand = self.typed(ty, lanes)?;
            // The kernel's own struct arguments are copies already.
            if self.module.decorations(id).by_value && self.depth > 1 {
                let (copy, private) = self.private(id, ty)?;
                let size = self.b.constant(Ty::I64, private.size);
                self.copy(copy, operand.lanes[0], size, Access::aligned(private.align));
                operand.lanes = vec![copy];
            }
            self.results.insert(id, operand);
        }
        Ok(())
    }

    fn body(&mut self, function: Id, after: BlockId) -> Result<()> {
        let module = self.module;
        let function = module.function(function)?;
        self.budget.spend(64 + 4 * function.body.len())?;
        let Blocks { first, code } = module.blocks(function)?;
        let mut frame = Frame {
            code,
            blocks: HashMap::new(),
            pending: Vec::new(),
            after,
        };
        let edge = self.edge(&mut frame, 0, first)?;
        self.b.end(Exit::Jump, vec![edge]);
        while let Some(label) = frame.pending.pop() {
            self.block(&mut frame, label)?;
        }
        Ok(())
    }

    fn block(&mut self, frame: &mut Frame<'a>, label: Id) -> Result<()> {
        self.b.block = frame.blocks[&label];
        for inst in frame.code[&label].clone() {
            if self.b.function.insts.len() + self.b.function.blocks.len()
                > limits::KERNEL_OPERATIONS
            {
                return Err(too_large());
            }
            let op = inst.op()?;
            if op == Spv::LoopMerge {
                self.b.function.blocks[frame.blocks[&label]].unroll = unroll_hint(inst.word(2)?);
            }
            let ended = match self.exit(frame, label, op, inst) {
                Ok(false) if op != Spv::Phi => self.instruction(op, inst).map(|()| false),
                outcome => outcome,
            };
            // An error from within a callee names its own instruction.
            if ended.map_err(|e| {
                if op == Spv::FunctionCall {
                    e
                } else {
                    e.within(inst)
                }
            })? {
                return Ok(());
            }
        }
        Err(invalid!(
            "block %{label} does not end in a branch or a return"
        ))
    }

    /// Lowers `inst` if it ends a block, and says whether it did.
    fn exit(
        &mut self,
        frame: &mut Frame<'a>,
        from: Id,
        op: Spv,
        inst: Instruction<'_>,
    ) -> Result<bool> {
        let (exit, targets) = match op {
            Spv::Branch => (Exit::Jump, vec![inst.word(0)?]),
            Spv::BranchConditional => (
                Exit::Switch(self.scalar(inst.word(0)?)?, vec![1]),
                vec![inst.word(1)?, inst.word(2)?],
            ),
            Spv::Switch => switch(self.scalar(inst.word(0)?)?, self, inst)?,
            Spv::Return | Spv::ReturnValue | Spv::Unreachable => {
                let args = match op {
                    Spv::ReturnValue => self.lanes(inst.word(0)?)?,
                    _ => {
                        let params = self.b.function.blocks[frame.after].params.clone();
                        self.budget.spend(params.len())?;
                        params
                            .into_iter()
                            .map(|param| self.b.like(param, 0))
                            .collect()
                    }
                };
                self.b.end(
                    Exit::Jump,
                    vec![Edge {
                        target: frame.after,
                        args,
                    }],
                );
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let edges = targets
            .into_iter()
            .map(|to| self.edge(frame, from, to))
            .collect::<Result<_>>()?;
        self.b.end(exit, edges);
        Ok(true)
    }

    fn edge(&mut self, frame: &mut Frame<'a>, from: Id, to: Id) -> Result<Edge> {
        let code = frame
            .code
            .get(&to)
            .ok_or_else(|| invalid!("there is no block %{to}"))?;
        self.budget.spend(code.len())?;
        let is_new = !frame.blocks.contains_key(&to);
        let target = *frame.blocks.entry(to).or_insert_with(|| {
            frame.pending.push(to);
            self.b.function.add_block()
        });
        let mut args = Vec::new();
        for phi in code.iter().filter(|inst| inst.op() == Ok(Spv::Phi)) {
            self.budget.spend(phi.operands.len())?;
            let ty = phi.word(0)?;
            let (pairs, _) = phi.rest(2).as_chunks();
            let &[value, _] = pairs
                .iter()
                .find(|&&[_, parent]| parent == from)
                .ok_or_else(|| invalid!("{phi} has no value for block %{from}"))?;
            args.extend(self.lanes(value)?);
            if is_new {
                let leaves = self.leaves(ty)?;
                self.budget.spend(64 * leaves.len())?;
                let lanes = leaves
                    .iter()
                    .map(|leaf| self.b.function.add_param(target, leaf.ty));
                self.results.insert(
                    phi.word(1)?,
                    Operand {
                        ty,
                        lanes: lanes.collect(),
                    },
                );
            }
        }
        Ok(Edge { target, args })
    }
}

fn unroll_hint(control: u32) -> Unroll {
    let control = LoopControl::from_bits_truncate(control);
    if control.contains(LoopControl::DONT_UNROLL) {
        Unroll::Never
    } else if control.intersects(LoopControl::UNROLL | LoopControl::PARTIAL_COUNT) {
        Unroll::Requested
    } else {
        Unroll::Unspecified
    }
}

fn too_large() -> Error {
    unsupported!(
        "with its calls inlined it has more than {} operations",
        limits::KERNEL_OPERATIONS
    )
}

fn switch(
    selector: Value,
    lowerer: &Lowerer<'_>,
    inst: Instruction<'_>,
) -> Result<(Exit, Vec<Id>)> {
    let ty = lowerer.b.ty(selector);
    let words = if ty == Ty::I64 { 2 } else { 1 };
    let (mut cases, mut targets) = (Vec::new(), Vec::new());
    for case in inst.rest(2).chunks_exact(words + 1) {
        cases.push(
            case[..words]
                .iter()
                .rfold(0, |bits, &word| bits << 32 | u64::from(word))
                & ty.mask(),
        );
        targets.push(case[words]);
    }
    let mut sorted = cases.clone();
    sorted.sort_unstable();
    if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(invalid!("a case appears twice"));
    }
    targets.push(inst.word(1)?);
    Ok((Exit::Switch(selector, cases), targets))
}
