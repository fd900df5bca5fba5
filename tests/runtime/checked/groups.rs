//! Checked kernels in groups, in lazy modules and on scratch.

use async_ze::{
    ChannelType, Channels, Feature, Image, ImageFormat, ImageShape, LazyKernel, LazyModule,
    ModuleOptions, Parameter,
};

use super::*;

fn lazy_gather() -> LazyKernel<Gather> {
    LazyModule::new(spirv!("checked"), ModuleOptions::new()).kernel("gather")
}

#[test]
fn a_fault_fails_its_whole_group_and_names_the_step() {
    let it = Checked::new();
    let (lazy, [out, own]) = (lazy_gather(), [(); 2].map(|()| it.pair()));
    // The first group waits for its kernel in the backlog, and the others are appended at once.
    for faults in [true, true, false, true] {
        let ([good, _], [index, from]) = (it.inputs(false), it.inputs(faults));
        let group = it.queue.group("outer", |steps| {
            steps.launch(&it.gather, 2, (&good, &from, &own));
            steps.group("inner", |steps| {
                steps.launch(&lazy, 2, (&index, &from, &out));
                Ok(())
            });
            steps.fill(&own, 1);
            Ok(())
        });
        let read = it.queue.read(&own);
        if !faults {
            assert_eq!(read.wait().unwrap(), [1, 1]);
            continue;
        }
        let error = assert_fault(group.wait());
        let text = format!(r#"group "outer": in "inner": step 1, launch of "gather": {STRAY}"#);
        assert_eq!((error.step(), error.to_string()), (Some(1), text));
        assert_fault(read.wait());
    }
}

#[test]
fn a_lazy_kernel_is_checked_from_its_first_launch() {
    let it = Checked::new();
    let (lazy, [index, from], out) = (lazy_gather(), it.inputs(true), it.pair());
    for _ in 0..2 {
        let error = assert_fault(it.queue.launch(&lazy, 2, (&index, &from, &out)).wait());
        assert_eq!(error.to_string(), format!(r#"launch of "gather": {STRAY}"#));
    }
    let mut recorder = it.device.record();
    recorder.launch(&lazy_gather(), 2, (&index, &from, &out));
    assert_fault(it.queue.replay(&wait(recorder).unwrap()).wait());
}

#[test]
fn a_group_that_reads_the_output_of_a_fault_fails_at_the_step_that_reads_it() {
    let rig = Rig::new();
    let it = Checked::on(rig.bench()).warm();
    let (inputs, [out, own, copy]) = (it.inputs(true), [(); 3].map(|()| it.pair()));
    rig.set_held(true);
    it.gather(&inputs, &out).detach();
    let group = it.queue.group("copies", |steps| {
        steps.fill(&own, 1);
        steps.copy(&out, &copy);
        Ok(())
    });
    rig.set_held(false);
    assert_eq!(assert_fault(group.wait()).step(), Some(1));
    assert_fault(it.queue.read(&own).wait());
}

#[test]
fn scratch_that_an_out_leaves_unwritten_reads_as_zeros() {
    let it = Checked::new();
    let ([index, from], out) = (it.inputs(false), it.pair());
    let group = it.queue.group("half", |steps| {
        let [dirty, half] = [(); 2].map(|()| steps.scratch::<u32>(2).unwrap());
        steps.fill(&dirty, 9);
        steps.launch(&lazy_gather(), 1, (&index, &from, &half));
        steps.copy(&half, &out);
        Ok(())
    });
    group.wait().unwrap();
    assert_eq!(it.read(&out), [30, 0]);
}

#[test]
fn a_parameter_brings_its_own_bounds_and_verdict() {
    let it = Checked::new();
    let head: Kernel<(u32, InOut<u32>)> = it.own.kernel("head").unwrap();
    let (count, whole) = (Parameter::scalar(4), it.zeros::<u32>(8));
    let mut recorder = it.device.record();
    recorder.launch_with(&head, 6, (&count, &whole.slice(..4).unwrap()));
    let recorded = wait(recorder).unwrap();
    it.queue.replay(&recorded).wait().unwrap();
    let error = (it.queue.replay(&recorded.set(&count, 5)).wait()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault, "{error}");
    error.dismiss();
    assert_eq!(it.read(&whole)[4..], [0; 4]);
}

#[test]
fn a_group_or_first_launch_that_faults_keeps_an_earlier_mark() {
    let it = Checked::new();
    let (inputs, out) = (it.inputs(true), it.pair());
    let arguments = (&inputs[0], &inputs[1], &out);
    let seconds: [&dyn Fn() -> Submission<()>; 2] =
        [&|| it.queue.launch(&lazy_gather(), 2, arguments), &|| {
            it.queue.group("again", |steps| {
                steps.launch(&it.gather, 2, arguments);
                Ok(())
            })
        }];
    for second in seconds {
        let first = assert_fault(it.gather(&inputs, &out).wait());
        assert_fault(second().wait()).dismiss();
        assert_fault(it.queue.read(&out).wait());
        first.dismiss();
        assert_eq!(it.read(&out).len(), 2);
    }
}

#[test]
fn a_first_launch_that_faults_leaves_no_mark_on_an_image_that_it_reads() {
    let it = Checked::new();
    let format = ImageFormat::new(Channels::R, ChannelType::Uint8);
    let image = wait(it.device.image(ImageShape::D2([2, 1]), format));
    if !it.device.info().supports(Feature::Images) {
        return assert_error(image, ErrorKind::Unsupported, &["images"]);
    }
    let image = image.unwrap();
    let module = LazyModule::new(spirv!("checked"), ModuleOptions::new());
    let corner: LazyKernel<(Image, InOut<u32>)> = module.kernel("corner");
    let launched = it.queue.launch(&corner, 3, (&image, &it.pair())).wait();
    assert_error(launched, ErrorKind::Fault, &["writes x[2]"]);
    assert_eq!(it.queue.read_image::<u8>(&image).wait().unwrap(), [0, 0]);
}
