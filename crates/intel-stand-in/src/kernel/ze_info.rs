//! The section `.ze_info` of a zebin, in which the compiler tells the driver how to launch kernels.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct ZeInfo {
    pub kernels: Vec<KernelInfo>,
}

#[derive(Debug, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub execution_env: ExecutionEnv,
    #[serde(default)]
    pub payload_arguments: Vec<PayloadArgument>,
    #[serde(default)]
    pub binding_table_indices: Vec<BindingTableIndex>,
}

#[derive(Debug, Deserialize)]
pub struct ExecutionEnv {
    /// The size of a sub-group.
    pub simd_size: u32,
}

/// A field of the cross-thread data: the bytes that the driver gives to all threads of a launch.
#[derive(Debug, Deserialize)]
pub struct PayloadArgument {
    pub arg_type: ArgType,
    #[serde(default)]
    pub offset: usize,
    #[serde(default)]
    pub size: usize,
    /// The parameter of the kernel that it belongs to.
    pub arg_index: Option<usize>,
    /// Where it starts within a value that is passed in pieces.
    #[serde(default)]
    pub source_offset: usize,
    pub addrmode: Option<AddressMode>,
    #[serde(default)]
    pub sampler_index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgType {
    ArgByvalue,
    ArgBypointer,
    /// The address of a buffer that is accessed through a surface state.
    BufferAddress,
    /// How far past the start of its surface state such a buffer begins.
    BufferOffset,
    GlobalIdOffset,
    LocalSize,
    EnqueuedLocalSize,
    /// The address of the module's variables.
    GlobalBase,
    /// The address of the module's constants.
    ConstBase,
    /// Something that only the machine code needs, or that follows from the rest.
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressMode {
    /// The field holds an address.
    Stateless,
    /// The binding table leads to a surface state.
    Stateful,
    /// The field holds the offset of a surface state.
    Bindless,
    /// It is shared local memory.
    Slm,
}

#[derive(Debug, Deserialize)]
pub struct BindingTableIndex {
    pub bti_value: u64,
    pub arg_index: usize,
}
