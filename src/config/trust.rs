//! Remembers which found configs the user has approved.
//!
//! Each place in a repository has a folder of records, from each checkout in which it was
//! trusted. A record counts in all of them, and trusting again replaces that checkout's own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::Version;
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
    /// The first release, which read only version 1, left it out.
    #[serde(default)]
    config_version: u32,
}

/// A config that was trusted once, whatever has become of it.
pub(crate) struct Trusted {
    pub(crate) config: PathBuf,
    pub(super) version: Version,
    record: PathBuf,
    sha256: String,
}

/// Trusts what the file at `config` holds now. With `keep`, what it held before stays trusted.
pub(crate) fn grant(config: &Path, keep: bool) -> io::Result<()> {
    let (text, folder) = (files::read_text(config, MAX_SIZE)?, records_dir(config));
    let record = Record {
        version: RECORD_VERSION,
        config: real_place(config),
        sha256: text_sha256(text.as_bytes()),
        config_version: if version_in(&text) == Version::Two { 2 } else { 1 },
    };
    let mut name = sha256(record.config.as_os_str().as_encoded_bytes());
    if keep {
        name = sha256(name + &record.sha256);
    }
    let path = folder.join(name).with_extension("json");
    files::write_private(&path, &serde_json::to_vec_pretty(&record)?)?;
    let older = all().filter(|it| !keep && it.config == record.config && it.record != path);
    older.collect::<Vec<_>>().into_iter().try_for_each(Trusted::forget)
}

impl Trusted {
    pub(crate) fn forget(self) -> io::Result<()> {
        fs::remove_file(self.record)
    }
}

pub(crate) fn covers(config: &Path, text: &str) -> bool {
    let digest = text_sha256(text.as_bytes());
    of(config).any(|trusted| trusted.sha256 == digest)
}

/// Whether a config of version 2 was trusted in this place, and what is there now is not trusted.
pub(super) fn is_altered_version_2(config: &Path) -> bool {
    of(config).any(|trusted| trusted.version >= Version::Two)
        && !files::read_text(config, MAX_SIZE).is_ok_and(|text| covers(config, &text))
}

/// Goes by the one key, so that a config with mistakes has a version too.
pub(super) fn version_in(text: &str) -> Version {
    let (document, _) = toml::de::DeTable::parse_recoverable(text);
    let written = document.get_ref().get("version").and_then(|it| it.get_ref().as_integer());
    if written.is_none_or(|it| it.as_str() == "1") { Version::One } else { Version::Two }
}

/// The records that count for `config`, from every checkout of its repository.
pub(crate) fn of(config: &Path) -> impl Iterator<Item = Trusted> + use<> {
    records_in(records_dir(config))
}

pub(super) fn all() -> impl Iterator<Item = Trusted> {
    fs::read_dir(store()).into_iter().flatten().flatten().flat_map(|it| records_in(it.path()))
}

fn records_in(folder: PathBuf) -> impl Iterator<Item = Trusted> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let bytes = files::read_at_most(&entry.path(), MAX_RECORD).ok()?;
        let Record { version, config, sha256, config_version } =
            serde_json::from_slice(&bytes).ok()?;
        (version == RECORD_VERSION).then(|| Trusted {
            config,
            version: if config_version >= 2 { Version::Two } else { Version::One },
            record: entry.path(),
            sha256,
        })
    })
}

pub(crate) fn store() -> PathBuf {
    ambient::user_config_dir().join("trusted")
}

pub(super) fn records_dir(config: &Path) -> PathBuf {
    store().join(sha256(place_in_repository(config).as_os_str().as_encoded_bytes()))
}

/// The same for the config of each checkout.
pub(crate) fn place_in_repository(config: &Path) -> PathBuf {
    let config = real_place(config);
    let in_repository = config
        .parent()
        .and_then(Checkout::containing)
        .and_then(|checkout| Some(checkout.store.join(config.strip_prefix(&checkout.top).ok()?)));
    in_repository.unwrap_or(config)
}

/// Resolves the folder but not the file: a link to a trusted config is in another place, where
/// its relative paths name other code.
fn real_place(config: &Path) -> PathBuf {
    let real = config
        .parent()
        .and_then(|dir| Some(dunce::canonicalize(dir).ok()?.join(config.file_name()?)));
    real.unwrap_or_else(|| config.to_owned())
}
