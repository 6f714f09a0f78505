//! Remembers which found configs the user has approved.
//!
//! Each place in a repository has a folder of records, one for each checkout in which it was
//! trusted. A record counts in all of them, and trusting again replaces that checkout's own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::file::MAX_SIZE;
use crate::sys::checkout::Checkout;
use crate::sys::digest::{sha256, text_sha256};
use crate::sys::{ambient, files};

const RECORD_VERSION: u32 = 1;
const MAX_RECORD: ByteSize = ByteSize::kib(64);

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    config: PathBuf,
    sha256: String,
}

/// Trusts what the file at `config` holds now.
pub(crate) fn grant(config: &Path) -> io::Result<()> {
    let sha256_now = text_sha256(files::read_text(config, MAX_SIZE)?.as_bytes());
    let record = Record { version: RECORD_VERSION, config: real_place(config), sha256: sha256_now };
    let name = format!("{}.json", sha256(record.config.as_os_str().as_encoded_bytes()));
    files::write_private(&records_dir(config).join(name), &serde_json::to_vec_pretty(&record)?)
}

pub(super) fn covers(config: &Path, text: &str) -> bool {
    let digest = text_sha256(text.as_bytes());
    let records = fs::read_dir(records_dir(config)).into_iter().flatten().flatten();
    records
        .filter_map(|entry| files::read_at_most(&entry.path(), MAX_RECORD).ok())
        .filter_map(|bytes| serde_json::from_slice(&bytes).ok())
        .any(|record: Record| record.version == RECORD_VERSION && record.sha256 == digest)
}

pub(crate) fn store() -> PathBuf {
    ambient::user_config_dir().join("trusted")
}

pub(super) fn records_dir(config: &Path) -> PathBuf {
    let config = real_place(config);
    let in_repository = config
        .parent()
        .and_then(Checkout::containing)
        .and_then(|checkout| Some(checkout.store.join(config.strip_prefix(&checkout.top).ok()?)));
    let place = in_repository.unwrap_or(config);
    store().join(sha256(place.as_os_str().as_encoded_bytes()))
}

/// Resolves the folder but not the file: a link to a trusted config is in another place, where
/// its relative paths name other code.
fn real_place(config: &Path) -> PathBuf {
    let real = config
        .parent()
        .and_then(|dir| Some(dunce::canonicalize(dir).ok()?.join(config.file_name()?)));
    real.unwrap_or_else(|| config.to_owned())
}
