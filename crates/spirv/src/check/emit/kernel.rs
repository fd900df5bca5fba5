//! Writes one kernel: its parameters, the start of each object, and its blocks.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::{replace, take};

use spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute,
    LoopControl, Op as Spv, SamplerAddressingMode, StorageClass,
};

use super::{Section, Writer, literal, string};
use crate::binary::Id;
use crate::check::Verdict;
use crate::check::ir::{
    BlockId, ENTRY, Exit, Flow, Function, Kind, ObjectId, Op, Sampler, Ty, Value,
};
use crate::error::Result;
use crate::limits::Budget;
use crate::{Kernel, ParameterKind, Type};

pub(super) struct KernelWriter<'w, 'a> {
    pub w: &'w mut Writer<'a>,
    pub f: &'w Function,
    signature: &'w Kernel,
    /// The kernel's own parameters, and then the hidden ones.
    parameters: Vec<Id>,
    /// The hidden parameter with the extent of each pointer.
    extents: HashMap<usize, Id>,
    ids: HashMap<Value, Id>,
    starts: HashMap<ObjectId, Id>,
    interface: BTreeSet<Id>,
    variables: Section,
    /// What runs first, and computes all leaves and starts.
    prologue: Section,
    /// The block being written.
    pub code: Section,
}

impl Writer<'_> {
    pub fn add_kernel(
        &mut self,
        f: &mut Function,
        signature: &Kernel,
        may_contract: bool,
        budget: &Budget,
    ) -> Result<()> {
        // A phi has one value for each block that leads to its own.
        for id in 0..f.blocks.len() {
            let mut seen = HashSet::new();
            for (index, target) in f.blocks[id].targets().enumerate().collect::<Vec<_>>() {
                if !seen.insert(target) && !f.blocks[target].params.is_empty() {
                    f.split_edge(id, index);
                }
            }
        }
        let flow = Flow::of(f, budget)?;
        let hints = loop_hints(f, &flow, budget)?;
        let (id, void) = (self.id(), self.ty(Ty::Void));
        let mut kernel = KernelWriter {
            w: self,
            f,
            signature,
            parameters: Vec::new(),
            extents: HashMap::new(),
            ids: HashMap::new(),
            starts: HashMap::new(),
            interface: BTreeSet::new(),
            variables: Section::default(),
            prologue: Section::default(),
            code: Section::default(),
        };
        let types = kernel.declare_parameters();
        let blocks = kernel.blocks(&flow, &hints);
        let KernelWriter {
            parameters,
            interface,
            ..
        } = kernel;
        let ty = self.declare_type(Spv::TypeFunction, &[&[void], &types[..]].concat());
        self.functions.push(Spv::Function, &[void, id, 0, ty]);
        for (ty, parameter) in types.into_iter().zip(parameters) {
            self.functions
                .push(Spv::FunctionParameter, &[ty, parameter]);
        }
        self.functions.append(blocks);
        self.functions.push(Spv::FunctionEnd, &[]);
        let entry = [
            vec![ExecutionModel::Kernel as u32, id],
            string(&signature.name),
            Vec::from_iter(interface),
        ];
        self.entry_points.push(Spv::EntryPoint, &entry.concat());
        let modes = [
            (
                ExecutionMode::LocalSize,
                signature.required_group_size.map(Vec::from),
            ),
            (
                ExecutionMode::SubgroupSize,
                signature.required_sub_group_size.map(|size| vec![size]),
            ),
            (
                ExecutionMode::ContractionOff,
                (!may_contract).then(Vec::new),
            ),
        ];
        for (mode, operands) in modes {
            operands.into_iter().for_each(|operands| {
                self.modes.push(
                    Spv::ExecutionMode,
                    &[vec![id, mode as u32], operands].concat(),
                )
            });
        }
        if signature.required_sub_group_size.is_some() {
            self.capabilities.insert(Capability::SubgroupDispatch);
            self.minor_version = self.minor_version.max(1);
        }
        Ok(())
    }
}

/// For each header whose source spoke of unrolling, a block after its loop, a latch and the hint.
type Hints = HashMap<BlockId, (BlockId, BlockId, LoopControl)>;

