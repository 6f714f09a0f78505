//! Revoked token ids, a file each, so that every gateway on the data folder sees one at once.
//! In a cluster they are in its store too.

mod copying;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

pub(crate) use self::copying::keep_copying;
use super::claims::now;
use super::{AuthError, Token};
use crate::cluster::revoked::{self, Entry};
use crate::cluster::{CurrentStore, Store, Unavailable};
use crate::config::Config;
use crate::sys::digest::sha256;
use crate::sys::files;
use crate::sys::lane::Lane;
use crate::sys::os::Stamp;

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

#[derive(Debug, thiserror::Error)]
pub(crate) enum NotRevoked {
    #[error("cannot write to {}: {why}", dir.display())]
    Here { dir: PathBuf, why: io::Error },
    #[error(
        "it is revoked in this data folder, but other replicas may still accept it: {0}. Run this again once Redis is back"
    )]
    Elsewhere(Unavailable),
}

/// Whether `token`, or one that it was delegated from, has been revoked.
pub(super) async fn covers(
    config: &Config,
    store: &CurrentStore,
    token: &Token,
) -> Result<bool, AuthError> {
    let ids = token.ancestors().map(|actor| &actor.jti).chain([&token.id]);
    let digests: Vec<_> = ids.map(|id| digest(&token.issuer, id)).collect();
    let unreadable =
        |error| AuthError::Unavailable(format!("cannot read the revocations: {error}"));
    for record in digests.iter().map(|digest| path(&config.revocations_dir(), digest)) {
        let exists = match Stamp::if_cached(&record) {
            Some(stamp) => stamp.is_some(),
            None => Lane::of("the revocations")
                .run(move || record.try_exists())
                .await?
                .map_err(unreadable)?,
        };
        if exists {
            return Ok(true);
        }
    }
    let Some(store) = &store.of(config) else { return Ok(false) };
    let shared = revoked::contains_any(store, &digests).await;
    shared.map_err(|why| AuthError::Unavailable(why.to_string()))
}

pub(crate) async fn add(config: &Config, token: &Token) -> Result<(), NotRevoked> {
    let (dir, digest) = (config.revocations_dir(), digest(&token.issuer, &token.id));
    let record = Record {
        version: RECORD_VERSION,
        issuer: token.issuer.clone(),
        jti: token.id.clone(),
        exp: token.expires,
    };
    let write = || {
        let record = serde_json::to_vec(&record)?;
        files::write_private(&path(&dir, &digest), &record).map(|()| record)
    };
    let record = write().map_err(|why| NotRevoked::Here { dir: dir.clone(), why })?;
    if let Some(store) = &CurrentStore::default().of(config) {
        share(store, &[Entry { digest, record }]).await.map_err(NotRevoked::Elsewhere)?;
    }
    tidy(&dir);
    Ok(())
}

async fn share(store: &Store, entries: &[Entry]) -> Result<(), Unavailable> {
    let last = entries.iter().filter_map(|entry| kept_until(&entry.record)).max();
    let seconds = last.unwrap_or_default().saturating_sub(now());
    revoked::add(store, entries, seconds.try_into().unwrap_or(u32::MAX)).await
}

fn tidy(dir: &Path) {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let obsolete = paths.filter(|path| fs::read(path).is_ok_and(|record| is_obsolete(&record)));
    // Another process may be tidying at the same moment.
    obsolete.for_each(|path| drop(fs::remove_file(path)));
}

/// Two issuers may well use the same id.
fn digest(issuer: &str, id: &str) -> String {
    sha256(format!("{issuer}\n{id}"))
}

fn path(dir: &Path, digest: &str) -> PathBuf {
    dir.join(format!("{digest}.json"))
}

/// `None` for a record that this release cannot read, which is kept.
fn kept_until(record: &[u8]) -> Option<u64> {
    let record = serde_json::from_slice::<Record>(record).ok()?;
    (record.version == RECORD_VERSION).then(|| record.exp.saturating_add(KEPT_AFTER_EXPIRY_SECONDS))
}

fn is_obsolete(record: &[u8]) -> bool {
    kept_until(record).is_some_and(|end| end < now())
}
