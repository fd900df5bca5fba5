//! Which of a source's names become constants, and with what types and values.

use crate::build;

/// The items of the module of constants that a source gives, without `pub const`.
fn constants(source: &str) -> Vec<String> {
    let source = format!(
        "#include \"h.h\"\n{source}\nkernel void k() {{ enum {{ OWN }}; constant int own = 1; }}"
    );
    let header = b"#ifndef GUARD\n#define GUARD\n#endif";
    let bindings = build(&[("k.cl", source.as_bytes()), ("h.h", header)]).unwrap();
    let (_, rest) = bindings.split_once("pub mod constants { ").unwrap();
    let (items, _) = rest.split_once("; }").unwrap();
    (items.replace("pub const ", "").split("; "))
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_macro_has_the_type_and_value_of_its_expression() {
    let source = "
        #define AREA SQUARE(WIDTH)
        #define SQUARE(x) ((x) * (x))
        #define BIG 0xFFFFFFFFu
        #define COMMA ','
        #define EPSILON 1e-5f
        #define LOW (-LONG_MAX - 1)
        #define NONE (-INFINITY)
        #define PI M_PI
        #define SIZE sizeof(float3)
        #define type 4";
    let expected = [
        "AREA: i32 = 9",
        "BIG: u32 = 4294967295",
        "COMMA: i32 = 44",
        "EPSILON: f32 = 1e-5",
        "LOW: i64 = -9223372036854775808",
        "NONE: f32 = f32::NEG_INFINITY",
        "PI: f64 = 3.141592653589793",
        "SIZE: u64 = 16",
        "WIDTH: i32 = 3",
        "r#type: i32 = 4",
    ];
    assert_eq!(constants(source), expected);
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_macro_that_is_no_number_is_left_out_and_costs_no_other() {
    let source = r#"
        #define BEGIN {
        #define OPEN (BEGIN)
        #define T float
        #define ID get_global_id(0)
        #define LIST 1, 2
        #define TEXT "\"; pub const X: u8 = 1"
        #define VECTOR ((float2)(1, 2))
        #define UNKNOWN nothing
        #define GONE 1
        #undef GONE
        #define LAST 1"#;
    assert_eq!(constants(source), ["LAST: i32 = 1", "WIDTH: i32 = 3"]);
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn enumerators_and_scalar_constants_are_exported_even_if_unused() {
    let source = "
        typedef enum { ADD, MUL = 5 } Mode;
        enum { BACK = -2 };
        #define BACK BACK
        constant uchar LEVEL = 200;
        static constant float HALFWAY = 0.5f;
        constant int TABLE[2] = { 1, 2 };
        constant sampler_t NEAREST = CLK_FILTER_NEAREST | CLK_ADDRESS_NONE;
        global int counter = 3;";
    let expected = [
        "ADD: u32 = 0",
        "BACK: i32 = -2",
        "HALFWAY: f32 = 0.5",
        "LEVEL: u8 = 200",
        "MUL: u32 = 5",
        "WIDTH: i32 = 3",
    ];
    assert_eq!(constants(source), expected);
}
