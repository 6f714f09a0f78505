//! A folder of entries that are either whole or absent.
//!
//! A file is a line with the format's version, the SHA-256 of the rest, the length of a head, that
//! head, and a body.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use sha2::{Digest, Sha256};

use crate::sys::{ambient, files};

const FORMAT: &[u8] = b"rappmcp scan 1\n";
const MAX_ENTRY: ByteSize = ByteSize::mib(64);
const MAX_TOTAL: ByteSize = ByteSize::mib(512);
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
/// An entry that is still in use is written again this often, and the others are looked at.
const RENEW_AFTER: Duration = Duration::from_secs(24 * 3600);
const LAST_PRUNED: &str = "pruned";

#[derive(Clone)]
pub(crate) struct ScanStore(PathBuf);

impl ScanStore {
    /// Not among the user's caches, which roles are often given for the sake of their tools.
    pub(crate) fn of_this_user() -> Self {
        Self(ambient::own_dir().join("scans"))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    /// The head and the body.
    pub(crate) fn read(&self, name: &str) -> Option<(Vec<u8>, Vec<u8>)> {
        let bytes = files::read_at_most(&self.0.join(name), MAX_ENTRY).ok()?;
        let (digest, rest) = bytes.strip_prefix(FORMAT)?.split_first_chunk::<32>()?;
        let (length, content) =
            rest.split_first_chunk().filter(|_| *Sha256::digest(rest) == *digest)?;
        let (head, body) =
            content.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        Some((head.to_vec(), body.to_vec()))
    }

    /// A failure costs the next start only time.
    pub(crate) fn write(&self, name: &str, head: &[u8], body: &[u8]) {
        let path = self.0.join(name);
        if is_younger(&path, RENEW_AFTER) && self.read(name).is_some_and(|known| known.0 == head) {
            return;
        }
        let rest = [&(head.len() as u64).to_le_bytes(), head, body].concat();
        if let Err(error) =
            files::write_private(&path, &[FORMAT, &Sha256::digest(&rest), &rest].concat())
        {
            return tracing::debug!("cannot cache a scan in {}: {error}", self.0.display());
        }
        let mark = self.0.join(LAST_PRUNED);
        if !is_younger(&mark, RENEW_AFTER) && files::write_private(&mark, b"").is_ok() {
            self.prune();
        }
    }

    pub(super) fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.0.join(name));
    }

    fn prune(&self) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let with_age = |entry: fs::DirEntry| {
            let facts = entry.metadata().ok()?;
            Some((facts.modified().ok()?.elapsed().unwrap_or_default(), facts.len(), entry.path()))
        };
        let mut entries: Vec<_> = entries.filter_map(with_age).collect();
        entries.sort();
        let mut total = 0;
        for (age, bytes, path) in entries {
            total += bytes;
            if age > MAX_AGE || total > MAX_TOTAL.as_u64() {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn is_younger(path: &Path, age: Duration) -> bool {
    files::age(path).is_some_and(|it| it < age)
}