fn loop_hints(f: &Function, flow: &Flow, budget: &Budget) -> Result<Hints> {
    let (mut hints, mut merges) = (Hints::new(), HashSet::new());
    for cycle in flow.loops(budget)?.all {
        let Some(unrolls) = f.blocks[cycle.header].unroll else {
            continue;
        };
        let mut targets = cycle.blocks.iter().flat_map(|&id| f.blocks[id].targets());
        if let Some(after) = targets.find(|&to| !cycle.contains(to) && merges.insert(to)) {
            let control = if unrolls {
                LoopControl::UNROLL
            } else {
                LoopControl::DONT_UNROLL
            };
            hints.insert(cycle.header, (after, cycle.latches[0], control));
        }
    }
    Ok(hints)
}

/// The type of a parameter that is passed as itself, and not as a pointer to a copy.
fn direct_type(kind: ParameterKind) -> Option<Ty> {
    match kind {
        ParameterKind::Value(Type::Scalar(scalar)) => Some(Ty::Number(scalar, 1)),
        ParameterKind::Value(Type::Vector(scalar, lanes)) => Some(Ty::Number(scalar, lanes as u8)),
        _ => None,
    }
}

/// The integer of which a struct of this size is declared to be an array.
fn unit_of(size: u64) -> Ty {
    Ty::integer(1 << (size | 8).trailing_zeros())
}

impl KernelWriter<'_, '_> {
    /// Returns the type of each.
    fn declare_parameters(&mut self) -> Vec<Id> {
        let (mut types, w) = (Vec::new(), &mut *self.w);
        let objects = self
            .f
            .objects
            .iter()
            .filter(|object| matches!(object.kind, Kind::Parameter(..)));
        let objects: HashMap<_, _> = objects.map(|object| (object.parameter, object)).collect();
        for (index, parameter) in self.signature.parameters.iter().enumerate() {
            let id = w.id();
            self.parameters.push(id);
            types.push(match parameter.kind {
                kind if let Some(ty) = direct_type(kind) => w.ty(ty),
                ParameterKind::Value(value) => {
                    let (size, unit) = (value.size() as u64, unit_of(value.size() as u64));
                    let members =
                        Vec::from_iter((size > 0).then(|| w.array_type(unit, size / unit.bytes())));
                    w.decorate(
                        id,
                        Decoration::FuncParamAttr,
                        &[FunctionParameterAttribute::ByVal as u32],
                    );
                    let pointee = w.declare_type(Spv::TypeStruct, &members);
                    w.pointer_type(StorageClass::Function, pointee)
                }
                ParameterKind::Pointer { .. } => match objects[&Some(index)] {
                    object if object.is_buffer() => w.pointer_to(
                        object.class().unwrap_or(StorageClass::CrossWorkgroup),
                        Ty::U8,
                    ),
                    // A driver aligns local memory for the type that its parameter points to.
                    object => {
                        let pointee = Ty::U64.with_lanes(object.align.div_ceil(8).max(2) as u8);
                        w.decorate(id, Decoration::Alignment, &[pointee.bytes() as u32]);
                        w.pointer_to(StorageClass::Workgroup, pointee)
                    }
                },
                ParameterKind::Image(image) => w.image_type(image),
                ParameterKind::Sampler => w.sampler_type(),
            });
        }
        let bounded = (0..types.len()).filter(|&index| objects.contains_key(&Some(index)));
        self.extents = bounded.clone().map(|index| (index, w.id())).collect();
        let [mode, record] = [w.id(), w.id()];
        let name = [vec![mode], string(Verdict::PARAMETER)];
        w.names.push(Spv::Name, &name.concat());
        let extents = bounded.map(|index| self.extents[&index]);
        self.parameters.extend(extents.chain([mode, record]));
        types.extend(vec![w.ty(Ty::U64); self.extents.len()]);
        types.extend([
            w.ty(Ty::U32),
            w.pointer_to(StorageClass::CrossWorkgroup, Ty::U64),
        ]);
        types
    }

