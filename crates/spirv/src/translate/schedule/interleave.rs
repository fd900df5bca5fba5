//! Joins the narrow fields that a work-item loads or stores side by side, such as the channels of a
//! pixel, into one word. Vectors of words need no shuffles.

use std::collections::{BTreeMap, HashMap};

use super::stride::Class;
use crate::translate::ir::{Access, Builder, ENTRY, Function, Op, Ty, Value};

/// Accesses that fill a word between them, each with its offset into that.
#[derive(Clone)]
struct Word {
    base: Value,
    start: u64,
    ty: Ty,
    /// In the order of the block.
    fields: Vec<(Value, u64)>,
}

/// Returns the function, and whether it changed.
pub(super) fn join_fields(function: Function, classes: &[Class]) -> (Function, bool) {
    let (mut b, mut changed) = (
        Builder {
            function,
            block: ENTRY,
        },
        false,
    );
    for block in 0..b.function.blocks.len() {
        let insts = std::mem::take(&mut b.function.blocks[block].insts);
        let words = words(&b.function, &insts, classes);
        let word_of: HashMap<Value, &Word> = words
            .iter()
            .flat_map(|word| word.fields.iter().map(move |&(field, _)| (field, word)))
            .collect();
        changed |= !words.is_empty();
        b.block = block;
        for inst in insts {
            match word_of.get(&inst) {
                None => b.function.blocks[block].insts.push(inst),
                Some(word) if b.ty(inst) != Ty::Void && word.fields[0].0 == inst => {
                    load(&mut b, word)
                }
                Some(word)
                    if b.ty(inst) == Ty::Void && word.fields[word.fields.len() - 1].0 == inst =>
                {
                    store(&mut b, word)
                }
                Some(_) => {}
            }
        }
    }
    (b.function, changed)
}

fn load(b: &mut Builder, word: &Word) {
    let address = b.offset(word.base, word.start);
    let whole = b.load(address, word.ty, Access::aligned(1));
    for &(field, offset) in &word.fields {
        let shifted = b.part(whole, offset, word.ty);
        (b.function[field].op, b.function[field].args) = (Op::Truncate, vec![shifted]);
        b.function.blocks[b.block].insts.push(field);
    }
}

fn store(b: &mut Builder, word: &Word) {
    let parts: Vec<_> = word
        .fields
        .iter()
        .map(|&(field, offset)| (b.function[field].args[1], offset))
        .collect();
    let (whole, address) = (b.join(&parts, word.ty), b.offset(word.base, word.start));
    b.store(address, whole, Access::aligned(1));
}

/// The words in a block. Loads move up to the first of theirs, and stores down to the last, so no
/// other access that could overlap may lie between.
fn words(function: &Function, insts: &[Value], classes: &[Class]) -> Vec<Word> {
    let is_load = |inst: Value| {
        matches!(
            function[inst].op,
            Op::Load(Access {
                volatile: false,
                ..
            })
        )
    };
    let is_store = |inst: Value| {
        matches!(
            function[inst].op,
            Op::Store(Access {
                volatile: false,
                ..
            })
        )
    };
    let address = |inst: Value| function.split_address(function[inst].args[0]);
    let accesses: Vec<Value> = insts
        .iter()
        .copied()
        .filter(|&inst| is_load(inst) || function[inst].op.has_effect())
        .collect();
    let together = |&a: &Value, &b: &Value| {
        is_load(a) && is_load(b) || is_store(a) && is_store(b) && address(a).0 == address(b).0
    };
    let mut words = Vec::new();
    for series in accesses
        .chunk_by(together)
        .filter(|series| series.len() > 1)
    {
        let mut by_base: BTreeMap<Value, Vec<Value>> = BTreeMap::new();
        series
            .iter()
            .for_each(|&inst| by_base.entry(address(inst).0).or_default().push(inst));
        words.extend(
            by_base
                .into_iter()
                .filter_map(|(base, fields)| word(function, base, &fields, classes)),
        );
    }
    words
}

fn word(function: &Function, base: Value, fields: &[Value], classes: &[Class]) -> Option<Word> {
    let Class::Affine(stride @ (2 | 4 | 8)) = classes[base.index()] else {
        return None;
    };
    let offset = |field: Value| function.split_address(function[field].args[0]).1;
    let start = fields.iter().map(|&field| offset(field)).min()?;
    let mut covered = 0u32;
    for &field in fields {
        let ty = function[*function[field].args.get(1).unwrap_or(&field)].ty;
        let at = offset(field) - start;
        let bytes =
            (matches!(ty, Ty::I8 | Ty::I16) && at < 8).then(|| ((1 << ty.bytes()) - 1) << at)?;
        if covered & bytes != 0 {
            return None;
        }
        covered |= bytes;
    }
    (fields.len() > 1 && covered == (1 << stride) - 1).then(|| Word {
        base,
        start,
        ty: Ty::integer(stride as u64),
        fields: fields
            .iter()
            .map(|&field| (field, offset(field) - start))
            .collect(),
    })
}
