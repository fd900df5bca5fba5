//! The kinds of object that have a handle or an address.

macro_rules! kinds {
    ($($kind:ident: $doc:literal,)*) => {
        /// A kind of object that the driver hands out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $(#[doc = $doc] $kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];
        }
    };
}

kinds! {
    Driver: "A driver. It is never destroyed, and not counted as live.",
    Device: "A device or sub-device. It is never destroyed, and not counted as live.",
    Context: "A context.",
    Queue: "A command queue.",
    Fence: "A fence.",
    List: "A command list, regular or immediate.",
    EventPool: "An event pool.",
    Event: "An event.",
    Memory: "A host, device or shared allocation.",
    Image: "An image.",
    Sampler: "A sampler.",
    Module: "A module.",
    BuildLog: "A build or link log.",
    Kernel: "A kernel.",
}

impl Kind {
    /// The first word of a live object of this kind. Other memory is unlikely to start with that
    /// value.
    pub(crate) const fn tag(self) -> u32 {
        0x5a45_7a00 + self as u32
    }
}
