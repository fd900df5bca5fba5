//! `ASYNC_ZE_CHECK` checks the kernels that are bound with `unsafe`.

use async_ze::ModuleOptions;

use super::*;
use crate::child::in_child;

/// The kernels that `body` leaves unchecked under the setting, as standard error names them.
fn left_unchecked(body: impl FnOnce()) -> Option<Vec<String>> {
    let printed = in_child(&[("ASYNC_ZE_CHECK", " On ")], body)?;
    let names = printed.split("ASYNC_ZE_CHECK leaves \"").skip(1);
    Some(
        names
            .map(|rest| rest.split('"').next().unwrap().into())
            .collect(),
    )
}

#[test]
fn plain_kernels_fault_and_those_that_stay_unchecked_run_and_are_named_once() {
    let named = left_unchecked(|| {
        let it = Bench::new();
        // SAFETY: the setting keeps `poke` inside, and `follow` is given a buffer that it may update.
        let (poke, follow) = unsafe {
            it.module.kernel::<(u64, Out<u32>)>("follow").unwrap();
            (
                it.module.kernel::<(u64, u32, InOut<u32>)>("poke").unwrap(),
                it.module.kernel::<(u64, Out<u32>)>("follow").unwrap(),
            )
        };
        let (x, y) = (it.holding(&[4_u32]), it.zeros(1));
        let stray = it.queue.launch(&poke, 1, (1 << 40, 1, &y)).wait();
        assert_error(stray, ErrorKind::Fault, &["x[1099511627776]"]);
        it.queue
            .launch(&follow.updating(&x), 1, (x.device_address(), &y))
            .detach();
        assert_eq!((it.read(&x), it.read(&y)), (vec![5], vec![4]));

        // SAFETY: the handle is live, and the call only fills in the answer.
        let raw: async_ze::raw::sys::ze_kernel_properties_t = unsafe {
            ze!(
                it.device,
                zeKernelGetProperties(async_ze::raw::kernel(&poke), _)
            )
        };
        assert_eq!(raw.numKernelArgs, 3);
        let binary = wait(it.module.native_binary()).unwrap();
        // SAFETY: the driver has just made the binary, and the launch stays inside `x`.
        let add: Kernel<(u32, InOut<u32>)> = unsafe {
            let native = wait(it.device.module_from_native(binary, ModuleOptions::new()));
            native.unwrap().kernel("add").unwrap()
        };
        it.queue.launch(&add, 1, (2, &x)).detach();
        assert_eq!(it.read(&x), [7]);
    });
    named.inspect(|named| assert_eq!(named, &["follow", "add"]));
}

#[test]
fn a_variable_is_one_for_all_kernels_whether_or_not_they_can_be_checked() {
    let named = left_unchecked(|| {
        let it = Bench::new();
        let (items, module) = (
            it.holding(&[3_u32, 4]),
            wait(it.device.module(spirv!("unchecked"))).unwrap(),
        );
        // SAFETY: the first two stay inside `items`, and the setting keeps the last one there.
        unsafe {
            let add_from = module.kernel::<(u64,)>("add_from").unwrap().reading(&items);
            let add_item = module.kernel::<(u64, In<u32>)>("add_item").unwrap();
            it.queue
                .launch(&add_from, 1, (items.device_address(),))
                .detach();
            it.queue.launch(&add_item, 1, (1, &items)).detach();
            let store = module.kernel::<(u64, InOut<u32>)>("store").unwrap();
            assert_error(
                it.queue.launch(&store, 1, (2, &items)).wait(),
                ErrorKind::Fault,
                &[],
            );
        }
        assert_eq!(it.read(&module.variable::<u32>("total").unwrap()), [7]);

        let compile =
            |spirv: &'static [u8]| wait(it.device.compile(spirv, ModuleOptions::new())).unwrap();
        let linked = wait(
            it.device
                .link(&[&compile(spirv!("library")), &compile(spirv!("client"))]),
        )
        .unwrap();
        // SAFETY: the setting keeps it inside the variable.
        let bump: Kernel<(u32,)> = unsafe { linked.kernel("bump") }.unwrap();
        it.queue.launch(&bump, 2, (5,)).detach();
        assert_eq!(it.read(&linked.variable::<u32>("tally").unwrap()), [15, 25]);
        assert_error(
            it.queue.launch(&bump, 3, (5,)).wait(),
            ErrorKind::Fault,
            &[],
        );
    });
    named.inspect(|named| assert_eq!(named, &["add_from", "add_item"]));
}
