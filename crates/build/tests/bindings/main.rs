//! What is generated, and what is refused. `scripts/check-install` compiles and runs such bindings.

mod committed;
mod constants;
mod modules;
#[cfg(unix)]
mod toolchain;

use std::path::Path;

use async_ze_build::Kernels;

/// Builds the first of these files, and returns the bindings with their spaces evened out.
fn build(files: &[(&str, &[u8])]) -> Result<String, String> {
    let folder = tempfile::Builder::new()
        .prefix("données et ")
        .tempdir()
        .unwrap();
    files
        .iter()
        .for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let source = folder.path().join(files[0].0);
    Kernels::new(&source)
        .flag("-DWIDTH=3")
        .write_to(folder.path())
        .map_err(|error| error.to_string())?;
    Ok(std::fs::read_to_string(source.with_extension("rs"))
        .unwrap()
        .replace("::async_ze::", "")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" "))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "no {part:?} in: {text}"));
}

fn saxpy() -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../kernels/saxpy.spv")).unwrap()
}

#[test]
fn ready_spirv_is_bound_without_clang() {
    let bindings = build(&[("My kernels.SPV", &saxpy())]).unwrap();
    assert_has(
        &bindings,
        &[
            "include_bytes!(\"My kernels.spv\")",
            "pub mod saxpy { pub type Args = ( f32, In<f32>, InOut<f32>, );",
            "pub const y: usize = 2;",
        ],
    );
}

#[test]
fn a_missing_folder_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let (source, output) = (folder.path().join("k.spv"), folder.path().join("new/gen"));
    std::fs::write(&source, saxpy()).unwrap();
    Kernels::new(source).write_to(&output).unwrap();
    assert_eq!(std::fs::read(output.join("k.spv")).unwrap(), saxpy());
}

#[test]
fn only_a_writable_pointer_can_be_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("k.spv");
    std::fs::write(&source, saxpy()).unwrap();
    let build = |kernel, parameter| {
        Kernels::new(&source)
            .overwrites(kernel, parameter)
            .write_to(folder.path())
    };
    build("saxpy", "y").unwrap();
    let bindings = std::fs::read_to_string(source.with_extension("rs")).unwrap();
    assert_has(&bindings, &["::In<f32>", "::Out<f32>"]);
    for (kernel, parameter) in [
        ("saxpy", "a"),
        ("saxpy", "x"),
        ("saxpy", "z"),
        ("axpy", "y"),
    ] {
        assert_has(
            &build(kernel, parameter).unwrap_err().to_string(),
            &["k.spv", &format!("{kernel:?}"), &format!("{parameter:?}")],
        );
    }
}

#[test]
fn what_is_not_a_module_is_refused_by_name() {
    assert_has(
        &build(&[("notes.spv", b"not SPIR-V at all....")]).unwrap_err(),
        &["notes.spv", "not a module of kernels"],
    );
    assert_has(
        &Kernels::new("no/such.cl")
            .write_to(".")
            .unwrap_err()
            .to_string(),
        &["no/such.cl", "can't be read"],
    );
    assert_has(
        &Kernels::new("a\ncargo::warning=b.cl")
            .write_to(".")
            .unwrap_err()
            .to_string(),
        &["control characters"],
    );
}

