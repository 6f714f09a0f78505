//! Revoked token ids, a file each, so that every gateway on the data folder sees one at once.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Token;
use super::claims::now;
use crate::config::Config;
use crate::files::{self, sha256};

const RECORD_VERSION: u32 = 1;
/// A record outlives its token by a day, in case a clock is set back.
const KEPT_AFTER_EXPIRY_SECONDS: u64 = 24 * 3600;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    issuer: String,
    jti: String,
    /// No token that was delegated from it lives longer.
    exp: u64,
}

pub(super) fn contains(config: &Config, issuer: &str, id: &str) -> io::Result<bool> {
    path(config, issuer, id).try_exists()
}

pub(crate) fn add(config: &Config, token: &Token) -> io::Result<()> {
    let record = Record {
        version: RECORD_VERSION,
        issuer: token.issuer.clone(),
        jti: token.id.clone(),
        exp: token.expires,
    };
    files::write_private(&path(config, &token.issuer, &token.id), &serde_json::to_vec(&record)?)?;
    let paths = fs::read_dir(config.revocations_dir())?.flatten().map(|entry| entry.path());
    // Another revocation may be tidying at the same moment.
    paths.filter(|path| is_obsolete(path)).for_each(|path| drop(fs::remove_file(path)));
    Ok(())
}

/// Two issuers may well use the same id.
fn path(config: &Config, issuer: &str, id: &str) -> PathBuf {
    config.revocations_dir().join(format!("{}.json", sha256(format!("{issuer}\n{id}"))))
}

fn is_obsolete(path: &Path) -> bool {
    let record =
        fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    record.is_some_and(|it| {
        it.version == RECORD_VERSION && it.exp.saturating_add(KEPT_AFTER_EXPIRY_SECONDS) < now()
    })
}
