//! One git process, from its start to its end.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use walkdir::WalkDir;

use crate::sys::os;

/// Which part of the output to keep.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) skipped_lines: usize,
    pub(super) bytes: usize,
}

/// Drops what is outside the window, so that git still ends in its own way.
pub(super) fn run_to_end(
    command: &mut Command,
    window: Window,
    filled_store: Option<&Path>,
) -> io::Result<(Option<i32>, Vec<u8>)> {
    let (begun, mut child) = (SystemTime::now(), command.spawn()?);
    // Only now, since git would inherit it.
    let _finishing = filled_store.map(|_| os::defer_termination());
    let mut stdout = Vec::new();
    if let Some(mut pipe) = child.stdout.take().map(BufReader::new) {
        let mut left = window.skipped_lines;
        while left > 0 && pipe.skip_until(b'\n')? > 0 {
            left -= 1;
        }
        pipe.by_ref().take(window.bytes as u64 + 1).read_to_end(&mut stdout)?;
        io::copy(&mut pipe, &mut io::sink())?;
    }
    let code = child.wait()?.code();
    if let Some(store) = filled_store.filter(|_| code.is_none()) {
        remove_abandoned_objects(store, begun);
    }
    Ok((code, stdout))
}

/// Git that is ended by a signal removes its locks, but not the object that it was writing.
fn remove_abandoned_objects(store: &Path, begun: SystemTime) {
    let ended = SystemTime::now();
    // One that still grows after this is another git's.
    thread::sleep(Duration::from_millis(100));
    let drafts = WalkDir::new(store).max_depth(2).into_iter().flatten();
    for draft in drafts.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"tmp_obj_")) {
        let written = draft.metadata().ok().and_then(|it| it.modified().ok());
        if written.is_some_and(|at| (begun - os::CLOCK_STEP..=ended).contains(&at)) {
            let _ = fs::remove_file(draft.path());
        }
    }
}
