//! Tells whether some work met a lack of descriptors, where it takes a failed read for a missing file.

use std::cell::Cell;
use std::io;

use super::os::is_out_of_descriptors;

thread_local!(static WAS_MET: Cell<bool> = const { Cell::new(false) });

pub(crate) fn note(error: &io::Error) {
    WAS_MET.set(WAS_MET.get() || is_out_of_descriptors(error));
}

/// `None` if `work` met one, and may so have overlooked something.
pub(crate) fn unless_met<T>(work: impl FnOnce() -> T) -> Option<T> {
    WAS_MET.set(false);
    Some(work()).filter(|_| !WAS_MET.get())
}
