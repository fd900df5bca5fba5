//! What CubeCL is told of a device.

use async_ze::{DeviceInfo, DeviceKind, Feature};
use cubecl::ir::features::{AtomicUsage, Features, Plane, TypeUsage};
use cubecl::ir::{
    AddressType, DeviceIdentity, DeviceProperties, ElemType, FloatKind, HardwareProperties,
    IntKind, MemoryDeviceProperties, Type, UIntKind,
};
use cubecl::profile::TimingMethod;

/// The units of a plane. A kernel that uses planes requires sub-groups of this size.
pub(crate) const PLANE: u32 = 32;

/// The lanes of SPIR-V's widest vector. CubeCL splits wider ones.
pub(crate) const MOST_LANES: usize = 16;

/// The alignment of CubeCL's allocations, which is that of the widest vector.
pub(crate) const ALIGNMENT: usize = MOST_LANES * size_of::<u64>();

/// The largest allocation that a kernel can reach all of.
pub(crate) const MOST_BYTES: u64 = 4 << 30;

/// What a `#[kernel]` is told, since it is compiled once for all devices.
pub(crate) fn portable() -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: PLANE,
        plane_size_max: PLANE,
        max_bindings: 64,
        max_shared_memory_size: 32 << 10,
        max_cube_count: (i32::MAX as u32, 65_535, 65_535),
        max_units_per_cube: 256,
        max_cube_dim: (256, 256, 64),
        num_streaming_multiprocessors: None,
        // CubeCL's libraries take a number of cores to mean that a unit is a thread of the system.
        num_cpu_cores: None,
        last_level_cache_size: None,
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        max_vector_size: MOST_LANES,
        cube_mma_reserved_shared_memory: 0,
    };
    let features = Features {
        plane: Plane::Ops | Plane::Sync | Plane::NonUniformControlFlow,
        ..Default::default()
    };
    let memory = MemoryDeviceProperties::new(1 << 30, ALIGNMENT as u64);
    let identity = DeviceIdentity::default();
    let mut properties =
        DeviceProperties::new(features, memory, hardware, TimingMethod::System, identity);
    properties.register_address_type(AddressType::U32);
    properties.register_address_type(AddressType::U64);
    let signed = [IntKind::I8, IntKind::I16, IntKind::I32, IntKind::I64].map(ElemType::Int);
    let unsigned = [UIntKind::U8, UIntKind::U16, UIntKind::U32, UIntKind::U64].map(ElemType::UInt);
    for ty in signed
        .into_iter()
        .chain(unsigned)
        .chain([ElemType::Index, FloatKind::F32.into()])
    {
        properties.register_type_usage(ty, TypeUsage::all());
    }
    properties.register_type_usage(ElemType::Bool, TypeUsage::no_store());
    add_atomics(
        &mut properties,
        IntKind::I32,
        UIntKind::U32,
        Some(FloatKind::F32),
    );
    properties
}

fn add_atomics(
    properties: &mut DeviceProperties,
    signed: IntKind,
    unsigned: UIntKind,
    float: Option<FloatKind>,
) {
    for ty in [ElemType::Int(signed), ElemType::UInt(unsigned)] {
        properties.register_atomic_type_usage(Type::atomic(ty), AtomicUsage::all());
    }
    if let Some(float) = float {
        let uses =
            AtomicUsage::LoadStore | AtomicUsage::Exchange | AtomicUsage::Add | AtomicUsage::MinMax;
        properties.register_atomic_type_usage(Type::atomic(ElemType::Float(float)), uses);
    }
}

pub(crate) fn of(info: &DeviceInfo) -> DeviceProperties {
    let (mut properties, compute) = (portable(), info.compute());
    let hardware = &mut properties.hardware;
    hardware.max_shared_memory_size = compute.local_memory() as usize;
    hardware.max_cube_count = compute.max_group_count().into();
    hardware.max_units_per_cube = compute.max_group_items();
    hardware.max_cube_dim = compute.max_group_size().into();
    hardware.num_streaming_multiprocessors =
        (info.kind() == DeviceKind::Gpu).then(|| compute.units());
    properties.memory.max_page_size = info.memory().max_allocation().min(MOST_BYTES);
    properties.memory.set_max_memory(info.memory().total());
    properties.identity.name = info.name().into();
    properties.identity.fingerprint = format!("async-ze {}", info.name());
    if !compute.sub_group_sizes().contains(&PLANE) {
        properties.features.plane.clear();
    }
    for (feature, ty) in [
        (Feature::Half, FloatKind::F16),
        (Feature::Double, FloatKind::F64),
    ] {
        if info.supports(feature) {
            properties.register_type_usage(ElemType::Float(ty), TypeUsage::all());
        }
    }
    if info.supports(Feature::Int64Atomics) {
        let double = info.supports(Feature::Double).then_some(FloatKind::F64);
        add_atomics(&mut properties, IntKind::I64, UIntKind::U64, double);
    }
    properties
}
