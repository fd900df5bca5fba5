//! Drops the operands that newer versions added to old instructions. Each is a promise or a wish,
//! and the code means the same without it.

use rspirv::dr::{Instruction, Operand};
use spirv::{ImageOperands, LoopControl, MemoryAccess, Op};

use super::Version;

/// The loop controls that came after 1.0, in the order of their literals, and whether each has one.
const LOOP_CONTROLS: [(LoopControl, Version, bool); 7] = [
    (LoopControl::DEPENDENCY_INFINITE, (1, 1), false),
    (LoopControl::DEPENDENCY_LENGTH, (1, 1), true),
    (LoopControl::MIN_ITERATIONS, (1, 4), true),
    (LoopControl::MAX_ITERATIONS, (1, 4), true),
    (LoopControl::ITERATION_MULTIPLE, (1, 4), true),
    (LoopControl::PEEL_COUNT, (1, 4), true),
    (LoopControl::PARTIAL_COUNT, (1, 4), true),
];

pub(super) fn drop_from(inst: &mut Instruction, target: Version) {
    match inst.class.opcode {
        Op::LoopMerge => drop_loop_controls(&mut inst.operands, target),
        Op::CopyMemory | Op::CopyMemorySized if target < (1, 4) => {
            merge_accesses(&mut inst.operands)
        }
        _ => drop_image_operands(&mut inst.operands, target),
    }
}

fn drop_loop_controls(operands: &mut Vec<Operand>, target: Version) {
    let Some(&Operand::LoopControl(mut controls)) = operands.get(2) else {
        return;
    };
    let mut literals = operands.split_off(3).into_iter();
    for (control, since, has_literal) in LOOP_CONTROLS {
        let literal = (controls.contains(control) && has_literal).then(|| literals.next());
        if since > target {
            controls.remove(control);
        } else {
            operands.extend(literal.flatten());
        }
    }
    operands[2] = controls.into();
    operands.extend(literals);
}

/// In a kernel, the image's channel type says how a texel is extended.
fn drop_image_operands(operands: &mut Vec<Operand>, target: Version) {
    for operand in operands.iter_mut() {
        if let Operand::ImageOperands(mask) = operand {
            if target < (1, 4) {
                mask.remove(ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND);
            }
            if target < (1, 6) {
                mask.remove(ImageOperands::NONTEMPORAL);
            }
        }
    }
    operands.pop_if(|last| *last == Operand::ImageOperands(ImageOperands::empty()));
}

/// Makes a copy's two memory operands, for its target and its source, into one that holds for both.
fn merge_accesses(operands: &mut Vec<Operand>) {
    let accesses: Vec<_> = (operands.iter().enumerate())
        .filter_map(|(at, operand)| match (operand, operands.get(at + 1)) {
            (&Operand::MemoryAccess(mask), Some(&Operand::LiteralBit32(alignment))) => {
                Some((at, mask, alignment))
            }
            (&Operand::MemoryAccess(mask), _) => Some((at, mask, 1)),
            _ => None,
        })
        .collect();
    let [
        (start, target, target_alignment),
        (_, source, source_alignment),
    ] = accesses[..]
    else {
        return;
    };
    let mask = (target | source) & MemoryAccess::VOLATILE
        | target & source & MemoryAccess::NONTEMPORAL
        // Without an alignment, a driver may assume that of the type for both.
        | (target | source) & MemoryAccess::ALIGNED;
    operands.truncate(start);
    operands.push(mask.into());
    if mask.contains(MemoryAccess::ALIGNED) {
        operands.push(target_alignment.min(source_alignment).into());
    }
}
