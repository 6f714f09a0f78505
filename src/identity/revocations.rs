//! Revoked tokens and subjects, a file each, so that every gateway on the data folder sees one at once.
//! In a cluster they are in its store too.

mod copying;
pub(crate) mod subjects;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::copying::keep_copying;
use super::{AuthError, Token};
use crate::cluster::revoked::{self, Entry};
use crate::cluster::{CurrentStore, Store, Unavailable};
use crate::config::Config;
use crate::sys::digest::sha256;
use crate::sys::files;
use crate::sys::lane::Lane;
use crate::sys::os::Stamp;
use crate::sys::time::unix_now;

const LANE: &str = "the revocations";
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
        "it is done in this data folder, but other replicas may not know of it: {0}. Run this again once Redis is back"
    )]
    Elsewhere(Unavailable),
    #[error("nothing was changed, since {0}")]
    Unknown(String),
}

/// Refuses `token` if it, or one that it was delegated from, has been revoked, and takes from it
/// the tenants that have shut its subject out.
pub(super) async fn apply(
    config: &Config,
    store: &CurrentStore,
    token: &mut Token,
) -> Result<(), AuthError> {
    let ids = token.ancestors().map(|actor| &actor.jti).chain([&token.id]);
    let of_tokens = ids.map(|id| digest(&token.issuer, id));
    let digests = Vec::from_iter([subjects::marker(&token.subject)].into_iter().chain(of_tokens));
    let records = Records::of(config, store);
    let mut found = records.on_disk(&digests).await?;
    // The files need no Redis to refuse a token.
    if !found[1..].contains(&true) {
        records.add_shared(&digests, &mut found).await?;
    }
    if found[1..].contains(&true) {
        return Err(AuthError::invalid("it has been revoked"));
    }
    if found[0] { Box::pin(subjects::apply(&records, config, token)).await } else { Ok(()) }
}

/// Both places that hold them. A record counts by its name alone.
struct Records {
    dir: PathBuf,
    store: Option<Arc<Store>>,
}

impl Records {
    fn of(config: &Config, store: &CurrentStore) -> Self {
        Self { dir: config.revocations_dir(), store: store.of(config) }
    }

    async fn exist(&self, digests: &[String]) -> Result<Vec<bool>, AuthError> {
        let mut found = self.on_disk(digests).await?;
        self.add_shared(digests, &mut found).await.map(|()| found)
    }

    async fn on_disk(&self, digests: &[String]) -> Result<Vec<bool>, AuthError> {
        let paths = Vec::from_iter(digests.iter().map(|digest| path(&self.dir, digest)));
        if let Some(found) = paths.iter().map(|it| Some(Stamp::if_cached(it)?.is_some())).collect()
        {
            return Ok(found);
        }
        let look = move || paths.iter().map(|it| it.try_exists()).collect::<io::Result<_>>();
        let found = Lane::of(LANE).run(look).await?;
        found.map_err(|why| AuthError::Unavailable(format!("cannot read the revocations: {why}")))
    }

    async fn add_shared(&self, digests: &[String], found: &mut [bool]) -> Result<(), AuthError> {
        let Some(store) = &self.store else { return Ok(()) };
        let shared = revoked::contains(store, digests).await;
        let shared = shared.map_err(|why| AuthError::Unavailable(why.to_string()))?;
        found.iter_mut().zip(shared).for_each(|(is_found, is_shared)| *is_found |= is_shared);
        Ok(())
    }

    async fn write(&self, entries: Vec<Entry>) -> Result<(), NotRevoked> {
        let dir = self.dir.clone();
        let written = Lane::of(LANE).run(move || write(&dir, &entries).map(|()| entries)).await;
        let entries = written.unwrap_or_else(|stalled| Err(stalled.into()));
        let entries = entries.map_err(|why| NotRevoked::Here { dir: self.dir.clone(), why })?;
        match &self.store {
            Some(store) => share(store, &entries).await.map_err(NotRevoked::Elsewhere),
            None => Ok(()),
        }
    }
}

pub(crate) async fn add(config: &Config, token: &Token) -> Result<(), NotRevoked> {
    let record = Record {
        version: RECORD_VERSION,
        issuer: token.issuer.clone(),
        jti: token.id.clone(),
        exp: token.validity.expires,
    };
    let records = Records::of(config, &CurrentStore::default());
    records.write(vec![entry(digest(&token.issuer, &token.id), &record)]).await?;
    tidy(&records.dir);
    Ok(())
}

fn entry(digest: String, record: &impl Serialize) -> Entry {
    Entry { digest, record: json!(record).to_string().into() }
}

fn write(dir: &Path, entries: &[Entry]) -> io::Result<()> {
    entries.iter().try_for_each(|it| files::write_private(&path(dir, &it.digest), &it.record))
}

async fn share(store: &Store, entries: &[Entry]) -> Result<(), Unavailable> {
    let last = entries.iter().filter_map(|entry| kept_until(&entry.record)).max();
    let seconds = last.unwrap_or_default().saturating_sub(unix_now());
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
    kept_until(record).is_some_and(|end| end < unix_now())
}
