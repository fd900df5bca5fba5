//! Running closed lists, from a queue or from an immediate list.

use std::borrow::Cow;
use std::sync::Arc;

use super::List;
use crate::model::event::Event;
use crate::model::stream::{Action, Packet, Role, Signal};
use crate::model::submit::{QueueTarget, Submitter, Waits};
use crate::model::usage::UsedObjects;
use crate::model::{Result, require};

/// Checks that the lists can run on `target` now, one after another.
pub fn check_lists(target: &QueueTarget, lists: &[Arc<List>]) -> Result {
    require!(!lists.is_empty(); C44: INVALID_SIZE, "there is no list to run");
    let strict = target.device.header.instance.strict();
    for (at, list) in lists.iter().enumerate() {
        let own = &list.target;
        require!(own.context.serves(&target.context); C17: INVALID_ARGUMENT,
            "list {at} belongs to another context");
        require!(own.device.is_related_to(&target.device); C17: INVALID_ARGUMENT,
            "list {at} belongs to another device");
        require!(own.group == target.group; C17: INVALID_COMMAND_LIST_TYPE,
            "list {at} was made for the {:?} group, not {:?}", own.group, target.group);
        require!(!(strict && lists[..at].iter().any(|other| Arc::ptr_eq(other, list)));
            C18: HANDLE_OBJECT_IN_USE, "list {at} is named twice");
        list.recording()?.check_runnable()?;
    }
    Ok(())
}

/// Runs checked lists between some waits and a signal.
///
/// # Safety
///
/// The lists' commands are [valid](crate::engine#safety).
pub unsafe fn execute(
    submitter: &Submitter,
    lists: &[Arc<List>],
    waits: &[Arc<Event>],
    signal: Option<Cow<'_, Arc<Signal>>>,
    uses: UsedObjects,
) -> Result {
    let timed = signal.as_deref().filter(|signal| signal.is_timed());
    if !waits.is_empty() || timed.is_some() {
        let action = timed.cloned().map_or(Action::Nothing, Action::Begin);
        let waits: Waits<'_> = waits.iter().map(|event| event.current()).collect();
        let packet = Packet {
            action: &action,
            waits: &waits,
            signal: None,
            role: Role::Boundary,
        };
        // SAFETY: the action touches no memory.
        unsafe { submitter.stream.submit(&packet, &UsedObjects::default()) }?;
    }
    let mut signal = signal.as_deref();
    for (at, list) in lists.iter().enumerate() {
        let recording = list.recording()?;
        // The last graph can take the signal along, unless that ends a span or has its use tracked.
        let is_last = at + 1 == lists.len() && timed.is_none() && uses.is_empty();
        let own = signal.take_if(|_| is_last && recording.is_graph());
        // SAFETY: the caller's promise.
        unsafe { recording.run(submitter, own) }?;
    }
    if signal.is_some() || !uses.is_empty() {
        submitter.stream.submit_signal(signal, &uses)?;
    }
    submitter.finish_if_synchronous()
}
