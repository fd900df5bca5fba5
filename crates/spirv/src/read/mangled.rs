//! OpenCL C built-ins that a producer leaves as calls to imports with C++-mangled names.

/// A built-in that arrives as an import. It needs no other module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mangled {
    AtomicIncrement,
    AtomicDecrement,
    ImageChannelOrder,
    ImageChannelType,
}

impl Mangled {
    pub fn recognize(symbol: &str) -> Option<Self> {
        let rest = symbol.strip_prefix("_Z")?;
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        Some(match rest.get(..length.parse().ok()?)? {
            "atomic_inc" | "atom_inc" => Self::AtomicIncrement,
            "atomic_dec" | "atom_dec" => Self::AtomicDecrement,
            "get_image_channel_order" => Self::ImageChannelOrder,
            "get_image_channel_data_type" => Self::ImageChannelType,
            _ => return None,
        })
    }
}
