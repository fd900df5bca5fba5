//! `printf`: a kernel makes a record of each call, and the host makes text of it.
//!
//! A record is made of `u64` words: the address of the globals, then for the format and for each
//! argument a [`Tag`] and a word per lane. It reaches the host through a [`PrintfBuffer`].

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{Globals, PrintfBuffer};

/// The widest field and the greatest precision. Larger ones are taken as this.
const FIELD_LIMIT: usize = 4096;

/// The type of an argument.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tag {
    pub lanes: u8,
    pub bytes: u8,
    pub is_float: bool,
}

impl Tag {
    pub fn to_word(self) -> u64 {
        u64::from_le_bytes([self.lanes, self.bytes, self.is_float.into(), 0, 0, 0, 0, 0])
    }

    fn from_word(word: u64) -> Self {
        let [lanes, bytes, is_float, ..] = word.to_le_bytes();
        Self {
            lanes,
            bytes: bytes.clamp(1, 8),
            is_float: is_float != 0,
        }
    }
}

/// Formats what the kernels of one program have printed.
#[derive(Clone)]
pub struct Printf {
    /// Formats and `%s` arguments are literals, so the initial globals have them all.
    strings: Arc<Vec<u8>>,
}

impl Printf {
    pub(super) fn new(globals: &Globals) -> Self {
        Self {
            strings: globals.bytes.clone(),
        }
    }

    /// The first bytes of an empty buffer of `size` bytes in all, aligned to 8, which nobody reads
    /// while kernels run. The other bytes are zeros.
    pub fn header(size: u32) -> [u8; 16] {
        let mut header = [0; 16];
        header[8..].copy_from_slice(&PrintfBuffer::capacity_of(size as usize / 8).to_ne_bytes());
        header
    }

    /// The text of the records in such a `buffer`, which no kernel is still writing. A `printf` for
    /// which there was no room has returned -1 and is missing (C37).
    pub fn format(&self, buffer: &[u8]) -> Vec<u8> {
        let word = |&bytes| AtomicU64::new(u64::from_ne_bytes(bytes));
        let words: Vec<_> = buffer.as_chunks().0.iter().map(word).collect();
        let mut text = Vec::new();
        if let Some(buffer) = PrintfBuffer::new(&words) {
            buffer.empty(|record| self.write(record, &mut text));
        }
        text
    }

    /// Appends the text of one record.
    pub fn write(&self, record: &[u64], text: &mut Vec<u8>) {
        self.record(record, text);
    }

    fn record(&self, record: &[u64], text: &mut Vec<u8>) -> Option<()> {
        let (&globals, mut rest) = record.split_first()?;
        let mut next = || {
            let tag = Tag::from_word(*rest.split_off_first()?);
            let lanes = rest.split_off(..usize::from(tag.lanes))?;
            Some((tag, lanes))
        };
        let string = |address: u64| {
            let tail = self
                .strings
                .get(address.wrapping_sub(globals) as usize..)
                .unwrap_or(b"(null)");
            tail.split(|&byte| byte == 0).next().unwrap_or_default()
        };
        let mut format = string(*next()?.1.first()?);
        while let Some(start) = format.iter().position(|&byte| byte == b'%') {
            text.extend(&format[..start]);
            let (conversion, after) = Conversion::parse(&format[start + 1..]);
            match conversion.letter {
                b'%' => text.push(b'%'),
                letter
                    if b"diouxXfFeEgGaAcsp".contains(&letter)
                        && let Some((tag, lanes)) = next() =>
                {
                    for (index, &lane) in lanes.iter().enumerate() {
                        text.extend((index > 0).then_some(b','));
                        conversion.write(text, tag, lane, string);
                    }
                }
                _ => text.extend(&format[start..format.len() - after.len()]),
            }
            format = after;
        }
        text.extend(format);
        Some(())
    }
}

impl fmt::Debug for Printf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Printf").finish_non_exhaustive()
    }
}

/// What stands between a `%` and the end of its conversion.
struct Conversion<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    /// The bytes that `hh` or `h` narrow an integer to.
    bytes: u8,
    letter: u8,
}

