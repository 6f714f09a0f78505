//! Opens the far end of a pseudo-terminal for a process that holds its near end. A grant of
//! `/dev/pts` would open the user's own terminals too.

use std::fs;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc::c_int;
use nix::sys::stat::Mode;

use super::path_calls::Open;
use crate::sandbox::linux::notification::Notification;
use crate::sandbox::linux::thread::Descriptor;

const FOLDER: &str = "/dev/pts/";

/// Answers `TIOCGPTPEER`.
pub(super) fn open_peer(call: Notification) {
    let flags = call.int(2);
    match index(call.descriptor()).and_then(|it| peer(call.descriptor(), it, flags)) {
        Some(peer) => drop(call.give(&peer, flags)),
        None => call.answer(Err(Errno::EIO)),
    }
}

pub(super) fn open_own(open: &Open) -> Option<OwnedFd> {
    let wanted = open.name.path.to_str()?.strip_prefix(FOLDER)?.parse().ok()?;
    let thread = open.name.folder.thread;
    let all = fs::read_dir(thread.entry("fd")).ok()?.flatten();
    let numbers = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let near = numbers.map(|it| thread.descriptor(it)).find(|&it| index(it) == Some(wanted))?;
    peer(near, wanted, open.flags)
}

fn index(near: Descriptor) -> Option<u32> {
    near.info("tty-index:")
}

fn peer(near: Descriptor, wanted: u32, flags: c_int) -> Option<OwnedFd> {
    let asked = OFlag::from_bits_retain(flags) & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK);
    let flags = asked | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let peer = open(&*format!("{FOLDER}{wanted}"), flags, Mode::empty()).ok()?;
    // While we hold it, its number cannot pass to another terminal.
    (index(near) == Some(wanted)).then_some(peer)
}
