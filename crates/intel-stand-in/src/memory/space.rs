//! Address spaces: where the GPU finds each buffer object.
//!
//! The host and kernels may write to bound memory at any time, so no reference to it is ever made.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::RwLock;

use super::Object;

/// An access to an address at which nothing is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageFault {
    pub address: u64,
}

impl fmt::Display for PageFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PAGE FAULT at {:#x}", self.address)
    }
}

/// The size of an atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Dword = 4,
    Qword = 8,
}

/// Consecutive bytes of one object, which stay valid for as long as this is held.
#[derive(Clone, Debug)]
pub struct Span {
    pub host: u64,
    pub len: u64,
    object: Arc<Object>,
}

impl Span {
    fn after(&self, bytes: u64) -> Self {
        Self {
            host: self.host + bytes,
            len: self.len - bytes,
            object: self.object.clone(),
        }
    }
}

#[derive(Debug)]
pub struct AddressSpace {
    /// The GPU ignores the higher bits, which the driver may fill with copies of the sign.
    address_bits: u32,
    /// The bindings by their first address. None overlaps another.
    bindings: RwLock<BTreeMap<u64, Span>>,
}

impl AddressSpace {
    pub fn new(address_bits: u32) -> Self {
        Self {
            address_bits,
            bindings: RwLock::default(),
        }
    }

    fn plain(&self, address: u64) -> u64 {
        address & ((1 << self.address_bits) - 1)
    }

    fn canonical(&self, address: u64) -> u64 {
        let unused = u64::BITS - self.address_bits;
        ((address << unused) as i64 >> unused) as u64
    }

    /// Puts `len` bytes of an object, from `offset` on, at `address` in place of what was there.
    pub fn bind(&self, address: u64, object: Arc<Object>, offset: u64, len: u64) {
        assert!(offset + len <= object.size());
        let (start, mut bindings) = (self.plain(address), self.bindings.write());
        cut(&mut bindings, start, start + len);
        bindings.insert(
            start,
            Span {
                host: object.host() + offset,
                len,
                object,
            },
        );
    }

    pub fn unbind(&self, address: u64, len: u64) {
        let start = self.plain(address);
        cut(&mut self.bindings.write(), start, start + len);
    }

    /// Whether `object` starts at `address`.
    pub fn holds(&self, address: u64, object: &Arc<Object>) -> bool {
        self.span(address)
            .is_ok_and(|span| Arc::ptr_eq(&span.object, object) && span.len == object.size())
    }

    /// The bytes from `address` to the end of its binding.
    pub fn span(&self, address: u64) -> Result<Span, PageFault> {
        let (plain, bindings) = (self.plain(address), self.bindings.read());
        match bindings.range(..=plain).next_back() {
            Some((start, span)) if plain - start < span.len => Ok(span.after(plain - start)),
            _ => Err(PageFault { address }),
        }
    }

    /// The whole binding that has `address` in it or ends just before it, with its own address.
    pub fn binding_at(&self, address: u64) -> Option<(u64, Span)> {
        let (plain, bindings) = (self.plain(address), self.bindings.read());
        let (start, span) = bindings.range(..=plain).next_back()?;
        (plain - start <= span.len).then(|| (address - (plain - start), span.clone()))
    }

    /// The binding that a host address lies in, or else just beside, with its canonical address.
    pub fn binding_of_host(&self, host: u64) -> Option<(u64, Span)> {
        let bindings = self.bindings.read();
        let is_within = |span: &Span, margin| {
            (span.host - margin..span.host + span.len + margin).contains(&host)
        };
        let (&start, span) =
            (bindings.iter().find(|(_, span)| is_within(span, 0))).or_else(|| {
                bindings
                    .iter()
                    .find(|(_, span)| is_within(span, span.object.guard()))
            })?;
        Some((self.canonical(start), span.clone()))
    }

    /// Calls `visit` with each part of a range: its place in the host, and its offset and length.
    fn for_each_part(
        &self,
        address: u64,
        len: usize,
        mut visit: impl FnMut(*mut u8, usize, usize) -> Result<(), PageFault>,
    ) -> Result<(), PageFault> {
        let mut done = 0;
        while done < len {
            let span = self.span(address + done as u64)?;
            let part = (len - done).min(span.len as usize);
            visit(span.host as *mut u8, done, part)?;
            done += part;
        }
        Ok(())
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), PageFault> {
        self.for_each_part(address, bytes.len(), |host, offset, len| {
            // SAFETY: the part is bound, and the slice has room for it.
            unsafe { host.copy_to(bytes[offset..].as_mut_ptr(), len) };
            Ok(())
        })
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), PageFault> {
        self.for_each_part(address, bytes.len(), |host, offset, len| {
            // SAFETY: the part is bound, and the slice has that many bytes left.
            unsafe { host.copy_from(bytes[offset..].as_ptr(), len) };
            Ok(())
        })
    }

    pub fn copy(&self, to: u64, from: u64, len: usize) -> Result<(), PageFault> {
        self.for_each_part(to, len, |target, offset, len| {
            self.for_each_part(from + offset as u64, len, |source, offset, len| {
                // SAFETY: both parts are bound, and the source's is the shorter.
                unsafe { target.add(offset).copy_from(source, len) };
                Ok(())
            })
        })
    }