impl<'a> Conversion<'a> {
    fn parse(mut text: &'a [u8]) -> (Self, &'a [u8]) {
        let mut take = |set: &[u8]| {
            let taken;
            (taken, text) =
                text.split_at(text.iter().take_while(|byte| set.contains(byte)).count());
            taken
        };
        let number = |digits: &[u8]| {
            digits.iter().fold(0, |n, digit| {
                (n * 10 + usize::from(digit - b'0')).min(FIELD_LIMIT)
            })
        };
        const DIGITS: &[u8] = b"0123456789";
        let (flags, width) = (take(b"-+ #0"), number(take(DIGITS)));
        let precision = (!take(b".").is_empty()).then(|| number(take(DIGITS)));
        // The record knows the number of lanes.
        take(b"v0123456789");
        let bytes = match take(b"hlztj") {
            b"hh" => 1,
            b"h" => 2,
            _ => 8,
        };
        let (&letter, rest) = text.split_first().unwrap_or((&0, &[]));
        (
            Self {
                flags,
                width,
                precision,
                bytes,
                letter,
            },
            rest,
        )
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn write<'s>(&self, text: &mut Vec<u8>, tag: Tag, bits: u64, string: impl Fn(u64) -> &'s [u8]) {
        let (prefix, body, numeric) = match self.letter.to_ascii_lowercase() {
            b'c' => (String::new(), vec![bits as u8], false),
            b's' => (
                String::new(),
                string(bits)
                    .iter()
                    .copied()
                    .take(self.precision.unwrap_or(usize::MAX))
                    .collect(),
                false,
            ),
            b'p' => ("0x".into(), format!("{bits:x}").into(), false),
            b'f' | b'e' | b'g' | b'a' => {
                let value = if tag.is_float && tag.bytes == 4 {
                    f32::from_bits(bits as u32).into()
                } else {
                    f64::from_bits(bits)
                };
                let base = if self.letter.eq_ignore_ascii_case(&b'a') && value.is_finite() {
                    "0x"
                } else {
                    ""
                };
                (
                    format!("{}{base}", self.sign(value.is_sign_negative())),
                    self.float(value.abs()).into(),
                    value.is_finite(),
                )
            }
            _ => {
                let (prefix, digits) = self.integer(bits, tag.bytes.min(self.bytes));
                (prefix.into(), digits.into(), self.precision.is_none())
            }
        };
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.has(b'-'), self.has(b'0') && numeric) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        let mut field = [
            vec![b' '; before],
            prefix.into(),
            vec![b'0'; zeros],
            body,
            vec![b' '; after],
        ]
        .concat();
        if self.letter.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        text.extend(field);
    }

    fn integer(&self, bits: u64, bytes: u8) -> (&'static str, String) {
        let unused = 64 - 8 * u32::from(bytes);
        let (unsigned, signed) = (bits << unused >> unused, (bits << unused) as i64 >> unused);
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'u' => ("", unsigned.to_string()),
            _ => (
                if self.has(b'#') && unsigned != 0 {
                    "0x"
                } else {
                    ""
                },
                format!("{unsigned:x}"),
            ),
        };
        let digits = format!(
            "{:0>1$}",
            digits.trim_start_matches('0'),
            self.precision.unwrap_or(1)
        );
        (
            if self.letter == b'o' && self.has(b'#') && !digits.starts_with('0') {
                "0"
            } else {
                prefix
            },
            digits,
        )
    }

    fn float(&self, magnitude: f64) -> String {
        if !magnitude.is_finite() {
            return if magnitude.is_nan() { "nan" } else { "inf" }.into();
        }
        let precision = self.precision.unwrap_or(6);
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            let exponent: i32 = exponent.parse().unwrap_or(0);
            (digits.to_owned(), format!("e{exponent:+03}"), exponent)
        };
        let fixed = |precision: usize| (format!("{magnitude:.precision$}"), String::new(), 0);
        let letter = self.letter.to_ascii_lowercase();
        let (mut digits, suffix, _) = match letter {
            b'f' => fixed(precision),
            b'e' => scientific(precision),
            b'a' => hexadecimal(magnitude, self.precision),
            _ => {
                let decimals = precision.max(1) - 1;
                match scientific(decimals) {
                    (_, _, exponent) if (-4..=decimals as i32).contains(&exponent) => {
                        fixed((decimals as i32 - exponent) as usize)
                    }
                    other => other,
                }
            }
        };
        match (self.has(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if letter == b'g' => {
                digits = digits.trim_end_matches('0').trim_end_matches('.').into()
            }
            _ => {}
        }
        digits + &suffix
    }
}

/// The digits, the written exponent and its value, for `%a`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String, i32) {
    const FRACTION_DIGITS: usize = 13;
    let (bits, biased) = (magnitude.to_bits(), (magnitude.to_bits() >> 52) as i32);
    let exponent = if bits == 0 { 0 } else { biased.max(1) - 1023 };
    let mut significand = bits & ((1 << 52) - 1) | u64::from(biased != 0) << 52;
    if let Some(kept @ ..FRACTION_DIGITS) = precision {
        let dropped = 4 * (FRACTION_DIGITS - kept);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{significand:014x}");
    let fraction = match precision {
        Some(digits) => format!("{:0<digits$.digits$}", &all[1..]),
        None => all[1..].trim_end_matches('0').into(),
    };
    let point = if fraction.is_empty() { "" } else { "." };
    (
        format!("{}{point}{fraction}", &all[..1]),
        format!("p{exponent:+}"),
        exponent,
    )
}
