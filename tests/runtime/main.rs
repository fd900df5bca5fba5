//! The runtime through its public API, on the device that `ASYNC_ZE_DEVICE` selects, in strict mode.

#[macro_use]
mod common;

mod back_pressure;
mod bad_input;
mod bindings;
mod builds;
mod checked;
mod child;
mod command_buffers;
mod devices;
mod endurance;
mod errors;
mod executors;
mod failures;
mod groups;
mod images;
mod interop;
mod labels;
mod lazy;
mod logging;
mod lowering;
mod marks;
mod memory;
mod model;
mod modules;
mod observing;
mod ordering;
mod out_of_memory;
mod ownership;
mod pairs;
mod parameters;
mod printing;
mod process;
mod profiling;
mod quirks;
mod replicas;
mod responsiveness;
mod scenarios;
mod scratch;
mod several_devices;
mod sweep;
mod updates;
mod waiting;