#[test]
fn two_sources_with_one_stem_are_refused() {
    let [one, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let results = [&one, &other].map(|folder| {
        std::fs::write(folder.path().join("k.spv"), saxpy()).unwrap();
        Kernels::new(folder.path().join("k.spv"))
            .write_to(one.path())
            .map_err(|error| error.to_string())
    });
    assert!(
        matches!(&results, [Ok(()), Err(error)] if error.contains("would overwrite")),
        "{results:?}"
    );
}

#[test]
fn a_name_is_that_of_a_file_and_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("k.spv");
    std::fs::write(&source, saxpy()).unwrap();
    let build = |name| Kernels::new(&source).name(name).write_to(&folder);
    for name in ["", "..", "../k", "a/", "a\nb"] {
        assert_has(
            &build(name).unwrap_err().to_string(),
            &["can't name a build"],
        );
    }
    build("v1.2 é'").unwrap();
    let bindings = std::fs::read_to_string(folder.path().join("v1.2 é'.rs")).unwrap();
    assert_has(&bindings, &["include_bytes!(\"v1.2 é'.spv\")"]);
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn variants_of_one_source_need_names() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("k.cl");
    std::fs::write(&source, "kernel void twice(global T *x) { x[0] *= 2; }").unwrap();
    let variant = |element| Kernels::new(&source).flag(format!("-DT={element}"));
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    variant("float").write_to(&folder).unwrap();
    variant("float").write_to(&folder).unwrap();
    let error = variant("uint").write_to(&folder).unwrap_err();
    assert_has(&error.to_string(), &["k.cl", "k.rs", "`Kernels::name`"]);
    variant("uint").name("whole").write_to(&folder).unwrap();
    assert_has(&read("k.rs"), &["InOut<f32>", "\"k.spv\""]);
    assert_has(&read("whole.rs"), &["InOut<u32>", "\"whole.spv\""]);
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_kernel_of_65_parameters_is_refused_by_name() {
    let parameters: Vec<_> = (0..65).map(|index| format!("int p{index}")).collect();
    let source = format!("kernel void wide({}) {{}}", parameters.join(", "));
    assert_has(
        &build(&[("k.cl", source.as_bytes())]).unwrap_err(),
        &["k.cl", "\"wide\" has 65 parameters", "takes 64"],
    );
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_kernel_that_no_launch_could_serve_has_no_binding() {
    let source = b"struct Empty {};
        kernel void texels(image1d_buffer_t image) {}
        kernel void hollow(struct Empty empty, global float *x) {}
        kernel void plain(global struct Empty *x) {}";
    let bindings = build(&[("k.cl", source)]).unwrap();
    assert_has(
        &bindings,
        &[
            "pub mod plain { pub type Args = ( InOut<u8>, );",
            "\"texels\" has no binding",
            "\"hollow\" has no binding",
        ],
    );
    assert!(!bindings.contains("mod texels") && !bindings.contains("mod hollow"));
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn parameters_have_the_sources_names_and_types() {
    let source = "\u{feff}#include \"en-tête.h\"\r\n\
        kernel void type(int in, global const real *restrict fn, global short2 *self, constant uchar *größe,\r\n\
        local float3 *l, read_only image2d_t image, sampler_t s, global void *v, global volatile atomic_int *) {}\r\n";
    let bindings = build(&[
        ("-à b.cl", source.as_bytes()),
        ("en-tête.h", b"typedef double real;"),
    ])
    .unwrap();
    assert_has(
        &bindings,
        &[
            "pub mod r#type { pub type Args = ( i32, In<f64>, InOut<[i16; 2]>, In<u8>, Local<[f32; 4]>, Image, Sampler, InOut<u8>, InOut<i32>, );",
            "module.kernel(\"type\")",
            "generated_bind!(\"type\", Kernel)",
            "(r#in, r#fn, self_, größe, l, image, s, v, parameter_8,)",
        ],
    );
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn structs_have_their_padding_as_fields() {
    let source = b"struct __attribute__((packed)) Tight { char c; int i; };
        typedef struct { uchar a; float3 v; long b[2][WIDTH]; union { int i; float f; } u; bool z; struct Tight t; } Wide;
        kernel void f(struct Tight t, global const Wide *w) {}";
    assert_has(
        &build(&[("k.cl", source)]).unwrap(),
        &[
            "#[repr(C, packed)] pub struct Tight { pub c: i8, pub i: i32, }",
            "#[repr(C)] pub struct Wide { pub a: u8, pub padding_1: [u8; 15], pub v: [f32; 4], pub b: [[i64; 3]; 2], \
         pub u: [u8; 4], pub z: u8, pub t: Tight, pub padding_90: [u8; 6], }",
            "size_of::<Wide>() == 96",
            "generated_pod!(Tight { c, i })",
            "( super::Tight, In<super::Wide>, )",
        ],
    );
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn the_compilers_error_has_its_file_and_line() {
    let error = build(&[
        ("k.cl", b"#include \"h.h\""),
        ("h.h", b"\nkernel void f() { nonsense; }"),
    ])
    .unwrap_err();
    assert_has(&error, &["h.h:2:19: error", "nonsense"]);
}
