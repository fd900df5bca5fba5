//! The bytes that a launch touches, and how an error names each of them.

use std::sync::Arc;

use super::{Argument, BoundKernel};
use crate::memory::{Region, Use, Uses};
use crate::queue::{LastNote, NotedUses, Summary};
use crate::sched::Access;

/// The [role](BoundKernel::role) of the count of an indirect launch.
const COUNT: usize = u32::MAX as usize;

/// What decides which bytes a launch touches.
pub(super) struct Touched<'a, A> {
    pub kernel: &'a Arc<BoundKernel>,
    /// Whether the launch has no work-items.
    pub is_empty: bool,
    pub arguments: A,
    /// The count of an indirect launch.
    pub count: Option<&'a Region>,
}

/// The access to an argument. An indirect launch may run on any part of an `Out`, and so updates it.
#[inline(always)]
fn widened(access: Access, count: Option<&Region>) -> Access {
    match (access, count) {
        (Access::Write, Some(_)) => Access::Update,
        _ => access,
    }
}

impl<'a, A: Iterator<Item = Argument<'a>>> Touched<'a, A> {
    /// Adds the bytes by which the launch is ordered.
    #[inline(always)]
    pub fn add_uses(self, uses: &mut Uses<'a>) {
        if let Some(used) = self.count.and_then(|count| count.used(Access::Read)) {
            uses.push(used);
        }
        if self.is_empty {
            return;
        }
        for (argument, slot) in self.arguments.zip(&*self.kernel.slots) {
            let access = widened(slot.access, self.count);
            if let Some(used) = argument.region().and_then(|region| region.used(access)) {
                uses.push(used);
            }
        }
        if !(self.kernel.reaches.is_empty() && self.kernel.variables.is_empty()) {
            self.kernel.add_other_uses(uses);
        }
    }

    /// Visits what the launch really touches, each with its role. All launches of a module with
    /// variables are ordered, but a failure passes only through the variables that the kernel uses.
    #[inline(always)]
    fn visit_exact(self, mut visit: impl FnMut(&'a Region, Access, usize)) {
        let kernel = self.kernel;
        let mut visit = |region: &'a Region, access, role| {
            if !region.range.is_empty() {
                visit(region, access, role);
            }
        };
        if let Some(count) = self.count {
            visit(count, Access::Read, COUNT);
        }
        if self.is_empty {
            return;
        }
        for (role, (argument, slot)) in self.arguments.zip(&*kernel.slots).enumerate() {
            if let Some(region) = argument.region() {
                visit(region, widened(slot.declared, self.count), role);
            }
        }
        if !(kernel.reaches.is_empty() && kernel.touched.is_empty()) {
            let touched = (kernel.touched.iter()).map(|(_, region)| (region, Access::Update));
            let reaches = (kernel.reaches.iter()).map(|(region, access)| (region, *access));
            for (role, (region, access)) in (kernel.slots.len()..).zip(touched.chain(reaches)) {
                visit(region, access, role);
            }
        }
    }

    pub fn exact_uses(self) -> Uses<'a> {
        let mut uses = Uses::new();
        self.visit_exact(|region, access, _| uses.extend(region.used(access)));
        uses
    }

    #[inline(always)]
    pub fn summarize(self, mut noted: NotedUses<'_>) -> Arc<dyn Summary> {
        let kernel = self.kernel.clone();
        self.visit_exact(|region, access, role| {
            noted.add(&region.allocation, &region.range, access, role)
        });
        kernel
    }

    #[inline(always)]
    pub fn repeats(self, mut last: LastNote<'_>) -> bool {
        let mut is_same = last.has_summary(&**self.kernel);
        if is_same {
            self.visit_exact(|region, access, role| {
                is_same &= last.continues_with(&region.allocation, &region.range, access, role)
            });
        }
        is_same && last.is_at_end()
    }

    /// How an error names the argument or variable through which the launch reads `used`.
    pub fn role_of(self, used: &Use<'_>) -> Option<String> {
        let (kernel, mut first) = (self.kernel, None);
        self.visit_exact(|region, access, role| {
            let carries = (region.used(access)).is_some_and(|own| own.overlaps(used));
            first = first.or((access.reads() && carries).then_some(role));
        });
        first.map(|role| kernel.role(role))
    }
}

impl BoundKernel {
    /// Adds what every launch touches beside its arguments.
    #[cold]
    fn add_other_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        let (reaches, variables) = (self.reaches.iter(), self.variables.iter());
        uses.extend(reaches.filter_map(|(region, access)| region.used(*access)));
        uses.extend(variables.filter_map(|region| region.used(Access::Update)));
    }

    /// How an error names a role. The arguments come first, then the variables that the kernel can
    /// touch, and then the buffers that it reaches.
    pub(super) fn role(&self, role: usize) -> String {
        match (role.checked_sub(self.slots.len())).map(|index| self.touched.get(index)) {
            _ if role == COUNT => "its count".into(),
            None => self.argument(role),
            Some(Some((Some(name), _))) => format!("the variable {name:?}"),
            Some(Some((None, _))) => "a variable of its module".into(),
            Some(None) => "a buffer that it reaches by address".into(),
        }
    }
}