    pub fn read_dwords(&self, address: u64, dwords: &mut [u32]) -> Result<(), PageFault> {
        // SAFETY: any bytes make valid numbers.
        self.read(address, unsafe { dwords.align_to_mut().1 })
    }

    /// Reads a number atomically. Like the GPU, it ignores the bits that would misalign a dword.
    pub fn load(&self, address: u64, width: Width) -> Result<u64, PageFault> {
        self.update(address, width, |_| None)
    }

    pub fn store(&self, address: u64, width: Width, value: u64) -> Result<(), PageFault> {
        let span = self.span(address & !3)?;
        // SAFETY: bindings are whole pages, so an aligned number lies within the span.
        unsafe {
            match width {
                Width::Dword => AtomicU32::from_ptr(span.host as _).store(value as u32, SeqCst),
                Width::Qword if span.host % 8 == 0 => {
                    AtomicU64::from_ptr(span.host as _).store(value, SeqCst)
                }
                Width::Qword => self.write(address & !3, &value.to_ne_bytes())?,
            }
        }
        Ok(())
    }

    /// Replaces a number atomically, if `new` gives another for it, and returns the old one.
    pub fn update(
        &self,
        address: u64,
        width: Width,
        new: impl Fn(u64) -> Option<u64>,
    ) -> Result<u64, PageFault> {
        let span = self.span(address & !3)?;
        let (Ok(old) | Err(old)) = match width {
            Width::Dword => {
                // SAFETY: bindings are whole pages, so an aligned number lies within the span.
                let atomic = unsafe { AtomicU32::from_ptr(span.host as _) };
                let result =
                    atomic.fetch_update(SeqCst, SeqCst, |old| Some(new(old.into())? as u32));
                result.map(u64::from).map_err(u64::from)
            }
            Width::Qword if span.host % 8 != 0 => {
                give_up!("the qword at {address:#x} is not aligned")
            }
            Width::Qword => {
                // SAFETY: as above.
                let atomic = unsafe { AtomicU64::from_ptr(span.host as _) };
                atomic.fetch_update(SeqCst, SeqCst, new)
            }
        };
        Ok(old)
    }
}

/// Removes `start..end`, and keeps the parts of bindings that reach out of it.
fn cut(bindings: &mut BTreeMap<u64, Span>, start: u64, end: u64) {
    let overlapping = bindings
        .range(..end)
        .rev()
        .take_while(|&(at, span)| at + span.len > start);
    for at in overlapping.map(|(&at, _)| at).collect::<Vec<_>>() {
        let span = bindings.remove(&at).expect("it was just found");
        if at + span.len > end {
            bindings.insert(end, span.after(end - at));
        }
        if at < start {
            bindings.insert(
                at,
                Span {
                    len: start - at,
                    ..span
                },
            );
        }
    }
}

#[cfg(test)]
impl AddressSpace {
    /// A space of 48 bits with a new object for each pair of an address and a number of pages.
    pub fn with_objects(objects: &[(u64, u64)]) -> Self {
        let (space, storage) = (Self::new(48), super::Storage::new(0).unwrap());
        for &(address, pages) in objects {
            let object = storage
                .allocate(pages * super::PAGE, super::Placement::System)
                .unwrap();
            space.bind(address, Arc::new(object), 0, pages * super::PAGE);
        }
        space
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::PAGE;

    const BASE: u64 = 0x8000_0010_0000;
    const CANONICAL_BASE: u64 = 0xffff_8000_0010_0000;

    #[test]
    fn unbinding_the_middle_of_a_binding_keeps_both_ends() {
        let space = AddressSpace::with_objects(&[(BASE, 3)]);
        (0..3).for_each(|page| {
            space
                .store(BASE + page * PAGE, Width::Qword, page + 7)
                .unwrap()
        });
        space.unbind(BASE + PAGE, PAGE);
        let loads = [0, 1, 2].map(|page| space.load(BASE + page * PAGE, Width::Qword));
        assert_eq!(
            loads,
            [
                Ok(7),
                Err(PageFault {
                    address: BASE + PAGE
                }),
                Ok(9)
            ]
        );
    }

    #[test]
    fn a_copy_crosses_bindings_and_faults_at_the_first_gap() {
        let space = AddressSpace::with_objects(&[(BASE, 1), (BASE + PAGE, 1)]);
        space.write(BASE, b"abcd").unwrap();
        space.copy(BASE + PAGE - 2, BASE, 4).unwrap();
        let mut second = [0; 2];
        space.read(BASE + PAGE, &mut second).unwrap();
        assert_eq!(&second, b"cd");
        let address = BASE + 2 * PAGE;
        assert_eq!(space.copy(address - 2, BASE, 4), Err(PageFault { address }));
    }

    #[test]
    fn a_host_address_leads_back_to_the_canonical_one_even_from_the_end() {
        let space = AddressSpace::with_objects(&[(BASE, 1), (BASE + PAGE, 1)]);
        let host = space.span(CANONICAL_BASE).unwrap().host;
        for offset in [0, PAGE] {
            assert_eq!(
                space.binding_of_host(host + offset).unwrap().0,
                CANONICAL_BASE
            );
        }
        assert!(space.binding_of_host(&raw const host as u64).is_none());
    }
}
