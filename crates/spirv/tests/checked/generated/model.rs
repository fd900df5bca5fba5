//! A plain interpreter for the generated kernels. It notes every access outside an array.

use std::collections::{BTreeSet, HashSet};

use super::program::*;

/// More iterations than this in one work-item count as a loop without an end.
const ITERATIONS: usize = 400;

#[derive(Clone, Debug)]
pub struct Launch {
    pub group: usize,
    pub groups: usize,
    pub offset: usize,
    pub scalars: [i32; SCALARS],
    /// The lengths of the three buffers.
    pub lengths: [i128; 3],
}

/// What an array that is only read holds. Small numbers make useful indices.
pub fn element(array: usize, index: i128) -> u32 {
    match array {
        SHARED => 2 * index as u32,
        TABLE => index as u32,
        _ => (index * 5 + 3 * array as i128 + 2) as u32 % 7,
    }
}

#[derive(Default)]
pub struct Expected {
    pub sums: Vec<u32>,
    pub marks: BTreeSet<i128>,
    /// The start of each message that the launch may give.
    pub faults: HashSet<String>,
    /// One more than the greatest index into each buffer.
    pub needed: [i128; 3],
    pub most_iterations: usize,
}

/// How a block is left early.
enum Leave {
    Break,
    Continue,
    Endless,
}

struct WorkItem<'a> {
    launch: &'a Launch,
    expected: &'a mut Expected,
    ids: [usize; IDS.len()],
    variables: Vec<i128>,
    pointers: [(usize, i128); 2],
    own: [u32; FIXED as usize],
    sum: u32,
    iterations: usize,
}

/// What a launch does, unless a loop in it seems to have no end.
pub fn run(program: &Program, launch: &Launch) -> Option<Expected> {
    let (mut expected, items) = (Expected::default(), launch.group * launch.groups);
    for item in 0..items {
        let mut item = WorkItem {
            launch,
            expected: &mut expected,
            ids: [
                launch.offset + item,
                item % launch.group,
                item / launch.group,
                launch.group,
                items,
            ],
            variables: vec![0; program.variables],
            pointers: [(0, 0), (1, 0)],
            own: [0; FIXED as usize],
            sum: 1,
            iterations: 0,
        };
        item.block(&program.body).ok()?;
        let (sum, iterations) = (item.sum, item.iterations);
        expected.sums.push(sum);
        expected.most_iterations = expected.most_iterations.max(iterations);
    }
    Some(expected)
}

fn wrap(number: i128, Ty { bits, is_signed }: Ty) -> i128 {
    let top = number << (128 - bits);
    if is_signed {
        top >> (128 - bits)
    } else {
        (top as u128 >> (128 - bits)) as i128
    }
}

impl WorkItem<'_> {
    /// The array and the index that a base and a number lead to. Addresses have 64 bits.
    fn locate(&self, base: Base, by: i128) -> (usize, i128) {
        let (array, start) = match base {
            Base::Array(array) => (array, 0),
            Base::Pointer(pointer) => self.pointers[pointer],
        };
        (
            array,
            wrap(
                start + by,
                Ty {
                    bits: 62,
                    is_signed: true,
                },
            ),
        )
    }

    fn is_inside(&mut self, (array, index): (usize, i128), verb: &str) -> bool {
        if let Some(needed) = self.expected.needed.get_mut(array) {
            *needed = (index + 1).max(*needed);
        }
        let is_inside =
            (0..self.launch.lengths.get(array).copied().unwrap_or(FIXED)).contains(&index);
        if !is_inside {
            self.expected.faults.insert(format!(
                "work-item {} {verb} {}[{index}]",
                self.ids[0], ARRAYS[array]
            ));
        }
        is_inside
    }

    fn value(&mut self, expression: &Expression) -> i128 {
        match expression {
            Expression::Constant(number) => *number,
            Expression::Id(id) => self.ids[*id] as i128,
            Expression::Scalar(index) => self.launch.scalars[*index].into(),
            Expression::Variable(index) => self.variables[*index],
            Expression::Load(base, index) => {
                let index = self.value(index);
                let place @ (array, index) = self.locate(*base, index);
                match self.is_inside(place, "reads") {
                    true if array == OWN => self.own[index as usize].into(),
                    true => element(array, index).into(),
                    false => 0,
                }
            }
            Expression::Cast(ty, x) => wrap(self.value(x), *ty),
            Expression::Choice(ty, parts) => {
                let side = if self.value(&parts[0]) != 0 { 1 } else { 2 };
                wrap(self.value(&parts[side]), *ty)
            }
            Expression::Binary("&&", _, sides) => {
                (self.value(&sides[0]) != 0 && self.value(&sides[1]) != 0).into()
            }
            Expression::Binary("||", _, sides) => {
                (self.value(&sides[0]) != 0 || self.value(&sides[1]) != 0).into()
            }
            Expression::Binary(op, ty, sides) => {
                let [x, y] = [0, 1].map(|side| wrap(self.value(&sides[side]), *ty));
                wrap(apply(op, x, y), *ty)
            }
        }
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), Leave> {
        block
            .iter()
            .try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Leave> {
        match statement {
            Statement::Use(value) => {
                self.sum = self
                    .sum
                    .wrapping_mul(31)
                    .wrapping_add(self.value(value) as u32)
            }
            Statement::Store(array, index) => {
                let index = self.value(index);
                let place @ (_, index) = self.locate(Base::Array(*array), index);
                match self.is_inside(place, "writes") {
                    true if *array == OWN => self.own[index as usize] = self.sum,
                    true => drop(self.expected.marks.insert(index)),
                    false => {}
                }
            }
            Statement::Let(variable, ty, value) => {
                self.variables[*variable] = wrap(self.value(value), *ty)
            }
            Statement::Point(pointer, base, by) => {
                let by = self.value(by);
                self.pointers[*pointer] = self.locate(*base, by);
            }
            Statement::If(test, yes, no) => {
                let holds = self.value(test) != 0;
                self.block(if holds { yes } else { no })?;
            }
            Statement::For {
                variable,
                ty,
                start,
                condition,
                next,
                body,
            } => {
                self.variables[*variable] = wrap(self.value(start), *ty);
                while self.value(condition) != 0 {
                    self.iterations += 1;
                    match self.block(body) {
                        _ if self.iterations > ITERATIONS => return Err(Leave::Endless),
                        Err(Leave::Break) => break,
                        _ => self.variables[*variable] = wrap(self.value(next), *ty),
                    }
                }
            }
            Statement::BreakIf(test) if self.value(test) != 0 => return Err(Leave::Break),
            Statement::ContinueIf(test) if self.value(test) != 0 => return Err(Leave::Continue),
            Statement::BreakIf(_) | Statement::ContinueIf(_) => {}
        }
        Ok(())
    }
}

fn apply(op: &str, x: i128, y: i128) -> i128 {
    match op {
        "+" => x + y,
        "-" => x - y,
        "*" => x.wrapping_mul(y),
        "/" => x / y,
        "%" => x % y,
        "&" => x & y,
        "|" => x | y,
        "^" => x ^ y,
        "<<" => x << y,
        ">>" => x >> y,
        "min" => x.min(y),
        "max" => x.max(y),
        "<" => (x < y).into(),
        "<=" => (x <= y).into(),
        ">" => (x > y).into(),
        ">=" => (x >= y).into(),
        "==" => (x == y).into(),
        _ => (x != y).into(),
    }
}
