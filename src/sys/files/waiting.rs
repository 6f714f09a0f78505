//! Opens and reads what may not answer: a pipe, a device, or a file that another process has leased.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::sys::os;

const BRIEF_WAIT: Duration = Duration::from_secs(1);
/// Time for a program that was started beside the gateway to open its end.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(10);

/// How long a read waits for anything but a plain file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// A second in all, since others wait behind this read.
    Brief,
    /// As long as there is a writer, which may be asking a person for a password.
    WhileWritten,
}

pub(super) fn open(path: &Path, patience: Patience) -> io::Result<Box<dyn Read>> {
    let started = Instant::now();
    let file = loop {
        match os::open_without_waiting(path) {
            // The attempt asks the holder to let go, and the kernel makes it in the end.
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                if patience == Patience::Brief && started.elapsed() > BRIEF_WAIT {
                    return Err(gave_up("another process holds a lease on it; close it there"));
                }
                thread::sleep(PAUSE);
            }
            opened => break opened?,
        }
    };
    let metadata = file.metadata()?;
    if metadata.is_file() {
        return Ok(Box::new(file));
    }
    Ok(Box::new(Stream { file, patience, started, awaits_writer: os::is_pipe(&metadata) }))
}

struct Stream {
    file: File,
    patience: Patience,
    started: Instant,
    /// Until its first writer comes, a pipe reads as if it had ended.
    awaits_writer: bool,
}

impl Stream {
    fn check_time(&self) -> io::Result<()> {
        let (limit, why) = match (self.patience, self.awaits_writer) {
            (Patience::WhileWritten, false) => return Ok(()),
            (Patience::WhileWritten, true) => (WAIT_FOR_WRITER, NO_WRITER),
            (Patience::Brief, true) => (BRIEF_WAIT, NO_WRITER),
            (Patience::Brief, false) => (BRIEF_WAIT, NO_END),
        };
        if self.started.elapsed() > limit { Err(gave_up(why)) } else { Ok(()) }
    }
}

const NO_WRITER: &str =
    "it is a pipe that nothing writes to; start its writer first, or make it a regular file";
const NO_END: &str = "it is a pipe or a device that did not end in 1 s; make it a regular file";

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.check_time()?;
            match self.file.read(buffer) {
                Ok(0) if self.awaits_writer => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.awaits_writer = false,
                outcome => {
                    self.awaits_writer = false;
                    return outcome;
                }
            }
            self.awaits_writer &= !os::await_writer(&self.file, PAUSE);
        }
    }
}

fn gave_up(why: &str) -> io::Error {
    io::Error::new(ErrorKind::TimedOut, why)
}
