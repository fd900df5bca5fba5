//! Has a C compiler compare every size, offset, type, constant and signature with `ze_api.h`.
//!
//! Whatever the header is too old to name is skipped. `ZE_API_H` points at another header than the
//! system's.

use std::collections::HashSet;
use std::ffi::CStr;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use crate::*;

/// The body of a C program that prints each claim that is false.
pub(crate) struct Checks {
    identifiers: HashSet<String>,
    body: String,
    made: usize,
    skipped: usize,
}

impl Checks {
    /// Adds `condition` if the header has every one of `names`.
    fn claim(&mut self, names: &[&str], condition: String) {
        if names.iter().all(|name| self.identifiers.contains(*name)) {
            writeln!(self.body, "CHECK({condition});").unwrap();
            self.made += 1;
        } else {
            self.skipped += 1;
        }
    }

    pub(crate) fn layout<T>(&mut self, name: &str) {
        let (size, align) = (size_of::<T>(), align_of::<T>());
        let condition = format!("sizeof({name}) == {size} && _Alignof({name}) == {align}");
        self.claim(&[name], condition);
    }

    pub(crate) fn field(&mut self, owner: &str, field: &str, rust_type: &str, offset: usize) {
        let field = field.trim_start_matches("r#");
        let c_type = c_type(rust_type);
        let condition = format!(
            "offsetof({owner}, {field}) == {offset} && SAME((({owner} *)0)->{field}, {c_type})"
        );
        self.claim(&[owner], condition);
    }

    pub(crate) fn constant(&mut self, name: &str, value: u64) {
        self.claim(&[name], format!("{name} == {value}"));
    }

    pub(crate) fn text(&mut self, name: &str, value: &CStr) {
        self.claim(&[name], format!("strcmp({name}, {value:?}) == 0"));
    }

    fn function(&mut self, name: &str, rust_types: &[&str]) {
        let types: Vec<_> = rust_types.iter().map(|name| c_type(name)).collect();
        let condition = format!("SAME({name}, ze_result_t({}))", types.join(", "));
        self.claim(&[name], condition);
    }
}

fn c_type(rust: &str) -> String {
    let rust = &rust.replace(char::is_whitespace, "");
    if let Some(pointee) = rust.strip_prefix("*const") {
        return format!("{} const *", c_type(pointee));
    }
    if let Some(pointee) = rust.strip_prefix("*mut") {
        return format!("{} *", c_type(pointee));
    }
    if let Some((element, length)) = rust.trim_matches(['[', ']']).split_once(';') {
        return format!("{}[{length}]", c_type(element));
    }
    match rust.as_str() {
        "u8" | "u32" | "u64" => format!("uint{}_t", &rust[1..]),
        "i32" | "i64" => format!("int{}_t", &rust[1..]),
        "usize" => "size_t".to_owned(),
        _ => rust.trim_start_matches("c_").to_owned(),
    }
}

const PRELUDE: &str = r#"
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#define SAME(value, ...) __builtin_types_compatible_p(__typeof__(value), __VA_ARGS__)
#define CHECK(...) if (!(__VA_ARGS__)) puts(#__VA_ARGS__)
"#;

#[test]
#[ignore = "needs ze_api.h (Debian's libze-dev)"]
fn declarations_agree_with_the_c_header() {
    let header = std::env::var_os("ZE_API_H")
        .map_or_else(|| "/usr/include/level_zero/ze_api.h".into(), PathBuf::from);
    let text = std::fs::read_to_string(&header)
        .unwrap_or_else(|error| panic!("{}: {error}", header.display()));
    let mut checks = Checks {
        identifiers: text
            .lines()
            .map(|line| line.split_once("//").map_or(line, |(code, _)| code))
            .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .map(str::to_owned)
            .collect(),
        body: String::new(),
        made: 0,
        skipped: 0,
    };
    for topic in [
        command::describe,
        common::describe,
        device::describe,
        driver::describe,
        event::describe,
        extension::describe,
        image::describe,
        memory::describe,
        module::describe,
    ] {
        topic(&mut checks);
    }
    macro_rules! signatures {
        ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
            $(checks.function(stringify!($name), &[$(stringify!($type)),*]);)*
        };
    }
    for_each_function!(signatures);
    let (made, skipped) = (checks.made, checks.skipped);
    println!("{made} claims checked, {skipped} beyond this header");
    assert!(made > skipped, "{} is not ze_api.h", header.display());

    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("abi.c"), folder.path().join("abi"));
    let main = format!("{PRELUDE}int main(void) {{\n{}}}\n", checks.body);
    std::fs::write(&source, main).unwrap();
    let mut cc = Command::new("cc");
    cc.arg("-include").arg(header).arg(source).arg("-o");
    assert!(cc.arg(&program).status().unwrap().success());

    let output = Command::new(program).output().unwrap();
    let false_claims = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success());
    assert!(false_claims.is_empty(), "false claims:\n{false_claims}");
}
