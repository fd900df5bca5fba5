//! A Level Zero driver for CPUs and NVIDIA GPUs.
