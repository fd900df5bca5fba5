//! Loading checked modules: options, linking, variables, and what is refused.

use async_ze::ModuleOptions;

use super::*;

#[test]
fn a_kernel_that_cannot_be_checked_is_listed_and_refused_by_name() {
    let it = Checked::new();
    assert!(it.basic.kernel_names().eq(it.module.kernel_names()));
    let follow = it.basic.kernel::<(u64, Out<u32>)>("follow");
    assert_error(
        follow,
        ErrorKind::Unsupported,
        &[r#"kernel "follow""#, "can't be checked", "integer"],
    );
}

#[test]
fn a_module_without_any_kernel_that_can_be_checked_does_not_load() {
    let client = wait(device().checked_module(spirv!("client")));
    assert_error(
        client,
        ErrorKind::Unsupported,
        &["kernel \"", "can't be checked"],
    );
}

#[test]
fn a_flag_that_could_undo_a_check_is_refused() {
    let load = |flags| {
        let options = ModuleOptions::new().flags(flags).large_buffers(true);
        wait(device().checked_module_with(spirv!("checked"), options))
    };
    load("-ze-opt-disable").unwrap();
    assert_error(
        load("-w -cl-fast-relaxed-math"),
        ErrorKind::Unsupported,
        &["-cl-fast-relaxed-math"],
    );
}

#[test]
fn linked_objects_keep_their_variables_and_have_their_bounds() {
    let it = Bench::new();
    let compile =
        |spirv: &'static [u8]| wait(it.device.compile(spirv, ModuleOptions::new())).unwrap();
    let objects = [compile(spirv!("library")), compile(spirv!("client"))];
    let module = wait(it.device.checked_link(&objects.each_ref())).unwrap();
    let (bump, tally) = (
        module.kernel::<(u32,)>("bump").unwrap(),
        module.variable::<u32>("tally").unwrap(),
    );
    it.queue.launch(&bump, 2, (5,)).detach();
    assert_eq!(it.read(&tally), [15, 25]);
    assert_error(
        it.queue.launch(&bump, 3, (5,)).wait(),
        ErrorKind::Fault,
        &["tally[2]"],
    );
    assert_error(
        it.queue.read(&tally).wait(),
        ErrorKind::Fault,
        &["depends on"],
    );
    assert_eq!(module.device(), it.device);
}
