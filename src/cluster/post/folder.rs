//! A mailbox is a folder, a letter a file in it, and presence the time of its file `present`.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use bytesize::ByteSize;

use super::{Mailbox, PRESENT_FOR};
use crate::sys::files;

const PRESENCE: &str = "present";
const MAX_LETTER: ByteSize = ByteSize::mib(64);
/// A process that was killed leaves its mailbox behind.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub(super) fn collect(top: &Path, own: Mailbox, is_present: bool) -> io::Result<Vec<String>> {
    let own = top.join(own.to_string());
    if is_present {
        let touch = fs::File::options().write(true).open(own.join(PRESENCE));
        let touch = touch.and_then(|file| file.set_modified(std::time::SystemTime::now()));
        touch.or_else(|_| files::write_private(&own.join(PRESENCE), b""))?;
    }
    let paths = fs::read_dir(&own).into_iter().flatten().flatten().map(|entry| entry.path());
    let take = |path: std::path::PathBuf| {
        let letter = files::read_text(&path, MAX_LETTER).ok().filter(|_| age(&path) < PRESENT_FOR);
        fs::remove_file(&path).ok().and(letter)
    };
    Ok(paths
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .filter_map(take)
        .collect())
}

pub(super) fn present(top: &Path) -> io::Result<Vec<Mailbox>> {
    let mut present = Vec::new();
    if !top.try_exists()? {
        return Ok(present);
    }
    for entry in fs::read_dir(top)?.flatten() {
        let Ok(mailbox) = entry.file_name().to_string_lossy().parse() else { continue };
        let unattended = age(&entry.path().join(PRESENCE));
        if unattended < PRESENT_FOR {
            present.push(mailbox);
        } else if unattended.min(age(&entry.path())) > ABANDONED_AFTER {
            drop(leave(top, mailbox));
        }
    }
    Ok(present)
}

pub(super) fn send(top: &Path, to: Mailbox, letter: &str) -> io::Result<()> {
    files::write_private(&top.join(format!("{to}/{}.json", Mailbox::new_v4())), letter.as_bytes())
}

pub(super) fn leave(top: &Path, own: Mailbox) -> io::Result<()> {
    fs::remove_dir_all(top.join(own.to_string()))
}

fn age(path: &Path) -> Duration {
    files::age(path).unwrap_or(Duration::MAX)
}
