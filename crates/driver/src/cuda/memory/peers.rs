//! Grants one GPU access to the pool of another, when the two are first used together.
//!
//! A grant maps all of the pool, now and later, and without NVSwitch CUDA allows a GPU only eight
//! peers. So no grant is made before it is needed, and a refusal is not an error.

use std::ptr::{from_mut, null_mut};

use parking_lot::Mutex;

use crate::cuda::context::Context;
use crate::cuda::device::Device;
use crate::cuda::library::{Handle, call};
use crate::cuda::sys::*;
use crate::engine::{Address, Result, Transfer};

struct MemoryPool {
    handle: Handle<CUmemoryPool>,
    owner: Device,
    context: Context,
    /// The GPUs that have asked, and whether each has access. An answer never changes.
    answers: Vec<(Device, bool)>,
}

/// The pool of every GPU that has been started. None is ever destroyed.
static POOLS: Mutex<Vec<MemoryPool>> = Mutex::new(Vec::new());

/// Registers a new pool, which only its owner can reach so far.
///
/// # Safety
///
/// The pool is never destroyed.
pub unsafe fn register(handle: Handle<CUmemoryPool>, owner: Device, context: Context) {
    let answers = vec![(owner, true)];
    POOLS.lock().push(MemoryPool {
        handle,
        owner,
        context,
        answers,
    });
}

/// Whether `user` can reach the memory of this pool. The first call asks CUDA to allow that.
pub fn grant(user: Device, handle: Handle<CUmemoryPool>) -> bool {
    let mut pools = POOLS.lock();
    let Some(pool) = pools.iter_mut().find(|pool| pool.handle == handle) else {
        return false;
    };
    if let Some(&(_, answer)) = pool.answers.iter().find(|(asker, _)| *asker == user) {
        return answer;
    }
    let answer = user.can_access(pool.owner) && pool.open_to(user).is_ok();
    pool.answers.push((user, answer));
    answer
}

/// Grants `user` the pools that a transfer touches, in case the caller never asked about peer
/// access. If CUDA refuses a grant, the transfer goes ahead as between GPUs that have no link.
pub fn grant_for(user: Device, transfer: &Transfer) -> Result<()> {
    let (to, from) = match *transfer {
        Transfer::Copy { to, from, .. } => (to, Some(from)),
        Transfer::CopyRegion { to, from, .. } => (to.start, Some(from.start)),
        Transfer::Fill { to, .. } => (to, None),
    };
    for address in [to].into_iter().chain(from) {
        if let Some(pool) = pool_of(address)? {
            grant(user, pool);
        }
    }
    Ok(())
}

fn pool_of(address: Address) -> Result<Option<Handle<CUmemoryPool>>> {
    let mut pool: CUmemoryPool = null_mut();
    let mut question = CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
    let (mut answer, address) = (from_mut(&mut pool).cast(), address.0 as u64);
    let (question, answer) = (&raw mut question, &raw mut answer);
    // SAFETY: the answer is a pool's handle. An address in no pool leaves it null.
    unsafe { call!(cuPointerGetAttributes(1, question, answer, address)) }?;
    Ok((!pool.is_null()).then_some(Handle(pool)))
}

impl MemoryPool {
    fn open_to(&self, user: Device) -> Result<()> {
        let access = CUmemAccessDesc {
            location: user.location(),
            flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        let _entered = self.context.enter()?;
        // SAFETY: the pool is live, and the one descriptor outlives the call.
        unsafe { call!(cuMemPoolSetAccess(self.handle.0, &access, 1)) }
    }
}
