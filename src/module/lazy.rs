//! Modules and kernels that belong to no device, and are loaded when they are first launched.
//!
//! They hold a program and its functions, whose builds and handles are evicted with each device.

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use async_lock::OnceCell;
use async_task::Task;

use super::inner::ModuleInner;
use super::linked::Linked;
use super::object::Object;
use super::signature::{self, Expected};
use super::substitute;
use crate::command::{BoundKernel, Check};
use crate::device::DeviceInner;
use crate::error::{Error, Result, catch_panic};
use crate::program::{Function, Program};
use crate::rt::{self, UserData};

type Read = Box<dyn FnOnce() -> Result<Object> + Send>;

enum Source {
    Unread(UserData<Read>),
    /// The task is kept here, so that it outlives a load that is cancelled.
    Reading(Task<Result<Object>>),
    Read(Result<Object>),
}

pub(crate) struct LazyModuleInner {
    source: async_lock::Mutex<Source>,
    /// The module as it is and as it is checked, each made when a kernel first needs it.
    linked: [OnceCell<Result<Linked>>; 2],
}

impl LazyModuleInner {
    /// `read` may be a user's code. It runs at most once, on the users' pool.
    pub fn new(read: impl FnOnce() -> Result<Object> + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            source: async_lock::Mutex::new(Source::Unread(UserData::new(Box::new(read)))),
            linked: Default::default(),
        })
    }

    async fn read(&self) -> Result<Object> {
        let mut source = self.source.lock().await;
        loop {
            *source = match &mut *source {
                Source::Unread(read) => {
                    let read = read.take().expect("it is taken once");
                    Source::Reading(rt::USER.spawn(async { catch_panic(read)? }))
                }
                Source::Reading(task) => Source::Read(task.await.and_then(without_variables)),
                Source::Read(result) => return result.clone(),
            };
        }
    }

    /// The module, or its checked form, as one of `device`. Only for the pool.
    async fn on(&self, device: &Arc<DeviceInner>, is_checked: bool) -> Result<ModuleInner> {
        let link = || async {
            match (is_checked, [self.read().await?]) {
                (true, objects) => Linked::checked(&objects),
                (false, objects) => Linked::plain(&objects),
            }
        };
        let linked = self.linked[usize::from(is_checked)].get_or_init(link).await;
        let linked = linked.as_ref().map_err(Error::clone)?;
        linked.program.built(device).await?;
        ModuleInner::of(device, linked)
    }
}

fn without_variables(object: Object) -> Result<Object> {
    // A launch is ordered at its enqueue, when the variables would not be known yet.
    if let Some(variable) = (object.parsed.variables().iter()).find(|each| !each.constant) {
        return Err(Error::unsupported(format_args!(
            "a lazy module can have no writable variable, and this has {:?}",
            variable.name
        )));
    }
    Ok(object)
}

#[derive(Clone)]
pub(crate) struct LazyKernelInner {
    module: Arc<LazyModuleInner>,
    pub name: Arc<str>,
    expected: Arc<[Expected]>,
    is_checked: bool,
    /// What launches name until the kernel is loaded. It has no code, and knows only the Rust types,
    /// which is enough to check and order a launch.
    pub stand_in: Arc<BoundKernel>,
    loaded: OnceLock<Arc<BoundKernel>>,
}

impl LazyKernelInner {
    pub fn new(
        module: &Arc<LazyModuleInner>,
        name: &str,
        expected: Arc<[Expected]>,
        is_checked: bool,
    ) -> Self {
        let program = Program::new(Vec::new(), Vec::new(), true);
        // A name or a type that no kernel can have fails the load, which says why.
        let c_name = CString::new(name).unwrap_or_default();
        let may_be_checked = is_checked || substitute::is_wanted();
        let stand_in = BoundKernel {
            function: Arc::new(Function::new(program, 0, c_name, false)),
            checked: None,
            original: None,
            slots: signature::slots(&expected, None, may_be_checked)
                .expect("without a kernel, any types fit"),
            parameters: signature::parameters(&expected, None),
            variables: Arc::default(),
            touched: Arc::default(),
            has_extras: expected.iter().any(Expected::is_extra),
            allows_indirect: is_checked,
            checks: Vec::new(),
            reaches: Vec::new(),
        };
        Self {
            module: module.clone(),
            name: name.into(),
            expected,
            is_checked,
            stand_in: Arc::new(stand_in),
            loaded: OnceLock::new(),
        }
    }

    pub fn add_check(&mut self, check: Check) {
        Arc::make_mut(&mut self.stand_in).checks.push(check);
        self.loaded = OnceLock::new();
    }

    pub fn allow_indirect(&mut self) {
        Arc::make_mut(&mut self.stand_in).allows_indirect = true;
        self.loaded = OnceLock::new();
    }

    /// The kernel, once it has been loaded for any device. On others it is built like any kernel.
    #[inline]
    pub fn loaded(&self) -> Option<&Arc<BoundKernel>> {
        self.loaded.get()
    }

    /// Returns the kernel, after loading it for `device` if need be. Only for the pool.
    pub async fn load(&self, device: &Arc<DeviceInner>) -> Result<&Arc<BoundKernel>> {
        if let Some(loaded) = self.loaded() {
            return Ok(loaded);
        }
        let mut module = self.module.on(device, self.is_checked).await?;
        if !self.is_checked && substitute::is_wanted() {
            let checked = self.module.on(device, true).await;
            module = module.with_substitute(|| checked)?;
        }
        let mut bound = module.bind(&self.name, &self.expected)?;
        (bound.functions()).for_each(|each| device.evict_when_gone(each));
        bound.allows_indirect = self.stand_in.allows_indirect;
        bound.checks = self.stand_in.checks.clone();
        Ok(self.loaded.get_or_init(|| Arc::new(bound)))
    }
}
