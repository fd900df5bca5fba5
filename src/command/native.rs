//! A command that a user appends to the raw list.

use std::fmt;
use std::sync::Arc;

use level_zero_sys::ze_command_list_handle_t;

use crate::device::DeviceInner;
use crate::encode::Encoder;
use crate::error::{Result, catch_panic};
use crate::memory::{Region, Use, Uses};
use crate::queue::Command;
use crate::rt;
use crate::sched::Access;
use crate::ze::Address;

type Append = Box<
    dyn Fn(&Arc<DeviceInner>, ze_command_list_handle_t, &[Address]) -> Result<()> + Send + Sync,
>;

pub(crate) struct Native {
    pub(super) regions: Vec<(Region, Access)>,
    pub(super) append: Arc<rt::UserData<Append>>,
}

impl Native {
    /// `append` gets the address of each region, in order.
    pub fn new(
        regions: Vec<(Region, Access)>,
        append: impl Fn(&Arc<DeviceInner>, ze_command_list_handle_t, &[Address]) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self {
            regions,
            append: Arc::new(rt::UserData::new(Box::new(append))),
        }
    }
}

impl fmt::Display for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("native command")
    }
}

impl Command for Native {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend((self.regions.iter()).filter_map(|(region, access)| region.used(*access)));
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        let carries = |(region, access): &(Region, Access)| {
            access.reads() && region.used(*access).is_some_and(|own| own.overlaps(used))
        };
        Some(format!("buffer {}", self.regions.iter().position(carries)?))
    }

    fn size(&self) -> u64 {
        self.regions
            .iter()
            .map(|(region, _)| region.len() as u64)
            .sum()
    }

    /// Nothing says how long a library takes to append.
    fn is_quick(&self, _: &DeviceInner) -> bool {
        false
    }

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let device = encoder.device;
        let addresses: Vec<_> = self
            .regions
            .iter()
            .map(|(region, _)| region.address(device))
            .collect();
        encoder.keep(self.append.clone());
        encoder.bare(|list| catch_panic(|| self.append.get()(device, list.raw(), &addresses))?)?;
        encoder.fence()
    }
}
