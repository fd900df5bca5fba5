//! Checks what the passes take for granted, and a malformed module can break: types that fit, and
//! definitions that dominate their uses.

use super::{Binary, Compare, Function, Graph, Inst, Op, Tree, Ty};
use crate::error::{Result, invalid};
use crate::limits::Budget;

pub(in crate::translate) fn verify(function: &Function, budget: &Budget) -> Result<()> {
    let graph = Graph::of(function);
    let dominators = Tree::of(&graph, budget)?;
    let mut home = vec![None; function.insts.len()];
    for &id in &graph.order {
        let block = &function.blocks[id];
        for value in block.params.iter().chain(&block.insts) {
            home[value.index()] = Some(id);
        }
        if let Some(inst) = block
            .insts
            .iter()
            .map(|&v| &function[v])
            .find(|i| !fits(function, i))
        {
            return Err(invalid!(
                "the operands of a {:?} have the wrong types",
                inst.op
            ));
        }
        for value in function
            .uses(id)
            .filter(|&value| !function[value].op.is_leaf())
        {
            if !home[value.index()].is_some_and(|home| dominators.dominates(home, id)) {
                return Err(invalid!(
                    "a value is used where its definition may not have run"
                ));
            }
        }
        let types = |values: &[_]| values.iter().map(|&v| function[v].ty).collect::<Vec<_>>();
        if block
            .edges
            .iter()
            .any(|e| types(&e.args) != types(&function.blocks[e.target].params))
        {
            return Err(invalid!(
                "an OpPhi or a return has a value of the wrong type"
            ));
        }
        if block
            .selector()
            .is_some_and(|value| !is_bits(function[value].ty))
        {
            return Err(invalid!(
                "a branch depends on neither a boolean nor an integer"
            ));
        }
    }
    Ok(())
}

fn is_bits(ty: Ty) -> bool {
    ty.is_integer() || ty == Ty::Bool
}

fn fits(function: &Function, inst: &Inst) -> bool {
    let ty = inst.ty;
    let args: Vec<Ty> = inst.args.iter().map(|&arg| function[arg].ty).collect();
    match (inst.op, &args[..]) {
        (Op::Binary(op), &[a, b]) if a == ty && b == ty => match op {
            Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv => ty.is_float(),
            Binary::And | Binary::Or | Binary::Xor => is_bits(ty),
            _ => ty.is_integer(),
        },
        (Op::Compare(op), &[a, b]) if a == b => match op {
            Compare::Eq => is_bits(a),
            Compare::ULt | Compare::SLt => a.is_integer(),
            Compare::FEq | Compare::FLt | Compare::FLe => a.is_float(),
        },
        (Op::Select, &[Ty::Bool, a, b]) => a == b,
        (Op::ZeroExtend, &[from]) => is_bits(from) && ty.is_integer(),
        (Op::SignExtend | Op::Truncate, &[from]) => from.is_integer() && ty.is_integer(),
        (Op::Bitcast, &[from]) => from.bits() == ty.bits(),
        (Op::Offset, [Ty::Ptr, Ty::I64]) => true,
        (Op::Load(_), [Ty::Ptr]) | (Op::Store(_), [Ty::Ptr, _]) => true,
        (Op::Pure(_) | Op::Effect(_), [_, ..]) => true,
        _ => false,
    }
}
