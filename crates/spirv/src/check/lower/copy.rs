//! Copies of memory, by one work-item or by several. Each becomes loads and stores, which are checked
//! like any others.

use spirv::{BuiltIn, Op as Spv, Scope, StorageClass};

use super::Lowerer;
use super::memory::{Pointer, aligned};
use super::values::{Leaf, expect};
use crate::Scalar;
use crate::binary::{Id, Instruction};
use crate::check::ir::{Edge, Exit, Kind, Part, Ty, Value};
use crate::error::{Result, unsupported};
use crate::read::types::Shape;

/// A copy of more pieces than this is a loop, unless it holds pointers.
const UNROLLED_PIECES: u64 = 128;

/// One side of a copy, and the alignment that it is said to have.
type Side = (Pointer, u64);

impl Lowerer<'_> {
    /// Parts that cover every byte of a type, its padding too. Halves and booleans move as integers,
    /// and so do pointers unless `keeps_pointers`.
    pub(super) fn pieces(&mut self, ty: Id, keeps_pointers: bool) -> Result<Vec<Leaf>> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        let pad = |pieces: &mut Vec<Leaf>, mut from: u64, to: u64| {
            while from < to {
                let size = aligned(4, from).min(1 << (to - from).ilog2());
                pieces.push(Leaf::data(Ty::integer(size), from));
                from += size;
            }
        };
        for &leaf in self.leaves(ty)?.iter() {
            let piece = match (leaf.part, leaf.ty) {
                (Part::Object, _) if !keeps_pointers => continue,
                (Part::Offset, ty) if !keeps_pointers => Leaf::data(ty, leaf.offset),
                (_, Ty::Bool(_) | Ty::Number(Scalar::Half, _)) => {
                    Leaf::data(leaf.ty.as_integers(), leaf.offset)
                }
                _ => leaf,
            };
            // Clang moves three lanes as four.
            let ty = piece.ty.with_lanes(piece.ty.lanes().next_power_of_two());
            pad(&mut pieces, end, piece.offset);
            pieces.push(Leaf { ty, ..piece });
            end = piece.offset + ty.bytes();
        }
        pad(&mut pieces, end, self.size_of(ty)?);
        self.budget.spend(16 * pieces.len())?;
        Ok(pieces)
    }

    pub(super) fn copy_instruction(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        let (to_id, from_id) = (inst.word(0)?, inst.word(1)?);
        let ((to, target), (from, source)) = (self.pointer(to_id)?, self.pointer(from_id)?);
        let (size, operands) = match op {
            Spv::CopyMemorySized => (self.integer(inst.word(2)?, Ty::U64, false)?, inst.rest(3)),
            _ => (
                self.f.constant(Ty::U64, self.size_of(target)?),
                inst.rest(2),
            ),
        };
        let (align, _) = self.memory_operands(target, operands)?;
        // Clang's own back end may state the alignment of the target alone.
        let source_align = match operands.get(2..).unwrap_or_default() {
            [] if self.module.llvm_backend().is_none() => align,
            rest => self.memory_operands(source, rest)?.0,
        };
        let mut types = Vec::new();
        for id in [to_id, from_id] {
            let uncast = self.operand(id)?.uncast;
            types.extend(
                self.module
                    .types
                    .pointer(uncast)
                    .map(|(_, pointee)| pointee),
            );
        }
        self.copy((to, align), (from, source_align), size, &types)
    }

    pub(super) fn copy_whole(&mut self, to: Pointer, from: Pointer, ty: Id) -> Result<()> {
        let layout = self.module.types.get(ty)?;
        let size = self.f.constant(Ty::U64, layout.size);
        self.copy((to, layout.align), (from, 1), size, &[ty])
    }

    /// Copies `size` bytes. One of `types` may tell what they hold.
    fn copy(&mut self, to: Side, from: Side, size: Value, types: &[Id]) -> Result<()> {
        let known = self.f.bits(size);
        let unit = aligned(to.1 | 8, known.unwrap_or(1));
        let is_short = known.is_some_and(|size| size / unit <= UNROLLED_PIECES);
        let mut pieces = None;
        for &ty in types {
            let layout = self.module.types.get(ty)?;
            if Some(layout.size) == known && (layout.holds_pointer || is_short && pieces.is_none())
            {
                pieces = Some(self.pieces(ty, true)?);
            }
        }
        let piece = |offset| Leaf::data(Ty::integer(unit), offset);
        match (pieces, known) {
            (Some(pieces), _) => self.move_pieces(to, from, &pieces),
            (None, Some(size)) if is_short => {
                let pieces: Vec<_> = (0..size).step_by(unit as usize).map(piece).collect();
                self.move_pieces(to, from, &pieces);
            }
            _ => {
                let (start, step) = (self.f.zero(Ty::U64), self.f.constant(Ty::U64, unit));
                self.repeat([start, size, step], |lowerer, at| {
                    let [to, from] = [to, from].map(|(pointer, align)| {
                        (lowerer.advance(pointer, at, 1), aligned(align, unit))
                    });
                    lowerer.move_pieces(to, from, &[piece(0)]);
                });
            }
        }
        Ok(())
    }

    fn move_pieces(&mut self, (to, to_align): Side, (from, from_align): Side, pieces: &[Leaf]) {
        let values = pieces.iter().map(|&piece| {
            (self.constant_piece(from, piece))
                .unwrap_or_else(|| self.load_leaf(from, piece, from_align, false))
        });
        for (value, &piece) in values.collect::<Vec<_>>().into_iter().zip(pieces) {
            self.store_leaf(to, piece, value, to_align, false);
        }
    }

    /// A piece of a constant, as in the copy that `int sums[4] = {0}` is.
    fn constant_piece(&mut self, from: Pointer, piece: Leaf) -> Option<Value> {
        let Kind::Variable(index, true) = self.f.objects[self.f.object(from.object)?].kind else {
            return None;
        };
        let (variable, size) = (&self.program.variables[index], piece.ty.element().bytes());
        let start = self.f.bits(from.offset)?.checked_add(piece.offset)?;
        if variable.holds_address || start.checked_add(piece.ty.bytes())? > variable.object.size {
            return None;
        }
        let byte = |at: u64| u64::from(variable.bytes.get(at as usize).copied().unwrap_or(0));
        let mut lanes = Vec::new();
        for at in (start..start + piece.ty.bytes()).step_by(size as usize) {
            let bits = (at..at + size)
                .rev()
                .fold(0, |bits, at| bits << 8 | byte(at));
            if bits != 0 && piece.part != Part::Data {
                return None;
            }
            lanes.push(self.f.constant(piece.ty.element(), bits));
        }
        Some(self.f.vector(&lanes))
    }

    /// Lowers `body` for each number from a start, while it is below an end, by a step.
    fn repeat(&mut self, bounds: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        let mut inside = None;
        self.f
            .count(bounds, |f, index| inside = Some((f.at, index)));
        let (after, (block, index)) = (self.f.at, inside.expect("the body is always made"));
        let rest = self.f.split_block(block, 0);
        self.f.at = block;
        body(self, index);
        self.f.end(Exit::Jump, vec![Edge::to(rest)]);
        self.f.at = after;
    }

    /// The group copies at once, each work-item a share. Waiting for the event is a barrier.
    pub(super) fn copy_together(&mut self, inst: Instruction<'_>) -> Result<()> {
        if self.scope(inst.word(2)?)? != Scope::Workgroup {
            return Err(unsupported!("only a whole group can copy asynchronously"));
        }
        let ((to, mut element), (from, _)) =
            (self.pointer(inst.word(3)?)?, self.pointer(inst.word(4)?)?);
        while let Shape::Array { element: inner, .. } = self.module.types.get(element)?.shape {
            element = inner;
        }
        let (pieces, layout) = (
            self.pieces(element, false)?,
            self.module.types.get(element)?,
        );
        let mut strides = [
            self.integer(inst.word(6)?, Ty::U64, false)?,
            self.f.constant(Ty::U64, 1),
        ];
        // The stride applies to the side in global memory.
        let target = self.operand(inst.word(3)?)?.ty;
        if self.module.types.pointer(target)?.0 == StorageClass::Workgroup {
            strides.reverse();
        }
        let first = self.f.built_in(BuiltIn::LocalInvocationIndex, 0);
        let bounds = [
            first,
            self.integer(inst.word(5)?, Ty::U64, false)?,
            self.f.group_items(),
        ];
        self.repeat(bounds, |lowerer, index| {
            let [to, from] = [(to, strides[0]), (from, strides[1])].map(|(pointer, stride)| {
                let index = lowerer.f.binary(Spv::IMul, index, stride);
                (lowerer.advance(pointer, index, layout.size), layout.align)
            });
            lowerer.move_pieces(to, from, &pieces);
        });
        Ok(())
    }

    /// The places of a block of Intel's. Neighbouring work-items take neighbouring elements, and each
    /// next lane lies a sub-group further on.
    fn block_places(&mut self, pointer: Id, ty: Ty) -> Result<Vec<Pointer>> {
        expect(matches!(ty, Ty::Number(..)))?;
        let (start, size) = (self.pointer(pointer)?.0, ty.element().bytes());
        let [lane, width] =
            [BuiltIn::SubgroupLocalInvocationId, BuiltIn::SubgroupMaxSize].map(|which| {
                let value = self.f.built_in(which, 0);
                self.f.resize(value, Ty::U64, false)
            });
        let first = self.advance(start, lane, size);
        let rows = 0..u64::from(ty.lanes());
        Ok(rows
            .map(|row| self.advance(first, width, row * size))
            .collect())
    }

    pub(super) fn block_read(&mut self, result: Id, pointer: Id) -> Result<Value> {
        let ty = self.plain_type(result)?;
        let (leaf, places) = (Leaf::data(ty.element(), 0), self.block_places(pointer, ty)?);
        let load = |at| self.load_leaf(at, leaf, leaf.ty.bytes(), false);
        let lanes: Vec<_> = places.into_iter().map(load).collect();
        Ok(self.f.vector(&lanes))
    }

    pub(super) fn block_write(&mut self, pointer: Id, data: Id) -> Result<()> {
        let data = self.value(data)?;
        let (ty, lanes) = (self.f[data].ty, self.f.lanes(data));
        let leaf = Leaf::data(ty.element(), 0);
        for (at, lane) in self.block_places(pointer, ty)?.into_iter().zip(lanes) {
            self.store_leaf(at, leaf, lane, leaf.ty.bytes(), false);
        }
        Ok(())
    }
}
