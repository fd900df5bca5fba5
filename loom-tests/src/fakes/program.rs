//! No command of a model launches a kernel.

use crate::device::DeviceInner;
use crate::error::Result;

pub struct Function {
    pub program: Program,
}

impl Function {
    pub fn on_device(&self, _: &DeviceInner) -> Option<()> {
        match self.program {}
    }
}

pub enum Program {}

impl Program {
    pub async fn built(&self, _: &DeviceInner) -> Result<()> {
        match *self {}
    }
}
