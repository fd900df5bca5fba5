//! Native handles out and in, and commands of a user's own.

use std::ptr::{from_ref, null_mut};

use async_ze::raw::sys::*;
use async_ze::raw::{self, Access, Ownership};
use async_ze::testing::{Function, HandleKind};
use async_ze::{ChannelType, Channels, ImageFormat, ImageShape, SamplerOptions};

use crate::common::*;

const NO_EVENT: ze_event_handle_t = ze_event_handle_t(null_mut());

/// # Safety
///
/// The caller destroys the list.
unsafe fn immediate_list(
    device: &Device,
    flags: ze_command_queue_flags_t,
) -> ze_command_list_handle_t {
    let desc = ze_command_queue_desc_t {
        flags,
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    };
    // SAFETY: the handles are live.
    unsafe {
        ze!(
            device,
            zeCommandListCreateImmediate(raw::context(device), raw::device(device), &desc, _)
        )
    }
}

#[test]
fn foreign_code_runs_our_kernel_on_our_buffer_after_our_event() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (device, x, y) = (
        &bench.device,
        bench.holding(&[1_u32, 2]),
        bench.holding(&[0_u32]),
    );
    let (pointer, kernel) = (wait(raw::pointer(&x)).unwrap(), raw::kernel(&bench.add));
    assert_error(bench.queue.read(&x).wait(), ErrorKind::Busy, &["mapped"]);
    rig.hold(0);
    let ours = bench.queue.fill(&y, 1).event();
    let event = wait(raw::event(&ours)).unwrap().unwrap();
    // SAFETY: the handles are live and lent, and the launch stays within the two words.
    unsafe {
        let list = immediate_list(device, ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
        ze!(device, zeKernelSetGroupSize(kernel, 2, 1, 1));
        ze!(
            device,
            zeKernelSetArgumentValue(kernel, 0, 4, from_ref(&10_u32).cast())
        );
        ze!(
            device,
            zeKernelSetArgumentValue(kernel, 1, 8, from_ref(&pointer.get()).cast())
        );
        let one = ze_group_count_t {
            groupCountX: 1,
            groupCountY: 1,
            groupCountZ: 1,
        };
        ze!(
            device,
            zeCommandListAppendLaunchKernel(list, kernel, &one, NO_EVENT, 1, &mut event.get())
        );
        rig.release(0);
        ours.wait().unwrap();
        ze!(device, zeCommandListHostSynchronize(list, u64::MAX));
        ze!(device, zeCommandListDestroy(list));
    }
    drop((pointer, event));
    assert_eq!(bench.read(&x), [11, 12]);
    assert!(wait(raw::event(&ours)).unwrap().is_none());
}

#[test]
fn the_other_handles_are_those_of_their_objects() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (device, x, mut recorder) = (
        &bench.device,
        bench.holding(&[1_u32]),
        bench.device.record(),
    );
    recorder.launch(&bench.add, 1, (4, &x));
    let closed = wait(raw::closed_list(&wait(recorder).unwrap())).unwrap();
    let (image, sampler) = (
        wait(device.image(
            ImageShape::D1(1),
            ImageFormat::new(Channels::R, ChannelType::Uint32),
        ))
        .unwrap(),
        wait(device.sampler(SamplerOptions::new())).unwrap(),
    );
    let (lent, list) = (wait(raw::image(&image)).unwrap(), raw::list(&bench.queue));
    // SAFETY: the handles are live and lent, and the queue is idle.
    unsafe {
        ze!(
            device,
            zeCommandListImmediateAppendCommandListsExp(
                list,
                1,
                &mut closed.get(),
                NO_EVENT,
                0,
                null_mut()
            )
        );
        ze!(
            device,
            zeCommandListAppendImageCopyFromMemory(
                list,
                lent.get(),
                x.device_address() as _,
                null_mut(),
                NO_EVENT,
                0,
                null_mut()
            )
        );
        ze!(device, zeCommandListHostSynchronize(list, u64::MAX));
        let mut kernels = 0;
        ze!(
            device,
            zeModuleGetKernelNames(raw::modules(&bench.module)[0], &mut kernels, null_mut())
        );
        assert_eq!(kernels as usize, bench.module.kernel_names().count());
        assert_eq!(
            &raw::adopt_device(&rig.platform, raw::device(device)).unwrap(),
            device
        );
    }
    drop(lent);
    assert_eq!(bench.queue.read_image::<u32>(&image).wait().unwrap(), [5]);
    assert!(raw::driver(&rig.platform) == rig.handle() && !raw::sampler(&sampler).is_null());
    assert_error(
        wait(raw::closed_list(&wait(device.record()).unwrap())),
        ErrorKind::Unsupported,
        &["one list"],
    );
}

