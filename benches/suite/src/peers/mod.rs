//! Other people's runtimes. Each may be absent, and then opens as `None`.

pub mod cuda_async;
pub mod pocl;
pub mod unified_runtime;
