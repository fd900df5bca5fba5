//! Appends instructions and simple control flow to a function's current block.

use spirv::{BuiltIn, GroupOperation, MemorySemantics, Op as Spv, Scope};

use super::{
    Access, Action, Edge, Exit, Function, Group, ObjectId, Op, OriginId, Ty, Value, Variable,
};

impl Function {
    /// Appends an instruction, unless it folds into another value.
    pub fn emit(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.fold(op, ty, args).unwrap_or_else(|| {
            let value = self.add(op, ty, args.to_vec());
            self.blocks[self.at].insts.push(value);
            value
        })
    }

    /// Makes an instruction stand for another value.
    pub fn make_copy(&mut self, value: Value, of: Value) {
        (self[value].op, self[value].args) = (Op::COPY, vec![of]);
    }

    pub fn end(&mut self, exit: Exit, edges: Vec<Edge>) {
        let block = &mut self.blocks[self.at];
        (block.exit, block.edges) = (exit, edges);
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.leaf(Op::Const(bits & ty.mask()), ty)
    }

    pub fn zero(&mut self, ty: Ty) -> Value {
        self.constant(ty, 0)
    }

    /// The value that names an object.
    pub fn name(&mut self, object: ObjectId) -> Value {
        self.constant(Ty::Object, object as u64)
    }

    /// An operation on two values of one type, which is the result's too unless it compares them.
    pub fn binary(&mut self, op: Spv, x: Value, y: Value) -> Value {
        let ty = self[x].ty;
        let compares = (Spv::IEqual as u32..=Spv::SLessThanEqual as u32).contains(&(op as u32));
        let result = if compares { Ty::Bool(ty.lanes()) } else { ty };
        self.emit(Op::Core(op), result, &[x, y])
    }

    /// Like [`binary`](Self::binary), with a constant.
    pub fn immediate(&mut self, op: Spv, x: Value, bits: u64) -> Value {
        let y = self.constant(self[x].ty, bits);
        self.binary(op, x, y)
    }

