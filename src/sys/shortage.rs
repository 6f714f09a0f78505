//! Tells whether some work met a lack of descriptors, where it takes a failed read for a missing file.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::os::is_out_of_descriptors;

const RETRY_AFTER: Duration = Duration::from_millis(50);

thread_local!(static WAS_MET: Cell<bool> = const { Cell::new(false) });

pub(crate) fn note(error: &io::Error) {
    WAS_MET.set(WAS_MET.get() || is_out_of_descriptors(error));
}

/// `None` if `work` met one, and may so have overlooked something.
pub(crate) fn unless_met<T>(work: impl FnOnce() -> T) -> Option<T> {
    WAS_MET.set(false);
    Some(work()).filter(|_| !WAS_MET.get())
}

/// Repeats `work` until it meets none. After `patience` it takes what `work` gives. Blocks.
pub(crate) fn outwait<T>(patience: Duration, mut work: impl FnMut() -> T) -> T {
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline {
        match unless_met(&mut work) {
            Some(whole) => return whole,
            None => thread::sleep(RETRY_AFTER),
        }
    }
    work()
}

#[cfg(all(test, unix))]
mod tests {
    use nix::errno::Errno;

    use super::*;

    /// Which try gives the result, if the first `failures` meet `error`.
    fn tries(patience: Duration, failures: usize, error: Errno) -> usize {
        let mut tries = 0;
        outwait(patience, || {
            tries += 1;
            if tries <= failures {
                note(&error.into());
            }
            tries
        })
    }

    #[test]
    fn work_is_repeated_only_while_descriptors_are_short_and_patience_lasts() {
        let long = Duration::from_secs(600);
        assert_eq!(tries(long, 2, Errno::EMFILE), 3);
        assert_eq!(tries(long, 2, Errno::ENOENT), 1);
        assert!(tries(RETRY_AFTER, usize::MAX, Errno::EMFILE) <= 2);
    }
}