    fn blocks(&mut self, flow: &Flow, hints: &Hints) -> Section {
        let f = self.f;
        let labels: Vec<_> = (0..f.blocks.len())
            .map(|id| {
                if flow.graph.contains(id) {
                    self.w.id()
                } else {
                    0
                }
            })
            .collect();
        let (mut bodies, mut phis) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for &id in &flow.graph.order {
            let (block, mut label) = (&f.blocks[id], labels[id]);
            self.ids
                .extend(block.params.iter().map(|&param| (param, self.w.id())));
            if let Some(&(after, latch, control)) = hints.get(&id) {
                label = self.w.id();
                self.code.push(
                    Spv::LoopMerge,
                    &[labels[after], labels[latch], control.bits()],
                );
                self.code.push(Spv::Branch, &[label]);
                self.code.push(Spv::Label, &[label]);
            }
            for &value in &block.insts {
                let result = self.instruction(value);
                self.ids.insert(value, result);
            }
            for edge in &block.edges {
                for (&param, &arg) in f.blocks[edge.target].params.iter().zip(&edge.args) {
                    phis.entry(param).or_default().extend([self.id(arg), label]);
                }
            }
            self.exit(id, &labels);
            bodies.push(take(&mut self.code));
        }
        let mut all = Section::default();
        for (&id, body) in flow.graph.order.iter().zip(bodies) {
            all.push(Spv::Label, &[labels[id]]);
            if id == ENTRY {
                all.append(take(&mut self.variables));
                all.append(take(&mut self.prologue));
            }
            for param in &f.blocks[id].params {
                all.push(
                    Spv::Phi,
                    &[
                        &[self.w.ty(f[*param].ty), self.ids[param]],
                        &phis[param][..],
                    ]
                    .concat(),
                );
            }
            all.append(body);
        }
        all
    }

    fn exit(&mut self, id: BlockId, labels: &[Id]) {
        let block = &self.f.blocks[id];
        let targets: Vec<_> = block.targets().map(|to| labels[to]).collect();
        let (op, operands) = match &block.exit {
            Exit::Return | Exit::Trap(_) => (Spv::Return, targets),
            Exit::Jump => (Spv::Branch, targets),
            &Exit::Branch(condition) => (
                Spv::BranchConditional,
                [vec![self.id(condition)], targets].concat(),
            ),
            Exit::Switch(selector, cases) => {
                let mut operands = vec![self.id(*selector), targets[cases.len()]];
                for (&case, &target) in cases.iter().zip(&targets) {
                    operands.extend(
                        literal(self.f[*selector].ty, case)
                            .into_iter()
                            .chain([target]),
                    );
                }
                (Spv::Switch, operands)
            }
        };
        self.code.push(op, &operands);
    }

    /// Appends an instruction that has a result of the type with this id.
    pub fn apply_typed(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let id = self.w.id();
        self.w.used.insert(op);
        self.code.push(op, &[&[ty, id], operands].concat());
        id
    }

    /// Appends an instruction. One of type [`Ty::Void`] has no result.
    pub fn apply(&mut self, op: Spv, ty: Ty, operands: &[u32]) -> Id {
        if ty == Ty::Void {
            self.w.used.insert(op);
            self.code.push(op, operands);
            return 0;
        }
        let ty = self.w.ty(ty);
        self.apply_typed(op, ty, operands)
    }

    pub fn cast(&mut self, pointer: Id, class: StorageClass, to: Ty) -> Id {
        let ty = self.w.pointer_to(class, to);
        self.apply_typed(Spv::Bitcast, ty, &[pointer])
    }

    /// A private variable whose type has this id.
    pub fn variable(&mut self, ty: Id, align: u64) -> Id {
        let (pointer, id) = (self.w.pointer_type(StorageClass::Function, ty), self.w.id());
        self.variables
            .push(Spv::Variable, &[pointer, id, StorageClass::Function as u32]);
        self.w.decorate(id, Decoration::Alignment, &[align as u32]);
        id
    }

    fn in_prologue(&mut self, write: impl FnOnce(&mut Self) -> Id) -> Id {
        let block = replace(&mut self.code, take(&mut self.prologue));
        let id = write(self);
        self.prologue = replace(&mut self.code, block);
        id
    }

    pub fn id(&mut self, value: Value) -> Id {
        if let Some(&id) = self.ids.get(&value) {
            return id;
        }
        let (ty, mode) = (self.f[value].ty, self.parameters[self.parameters.len() - 2]);
        let id = self.in_prologue(|this| match this.f[value].op {
            Op::Const(bits) => this.w.constant(ty, bits),
            Op::Argument(index, offset) => this.argument(index, offset, ty),
            Op::BuiltIn(built_in, axis) => this.built_in(built_in, axis, ty),
            Op::Extent(object) => this.extents[&this.f.objects[object].parameter.unwrap_or(0)],
            Op::Mode => mode,
            Op::IsSettled => {
                let [zero, one] = [0, 1].map(|word| this.w.word(word));
                let bit = this.apply(Spv::BitwiseAnd, Ty::U32, &[mode, one]);
                this.apply(Spv::INotEqual, ty, &[bit, zero])
            }
            _ => unreachable!("a block comes after those that dominate it"),
        });
        self.ids.insert(value, id);
        id
    }

