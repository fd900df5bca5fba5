//! The conventions of the declarations, and loading a table.

use level_zero_sys::*;

#[test]
fn a_default_structure_is_zeroed_and_tagged() {
    let properties = ze_device_properties_t::default();
    assert_eq!(properties.stype, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    assert!(properties.pNext.is_null());
    assert_eq!(properties.name, [0; ZE_MAX_DEVICE_NAME]);
}

#[test]
fn an_enumeration_names_known_values_and_keeps_others() {
    assert_eq!(ze_result_t(1).name(), Some("ZE_RESULT_NOT_READY"));
    assert_eq!(ze_result_t(0xabc).name(), None);
    assert_eq!(format!("{:?}", ze_result_t(0xabc)), "ze_result_t(0xabc)");
}

fn load(name: &str) -> Result<Api, LoadError> {
    // SAFETY: the tests name only the system's own libraries.
    unsafe { Api::load(name.as_ref()) }
}

#[test]
fn a_missing_loader_is_an_error_that_names_it() {
    let error = load("libno_such_loader.so").unwrap_err().to_string();
    assert!(error.contains("libno_such_loader.so"), "{error}");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn another_library_is_not_taken_for_a_loader() {
    let error = load("libm.so.6").unwrap_err().to_string();
    assert!(error.contains("not a Level Zero loader"), "{error}");
}

#[test]
#[ignore = "needs a Level Zero loader (Debian's libze1)"]
fn the_system_loader_fills_the_table() {
    let api = load(LOADER_NAME).unwrap();
    assert!(api.zeCommandListAppendLaunchKernel.is_some());
}
