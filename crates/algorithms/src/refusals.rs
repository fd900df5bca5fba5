//! The checks of lengths and overlaps that every algorithm starts with.

use std::fmt::Display;

use async_ze::{Buffer, Error, ErrorKind, Pod, Recorder, Result};

/// A buffer, with its name in errors.
pub(crate) type Named<'a, T> = (&'a str, &'a Buffer<T>);

pub(crate) fn invalid(text: impl Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, text)
}

pub(crate) fn has_len<T: Pod>((name, buffer): Named<'_, T>, wanted: usize) -> Result<()> {
    match buffer.len() {
        len if len == wanted => Ok(()),
        len => Err(invalid(format_args!(
            "`{name}` has {len} elements, and must have {wanted}"
        ))),
    }
}

pub(crate) fn as_long<T: Pod, U: Pod>(one: Named<'_, T>, other: Named<'_, U>) -> Result<()> {
    match (one.1.len(), other.1.len()) {
        (len, wanted) if len == wanted => Ok(()),
        (len, wanted) => Err(invalid(format_args!(
            "`{}` has {len} elements, and `{}` has {wanted}",
            one.0, other.0
        ))),
    }
}

/// Checks that two buffers share no bytes, also in each replay that sets one of them as a parameter.
pub(crate) fn apart<T: Pod, U: Pod>(
    steps: &mut Recorder,
    one: Named<'_, T>,
    other: Named<'_, U>,
) -> Result<()> {
    steps.keep_apart(
        one.1,
        other.1,
        format_args!("`{}` overlaps `{}`", one.0, other.0),
    )
}

/// Checks that two buffers are equally long, and share no bytes.
pub(crate) fn side_by_side<T: Pod, U: Pod>(
    steps: &mut Recorder,
    one: Named<'_, T>,
    other: Named<'_, U>,
) -> Result<()> {
    as_long(one, other)?;
    apart(steps, one, other)
}
