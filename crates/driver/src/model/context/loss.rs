//! The loss of a device, across all contexts that have it.

use std::sync::atomic::Ordering::SeqCst;

use super::Context;
use crate::model::device::Device;
use crate::model::instance::{Instance, Loss};
use crate::model::{Result, error};

/// Fails if the device is lost. A device that a test has lost stays lost. If a command failed to
/// start, its device is lost until that command's context is destroyed or replaced.
pub fn device_status(device: &Device) -> Result {
    let instance = device.header.instance;
    instance.engine.status(device.physical())?;
    let loss = device.family.loss.get();
    if loss == Some(&Loss::OnTile) && device.root.is_none() {
        return Ok(());
    }
    let mut status = match loss {
        Some(_) => Err(error!(DEVICE_LOST, "the device is lost: a test stopped it")),
        None => Ok(()),
    };
    for context in Context::all(instance).members() {
        let gone = context.header.is_destroyed() || context.superseded.load(SeqCst);
        if !gone && context.was_lost_by(device) {
            context.detect_hang();
            status = context.health.check();
        }
    }
    status
}

/// Simulates the failure of one device, or of all.
pub fn lose(instance: &Instance, device: Option<&Device>, loss: Loss) {
    let set_loss = |device: &Device| _ = device.family.loss.set(loss);
    device.into_iter().for_each(set_loss);
    for context in Context::all(instance).members() {
        if device.is_none() {
            context.devices.iter().for_each(|device| set_loss(device));
        }
        if device.is_none_or(|device| context.has(device)) {
            context.hang(device.unwrap_or(&context.devices[0]));
            if loss == Loss::Loud {
                context.detect_hang();
            }
        }
    }
}
