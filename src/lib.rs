//! An async runtime for oneAPI Level Zero.
