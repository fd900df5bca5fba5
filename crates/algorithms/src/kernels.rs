//! The modules in `kernels/spirv`, each built for a device when one of its kernels first runs there.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use async_ze::{Args, LazyKernel, LazyModule, ModuleOptions};

/// The variants of a source, in the order of their names.
macro_rules! variants {
    ($($name:literal),*) => {
        [$(include_bytes!(concat!("../kernels/spirv/", $name, ".spv"))),*]
    };
}

/// Evaluates `$body` with `$to` as `Out` if `$is_whole` holds, and else as `InOut`.
///
/// Scratch counts as whole if no step reads the part of it that is not written.
macro_rules! with_output {
    ($is_whole:expr, |$to:ident| $body:expr) => {
        if $is_whole {
            type $to<T> = async_ze::Out<T>;
            $body;
        } else {
            type $to<T> = async_ze::InOut<T>;
            $body;
        }
    };
}

/// A variant of a source, with the values of its `SETTING`s.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ModuleKey {
    address: usize,
    settings: [Option<i32>; 3],
}

#[derive(Clone, Copy)]
pub(crate) struct Module {
    spirv: &'static [u8],
    key: ModuleKey,
}

/// Nothing is ever removed, since the variants and their settings are few.
#[derive(Default)]
struct Cache {
    modules: HashMap<ModuleKey, LazyModule>,
    /// Each is a `LazyKernel` whose arguments have that type.
    kernels: HashMap<(ModuleKey, &'static str, TypeId), &'static (dyn Any + Send + Sync)>,
}

static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);

impl Module {
    /// `spirv` must come from a `static`, since its address identifies it.
    pub fn new(spirv: &'static [u8], settings: &[i32]) -> Self {
        let key = ModuleKey {
            address: spirv.as_ptr().addr(),
            settings: std::array::from_fn(|id| settings.get(id).copied()),
        };
        Self { spirv, key }
    }

    /// A kernel whose indices come from the user's data. A bad one is a `Fault`.
    pub fn checked<A: Args>(self, name: &'static str) -> &'static LazyKernel<A> {
        self.kernel(name, |module| module.kernel(name))
    }

    /// # Safety
    ///
    /// Every launch of the kernel must have the buffers and the grid that its source expects. It then
    /// stays inside them, whatever they hold.
    pub unsafe fn unchecked<A: Args>(self, name: &'static str) -> &'static LazyKernel<A> {
        // SAFETY: the caller's promise.
        self.kernel(name, |module| unsafe { module.unchecked_kernel(name) })
    }

    fn kernel<A: Args>(
        self,
        name: &'static str,
        bind: impl FnOnce(&LazyModule) -> LazyKernel<A>,
    ) -> &'static LazyKernel<A> {
        let key = (self.key, name, TypeId::of::<A>());
        let cache = CACHE.read().unwrap_or_else(PoisonError::into_inner);
        let known = cache.kernels.get(&key).copied();
        drop(cache);
        let kernel = known.unwrap_or_else(|| {
            let Cache { modules, kernels } =
                &mut *CACHE.write().unwrap_or_else(PoisonError::into_inner);
            let module = modules.entry(self.key).or_insert_with(|| self.lazy());
            *(kernels.entry(key)).or_insert_with(|| Box::leak(Box::new(bind(module))))
        });
        kernel.downcast_ref().expect("its key has its type")
    }

    fn lazy(self) -> LazyModule {
        // Any buffer may be a slice of one above 4 GiB.
        let options = ModuleOptions::new().large_buffers(true);
        let settings = (0..).zip(self.key.settings.into_iter().flatten());
        let options = settings.fold(options, |options, (id, value)| options.constant(id, value));
        LazyModule::new(self.spirv, options)
    }
}
