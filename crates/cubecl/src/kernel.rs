//! A `#[cube]` function as a lazy, checked kernel. The expansion of `#[kernel]` calls this.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use async_ze::{Args, Error, ErrorKind, Grid, LazyKernel, LazyModule, ModuleOptions, Result};
use cubecl::ir::dialect::general::{ReadBuiltinOp, ReadScalarOp};
use cubecl::ir::pliron::op::Op;
use cubecl::ir::pliron::value::Value;
use cubecl::ir::prelude::OneResultInterface;
use cubecl::ir::rewrite::visit_all_ops_of_type;
use cubecl::ir::{Builtin, UIntKind};
use cubecl::prelude::*;
use rspirv::spirv::BuiltIn;

use crate::rewrite::{self, Derived, Interface, Source};
use crate::{compile, properties};

/// Returns the kernel that `define` makes of the compile-time values `key`. It is defined and compiled
/// once, on the runtime's pool, when it is first launched.
pub fn cached<A, K, D>(name: &'static str, key: K, define: D) -> LazyKernel<A>
where
    A: Args,
    K: Clone + Eq + Hash + Send + 'static,
    D: FnOnce(K) -> Result<Definition> + Send + 'static,
{
    /// The closure has another type for each function and each choice of its generic parameters.
    static KERNELS: Mutex<BTreeMap<TypeId, Box<dyn Any + Send>>> = Mutex::new(BTreeMap::new());

    let mut kernels = KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
    let variants = kernels.entry(TypeId::of::<D>());
    let variants = variants.or_insert_with(|| Box::new(HashMap::<K, LazyKernel<A>>::new()));
    let variants: &mut HashMap<K, _> = variants
        .downcast_mut()
        .expect("a closure has one signature");
    LazyKernel::clone(variants.entry(key).or_insert_with_key(|key| {
        let key = key.clone();
        LazyModule::generated(move || Ok((define(key)?.compile()?, ModuleOptions::new())))
            .kernel(name)
    }))
}

/// A scalar's type, and its place among those of that type.
type ScalarId = (ElemType, usize);

enum Declared {
    Scalar(ScalarId),
    Buffer(usize),
}

/// A kernel while its function is expanded to CubeCL's IR.
#[allow(missing_debug_implementations, reason = "only the macro names it")]
pub struct Definition {
    builder: KernelBuilder,
    name: &'static str,
    group: Option<[u32; 3]>,
    parameters: Vec<(Declared, &'static str)>,
    /// The bytes in an element of each buffer.
    strides: Vec<usize>,
    /// CubeCL makes constants of the built-ins that depend on the group. If the launch chooses the
    /// group, a scalar stands in for each until the rewrite.
    stand_ins: Vec<(Builtin, Value, ScalarId, Derived)>,
}

impl Definition {
    /// A kernel without parameters or code.
    pub fn new(name: &'static str, group: Option<Grid>) -> Result<Self> {
        let group = group.map(|group| narrow(group.size())).transpose()?;
        // CubeCL takes the position to be zero along an axis of one unit.
        let [x, y, z] = group.unwrap_or([2; 3]);
        // The runtime's checks take the place of CubeCL's clamping.
        let settings =
            KernelSettings::new((x, y, z).into(), ExecutionMode::Unchecked, AddressType::U32);
        let mut builder = KernelBuilder::new(settings.kernel_name("kernel"));
        builder.device_properties(&properties::portable());
        let mut definition = Self {
            builder,
            name,
            group,
            parameters: Vec::new(),
            strides: Vec::new(),
            stand_ins: Vec::new(),
        };
        if group.is_none() {
            definition.add_stand_ins();
        }
        Ok(definition)
    }

    fn add_stand_ins(&mut self) {
        let (word, size) = (ElemType::UInt(UIntKind::U32), BuiltIn::WorkgroupSize);
        for (built_in, ty, derived) in [
            (
                Builtin::AbsolutePos,
                ElemType::Index,
                Derived::BuiltIn(BuiltIn::GlobalLinearId, None),
            ),
            (Builtin::CubeDim, word, Derived::GroupItems),
            (Builtin::CubeDimX, word, Derived::BuiltIn(size, Some(0))),
            (Builtin::CubeDimY, word, Derived::BuiltIn(size, Some(1))),
            (Builtin::CubeDimZ, word, Derived::BuiltIn(size, Some(2))),
        ] {
            let (value, id) = self.read_scalar(ty);
            self.stand_ins.push((built_in, value, id, derived));
        }
    }

    fn read_scalar(&mut self, ty: ElemType) -> (Value, ScalarId) {
        let (index, handle) = (self.builder.scalar(ty), ty.to_type(self.builder.ctx_mut()));
        let read = ReadScalarOp::new(self.builder.ctx_mut(), handle, index);
        (self.builder.register_with_result(&read), (ty, index))
    }

    /// Adds a parameter that is passed by value.
    pub fn scalar<T: Scalar>(&mut self, name: &'static str) -> NativeExpand<T> {
        let (value, id) = self.read_scalar(T::elem_type(self.scope()));
        self.parameters.push((Declared::Scalar(id), name));
        value.into()
    }

    /// Adds a parameter that takes a buffer.
    pub fn slice<E: CubePrimitive>(&mut self, name: &'static str) -> NativeExpand<[E]> {
        self.parameters
            .push((Declared::Buffer(self.strides.len()), name));
        self.strides.push(E::__expand_size(self.scope()));
        <[E] as LaunchArg>::expand(&BufferCompilationArg { inplace: None }, &mut self.builder)
    }

    /// What the function is expanded into.
    pub fn scope(&self) -> &Scope {
        &self.builder.scope
    }

    fn use_stand_ins(&self) {
        let (context, mut reads) = (self.builder.ctx(), Vec::new());
        let root = self.builder.state().module.get_operation();
        visit_all_ops_of_type::<ReadBuiltinOp, _>(context, &mut reads, root, |_, reads, read| {
            reads.push(read)
        });
        for read in reads {
            let wanted = read.builtin(context).0;
            if let Some((_, value, ..)) = self.stand_ins.iter().find(|(each, ..)| *each == wanted) {
                read.get_result(context)
                    .replace_all_uses_with(context, value);
            }
        }
    }

    fn compile(self) -> Result<Vec<u8>> {
        self.use_stand_ins();
        let definition = self.builder.build();
        let fields = &definition.info.scalars;
        let scalar = |(ty, index): ScalarId| {
            let field = fields.iter().position(|field| field.ty == ty);
            Source::Info(field.expect("each scalar has a field"), index)
        };
        let parameters = self
            .parameters
            .iter()
            .map(|(declared, name)| match *declared {
                Declared::Scalar(id) => (scalar(id), name.to_string()),
                Declared::Buffer(index) => (Source::Buffer(index), name.to_string()),
            });
        let lengths = (self.strides.iter().enumerate()).map(|(buffer, &stride)| {
            (
                Source::Info(fields.len(), buffer),
                Derived::Length { buffer, stride },
            )
        });
        let built_ins = (self.stand_ins.iter()).map(|&(_, _, id, derived)| (scalar(id), derived));
        let interface = Interface {
            name: self.name.into(),
            group: self.group,
            parameters: parameters.collect(),
            derived: lengths.chain(built_ins).collect(),
        };
        let compiled = compile::for_vulkan(definition).map_err(compile::to_error)?;
        Ok(rewrite::to_kernel(&compiled, interface)?.code)
    }
}

fn narrow(group: [usize; 3]) -> Result<[u32; 3]> {
    let items = group
        .iter()
        .try_fold(1, |all: usize, size| all.checked_mul(*size));
    if !items.is_some_and(|items| (1..=u32::MAX as usize).contains(&items)) {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            format_args!("no device has groups of {group:?}"),
        ));
    }
    Ok(group.map(|size| size as u32))
}