    fn argument(&mut self, index: usize, offset: u64, ty: Ty) -> Id {
        let (kind, mut copy) = (
            self.signature.parameters[index].kind,
            self.parameters[index],
        );
        let ParameterKind::Value(declared) = kind else {
            unreachable!("only a value has bytes")
        };
        if let Some(direct) = direct_type(kind) {
            if direct == ty {
                return copy;
            }
            let (value, own) = (copy, self.w.ty(direct));
            copy = self.variable(own, declared.size() as u64);
            self.apply(Spv::Store, Ty::Void, &[copy, value]);
        }
        let (start, at) = (
            self.cast(copy, StorageClass::Function, Ty::U8),
            self.w.constant(Ty::U64, offset),
        );
        let align = 1 << (unit_of(declared.size() as u64).bytes() | offset).trailing_zeros();
        let pointer = self.place(start, Some(at), StorageClass::Function, ty);
        self.apply(
            Spv::Load,
            ty,
            &[pointer, spirv::MemoryAccess::ALIGNED.bits(), align],
        )
    }

    fn built_in(&mut self, built_in: BuiltIn, axis: u8, ty: Ty) -> Id {
        use BuiltIn::*;
        let whole = ty.with_lanes(match built_in {
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => 4,
            LocalInvocationIndex | GlobalLinearId => 1,
            _ if ty == Ty::U64 => 3,
            _ => 1,
        });
        let variable = self.w.built_in_variable(built_in, whole);
        self.interface.insert(variable);
        let loaded = self.apply(Spv::Load, whole, &[variable]);
        if whole == ty {
            loaded
        } else {
            self.apply(Spv::CompositeExtract, ty, &[loaded, axis.into()])
        }
    }

    /// A pointer to the `ty` that lies some bytes past `start`.
    pub fn place(&mut self, start: Id, offset: Option<Id>, class: StorageClass, ty: Ty) -> Id {
        let bytes = self.w.pointer_to(class, Ty::U8);
        let pointer = offset.map_or(start, |offset| {
            self.apply_typed(Spv::PtrAccessChain, bytes, &[start, offset])
        });
        if ty == Ty::U8 {
            pointer
        } else {
            self.cast(pointer, class, ty)
        }
    }

    /// A pointer to an object's first byte, or the image or the sampler that it is.
    pub fn start(&mut self, id: ObjectId) -> Id {
        if let Some(&start) = self.starts.get(&id) {
            return start;
        }
        let object = &self.f.objects[id];
        let class = object.class().unwrap_or(StorageClass::CrossWorkgroup);
        let start = self.in_prologue(|this| {
            let whole = match &object.kind {
                &Kind::Parameter(index, _) if !object.is_buffer() => this.parameters[index],
                &(Kind::Parameter(index, _)
                | Kind::Image(index, _)
                | Kind::Sampler(Sampler::Parameter(index))) => {
                    return this.parameters[index];
                }
                &Kind::Sampler(Sampler::Constant([addressing, is_normalized, filter])) => {
                    let addressing = addressing.max(SamplerAddressingMode::ClampToEdge as u32);
                    this.w.capabilities.insert(Capability::LiteralSampler);
                    let ty = this.w.sampler_type();
                    return this.w.declare(
                        Spv::ConstantSampler,
                        &[ty, addressing, is_normalized, filter],
                        1,
                    );
                }
                Kind::Text(text) => {
                    let (ty, initial) = this.w.contents(text, text.len() as u64, Ty::U8);
                    this.w.global(class, ty, Some(initial), 1)
                }
                Kind::Record => this.parameters[this.parameters.len() - 1],
                &Kind::Variable(index, _) => this.w.program_variable(index),
                Kind::Local => {
                    let ty = this.w.storage_type(object);
                    this.w
                        .global(class, ty, None, object.align.max(object.unit.bytes()))
                }
                Kind::Private(_) => {
                    let ty = this.w.storage_type(object);
                    this.variable(ty, object.align.max(object.unit.bytes()))
                }
                Kind::Null => unreachable!("every use of null is a fault"),
            };
            this.cast(whole, class, Ty::U8)
        });
        self.starts.insert(id, start);
        start
    }
}
