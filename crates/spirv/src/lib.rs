//! Reads kernel SPIR-V and translates it to C and CUDA source.