    pub fn and(&mut self, x: Value, y: Value) -> Value {
        self.binary(Spv::LogicalAnd, x, y)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Core(Spv::Select), self[yes].ty, &[condition, yes, no])
    }

    /// One where a condition holds, and else zero.
    pub fn one_if(&mut self, condition: Value, ty: Ty) -> Value {
        let (one, zero) = (self.constant(ty, 1), self.zero(ty));
        self.select(condition, one, zero)
    }

    /// Integers at another width.
    pub fn resize(&mut self, x: Value, ty: Ty, is_signed: bool) -> Value {
        let extends_sign = is_signed && ty.bits() > self[x].ty.bits();
        let op = if extends_sign {
            Spv::SConvert
        } else {
            Spv::UConvert
        };
        self.emit(Op::Convert(op, None, false), ty, &[x])
    }

    pub fn bitcast(&mut self, x: Value, ty: Ty) -> Value {
        self.emit(Op::Core(Spv::Bitcast), ty, &[x])
    }

    pub fn extract(&mut self, x: Value, lane: u8) -> Value {
        self.emit(Op::Extract(lane), self[x].ty.element(), &[x])
    }

    pub fn insert(&mut self, vector: Value, lane: u8, x: Value) -> Value {
        self.emit(Op::Insert(lane), self[vector].ty, &[vector, x])
    }

    pub fn lanes(&mut self, x: Value) -> Vec<Value> {
        let lanes = 0..self[x].ty.lanes();
        lanes.map(|lane| self.extract(x, lane)).collect()
    }

    /// The vector of these scalars, or the one scalar.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        let ty = self[lanes[0]].ty.with_lanes(lanes.len() as u8);
        let start = self.constant(ty, self.bits(lanes[0]).unwrap_or(0));
        (0..)
            .zip(lanes)
            .fold(start, |vector, (lane, &x)| self.insert(vector, lane, x))
    }

    pub fn built_in(&mut self, built_in: BuiltIn, axis: u8) -> Value {
        use BuiltIn::*;
        match (built_in, self.group_size) {
            (WorkgroupSize | EnqueuedWorkgroupSize, Some(size)) => {
                self.constant(Ty::U64, size[usize::from(axis)].into())
            }
            _ if describes_grid(built_in) => self.leaf(Op::BuiltIn(built_in, axis), Ty::U64),
            _ => self.leaf(Op::BuiltIn(built_in, axis), Ty::U32),
        }
    }

    /// The number of work-items in a group.
    pub fn group_items(&mut self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.built_in(BuiltIn::WorkgroupSize, axis));
        let plane = self.binary(Spv::IMul, x, y);
        self.binary(Spv::IMul, plane, z)
    }

    /// A barrier of the group that orders local memory, and global memory too if `is_global`.
    pub fn barrier(&mut self, is_global: bool, origin: OriginId) {
        let mut fences =
            MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
        fences.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, is_global);
        let args = [Scope::Workgroup as u32, fences.bits()];
        let args = args.map(|bits| self.constant(Ty::U32, bits.into()));
        let group = Group {
            op: Spv::ControlBarrier,
            scope: Scope::Workgroup,
            operation: None,
            origin,
        };
        self.emit(Op::Group(group), Ty::Void, &args);
    }

    /// The reduction of `x` over the group.
    pub fn reduce(&mut self, op: Spv, x: Value, origin: OriginId) -> Value {
        let group = Group {
            op,
            scope: Scope::Workgroup,
            operation: Some(GroupOperation::Reduce),
            origin,
        };
        self.emit(Op::Group(group), self[x].ty, &[x])
    }

    /// A store by the checker's own code.
    pub fn store_trusted(&mut self, object: ObjectId, offset: Value, value: Value) {
        let access = Access::trusted(Action::Store, self[value].ty);
        let args = [self.name(object), offset, value];
        self.emit(Op::Memory(access), Ty::Void, &args);
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.emit(Op::Get(variable), self.variables[variable as usize], &[])
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.emit(Op::Set(variable), Ty::Void, &[value]);
    }

    /// Runs one of two pieces of code, and returns its value, which is of type `ty`.
    pub fn either(
        &mut self,
        condition: Value,
        ty: Ty,
        mut side: impl FnMut(&mut Self, bool) -> Value,
    ) -> Value {
        self.choose(Exit::Branch(condition), 2, ty, |f, index| {
            side(f, index == 0)
        })
    }

    /// Runs code only if a condition holds.
    pub fn when(&mut self, condition: Value, mut then: impl FnMut(&mut Self)) {
        self.either(condition, Ty::Void, |f, holds| {
            if holds {
                then(f);
            }
            condition
        });
    }

    /// Ends the block with `exit`, whose `count` edges each run a piece of code and then meet.
    pub fn choose(
        &mut self,
        exit: Exit,
        count: usize,
        ty: Ty,
        mut side: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        let sides: Vec<_> = (0..count).map(|_| self.add_block()).collect();
        let join = self.add_block();
        self.end(exit, sides.iter().copied().map(Edge::to).collect());
        for (index, block) in sides.into_iter().enumerate() {
            self.at = block;
            let value = Some(side(self, index)).filter(|_| ty != Ty::Void);
            self.end(
                Exit::Jump,
                vec![Edge::with(join, value.into_iter().collect())],
            );
        }
        self.at = join;
        match ty {
            Ty::Void => self.zero(ty),
            _ => self.add_param(join, ty),
        }
    }

    /// Runs `body` for each number from `start` on, by `step`, while that is below `end`.
    pub fn count(&mut self, [start, end, step]: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        let [header, inside, after] = [(); 3].map(|()| self.add_block());
        self.end(Exit::Jump, vec![Edge::with(header, vec![start])]);
        self.at = header;
        let index = self.add_param(header, self[start].ty);
        let goes_on = self.binary(Spv::ULessThan, index, end);
        self.end(
            Exit::Branch(goes_on),
            vec![Edge::to(inside), Edge::to(after)],
        );
        self.at = inside;
        body(self, index);
        let next = self.binary(Spv::IAdd, index, step);
        self.end(Exit::Jump, vec![Edge::with(header, vec![next])]);
        self.at = after;
    }
}

/// Whether a built-in is a size of the grid or a position in it. Those have 64 bits.
pub(in crate::check) fn describes_grid(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    has_three_axes(built_in) || matches!(built_in, LocalInvocationIndex | GlobalLinearId)
}

/// Whether a built-in has a value for each axis of the grid.
pub(in crate::check) fn has_three_axes(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        GlobalInvocationId
            | LocalInvocationId
            | WorkgroupId
            | GlobalSize
            | GlobalOffset
            | NumWorkgroups
            | WorkgroupSize
            | EnqueuedWorkgroupSize
    )
}