#[test]
fn keep_never_destroys_and_transfer_destroys_once() {
    for ownership in [Ownership::Keep, Ownership::Transfer] {
        let rig = Rig::new().leaky();
        let own = rig.devices().remove(0);
        let (handle, spirv, shape) = (raw::device(&own), spirv!("basic"), ImageShape::D1(2));
        let format = ze_image_format_t {
            layout: ZE_IMAGE_FORMAT_LAYOUT_32,
            r#type: ZE_IMAGE_FORMAT_TYPE_UINT,
            ..Default::default()
        };
        // SAFETY: each handle is new, is what it is adopted as, and is used by nobody else.
        unsafe {
            let context = ze!(own, zeContextCreate(rig.handle(), &Default::default(), _));
            let device = raw::adopt_context(&rig.platform, context, &[handle], ownership)
                .unwrap()
                .devices()[0]
                .clone();
            let list = immediate_list(&device, ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
            let words: *mut c_void =
                ze!(own, zeMemAllocHost(context, &Default::default(), 8, 4, _));
            words.cast::<[u32; 2]>().write([1, 2]);
            let (mut module, source) = (
                Default::default(),
                ze_module_desc_t {
                    inputSize: spirv.len(),
                    pInputModule: spirv.as_ptr(),
                    ..Default::default()
                },
            );
            ze!(
                own,
                zeModuleCreate(context, handle, &source, &mut module, null_mut())
            );
            let kernel = ze!(
                own,
                zeKernelCreate(
                    module,
                    &ze_kernel_desc_t {
                        pKernelName: c"add".as_ptr(),
                        ..Default::default()
                    },
                    _
                )
            );
            let image = ze!(
                own,
                zeImageCreate(
                    context,
                    handle,
                    &ze_image_desc_t {
                        format,
                        width: 2,
                        height: 1,
                        depth: 1,
                        ..Default::default()
                    },
                    _
                )
            );
            let pool = ze!(
                own,
                zeEventPoolCreate(
                    context,
                    &ze_event_pool_desc_t {
                        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                        count: 1,
                        ..Default::default()
                    },
                    0,
                    null_mut(),
                    _
                )
            );
            let event = ze!(own, zeEventCreate(pool, &Default::default(), _));

            let queue = raw::adopt_queue(&device, list, ownership, QueueOptions::new()).unwrap();
            let x = raw::adopt_buffer(&device, words.cast::<u32>(), 2, ownership).unwrap();
            let module = raw::adopt_module(&device, module, ownership).unwrap();
            let add: Kernel<(u32, InOut<u32>)> =
                raw::adopt_kernel(&module, kernel, ownership).unwrap();
            let image = raw::adopt_image(
                &device,
                image,
                shape,
                ImageFormat::new(Channels::R, ChannelType::Uint32),
                ownership,
            )
            .unwrap();
            let signalled = raw::adopt_event(&device, event, ownership).unwrap();
            assert_eq!(
                (raw::context(&device), raw::list(&queue), raw::kernel(&add)),
                (context, list, kernel)
            );

            let mut launch = queue.after(&signalled).launch(&add, 2, (10, &x));
            assert!(is_pending(&mut launch) && !signalled.is_complete());
            ze!(own, zeEventHostSignal(event));
            queue.copy_to_image(&x, &image).detach();
            assert_eq!(queue.read_image::<u32>(&image).wait().unwrap(), [11, 12]);
            assert_error(
                own.queue().unwrap().launch(&add, 2, (0, &x)).wait(),
                ErrorKind::Unsupported,
                &["adopted module"],
            );
            if ownership == Ownership::Keep {
                // It was never reset.
                ze!(own, zeEventQueryStatus(event));
            } else {
                ze!(own, zeEventPoolDestroy(pool));
            }
        }
        drop(own);
        rig.settle();
        let kept = [
            HandleKind::Context,
            HandleKind::List,
            HandleKind::EventPool,
            HandleKind::Event,
            HandleKind::Memory,
            HandleKind::Image,
            HandleKind::Module,
            HandleKind::Kernel,
        ];
        assert_eq!(
            rig.live_handles(),
            if ownership == Ownership::Keep {
                kept.map(|kind| (kind, 1)).to_vec()
            } else {
                vec![]
            }
        );
    }
}

#[test]
fn what_cannot_be_adopted_is_refused_and_stays_the_callers() {
    let rig = Rig::with(|driver| driver.devices(2));
    let [device, other] = &rig.devices()[..] else {
        panic!("two devices")
    };
    // SAFETY: the handles are live, and none is adopted.
    unsafe {
        let regular = ze!(
            device,
            zeCommandListCreate(
                raw::context(device),
                raw::device(device),
                &Default::default(),
                _
            )
        );
        for (list, problem) in [
            (regular, "regular"),
            (immediate_list(device, 0), "out of order"),
            (
                immediate_list(other, ZE_COMMAND_QUEUE_FLAG_IN_ORDER),
                "another context",
            ),
        ] {
            assert_invalid(
                raw::adopt_queue(device, list, Ownership::Transfer, QueueOptions::new()),
                &[problem],
            );
            rig.settle();
            ze!(device, zeCommandListDestroy(list));
        }
        let words: *mut c_void = ze!(
            device,
            zeMemAllocHost(raw::context(device), &Default::default(), 8, 4, _)
        );
        let adopt = |pointer: *mut c_void, len| {
            raw::adopt_buffer(device, pointer.cast::<u32>(), len, Ownership::Transfer)
        };
        assert_invalid(adopt(words, 3), &["12 bytes"]);
        assert_invalid(adopt(words.byte_add(4), 1), &["start of an allocation"]);
        assert_invalid(adopt(words.byte_add(1), 1), &["aligned"]);
        assert_invalid(
            adopt([0_u32].as_mut_ptr().cast(), 1),
            &["not in an allocation"],
        );
        assert_invalid(adopt(null_mut(), 0), &["null"]);
        assert_eq!(rig.calls(Function::zeMemFree), 0);
        ze!(device, zeMemFree(raw::context(device), words));
    }
}

#[test]
fn a_command_of_ones_own_runs_in_order_on_any_device_and_can_fail() {
    fn copy(
        append: &raw::Append,
    ) -> std::result::Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let &[from, to] = append.buffers() else {
            return Err("no buffers".into());
        };
        // SAFETY: both buffers have four bytes.
        unsafe {
            ze!(
                append.device(),
                zeCommandListAppendMemoryCopy(append.list(), to, from, 4, NO_EVENT, 0, null_mut())
            )
        };
        Ok(())
    }

    let (bench, rig) = (Bench::new(), Rig::new());
    for queue in [bench.another_queue(), rig.devices()[0].queue().unwrap()] {
        let (x, y, mut recorder) = (
            bench.zeros::<u32>(1),
            bench.zeros::<u32>(1),
            queue.device().record(),
        );
        let command = raw::Command::new()
            .buffer(&x, Access::Read)
            .buffer(&y, Access::Write);
        // SAFETY: `copy` reads the first and overwrites the second.
        unsafe {
            bench.queue.fill(&x, 1).detach();
            command.clone().enqueue(&queue, copy).detach();
            assert_eq!(bench.read(&y), [1]);
            recorder.fill(&x, 2);
            command.clone().record(&mut recorder, copy);
            queue.replay(&wait(recorder).unwrap()).detach();
            assert_eq!(bench.read(&y), [2]);

            assert_error(
                raw::Command::new().enqueue(&queue, copy).wait(),
                ErrorKind::Driver,
                &["native command", "no buffers"],
            );
            command
                .enqueue(&queue, |append| copy(append).map(|()| panic!("half done")))
                .detach();
            assert_error(
                bench.queue.read(&y).wait(),
                ErrorKind::Panicked,
                &["half done"],
            );
        }
    }
}

#[test]
fn a_command_of_ones_own_is_given_its_buffers_and_images_apart() {
    let rig = Rig::new();
    let (bench, format) = (
        rig.bench(),
        ImageFormat::new(Channels::R, ChannelType::Uint8),
    );
    let image = wait(bench.device.image(ImageShape::D2([1, 1]), format)).unwrap();
    let (x, (sender, given)) = (bench.zeros::<u32>(1), std::sync::mpsc::channel());
    let command = raw::Command::new()
        .image(&image, Access::Read)
        .buffer(&x, Access::Read);
    let note = move |append: &raw::Append| {
        let (&[buffer], &[image]) = (append.buffers(), append.images()) else {
            return Err("not one of each".into());
        };
        Ok(sender.send([buffer.addr(), image.0.addr()])?)
    };
    // SAFETY: it appends nothing.
    unsafe { command.enqueue(&bench.queue, note) }
        .wait()
        .unwrap();
    let (buffer, image) = (
        wait(raw::pointer(&x)).unwrap(),
        wait(raw::image(&image)).unwrap(),
    );
    assert_eq!(
        given.recv().unwrap(),
        [buffer.get().addr(), image.get().0.addr()]
    );
}
