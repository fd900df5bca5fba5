//! Sets `cfg(loom)` for this crate alone, so that nothing else is rebuilt for it.

fn main() {
    println!("cargo::rustc-cfg=loom");
}
