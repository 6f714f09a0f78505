//! Where sign-ins are kept: in private files, or in the store that replicas share.
//!
//! An entry is a JSON object with a `version`, under the same name in both.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::cluster::{CurrentStore, Store};
use crate::config::Config;
use crate::sys::lane::Lane;
use crate::sys::oauth::unguessable;
use crate::sys::{files, os};

const FORMAT_VERSION: u64 = 1;
const MAX_ENTRY: ByteSize = ByteSize::mib(2);
/// Begins the name of each entry that expires.
pub(super) const PASSING: &str = "link-";
pub(super) const PASSING_LASTS: Duration = Duration::from_secs(600);
/// Longer than a turn's requests can take together.
const LONGEST_TURN: Duration = Duration::from_secs(45);
const TURN_CHECK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) enum Vault {
    Files(PathBuf),
    Cluster(Arc<Store>),
}

/// While it lasts, no other gateway changes one entry.
pub(super) enum EntryLock {
    File { _lock: File },
    Claim { store: Arc<Store>, name: String, holder: String },
}

impl Vault {
    pub(crate) fn of(config: &Config, stores: &CurrentStore) -> Self {
        stores.of(config).map_or_else(|| Self::Files(config.sign_ins_dir()), Self::Cluster)
    }

    /// One that is damaged counts as absent, so that signing in again mends it.
    pub(super) async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let text = match self {
            Self::Cluster(store) => {
                store.get(&key(name)).await.map_err(|why| why.to_string())?.map(Into::into)
            }
            Self::Files(folder) => {
                on_disk(folder, name, |path| unless_missing(files::read_at_most(path, MAX_ENTRY)))
                    .await?
            }
        };
        let Some(entry) = text.and_then(|it| serde_json::from_slice::<Value>(&it).ok()) else {
            return Ok(None);
        };
        match entry["version"].as_u64() {
            Some(version) if version > FORMAT_VERSION => {
                Err("a newer rappmcp has stored its sign-in; upgrade this one".to_owned())
            }
            _ => Ok(serde_json::from_value(entry).ok()),
        }
    }

    pub(super) async fn write(&self, name: &str, entry: &impl Serialize) -> Result<(), String> {
        let mut entry = json!(entry);
        entry["version"] = FORMAT_VERSION.into();
        let (text, lasts) = (entry.to_string(), name.starts_with(PASSING).then_some(PASSING_LASTS));
        match self {
            Self::Cluster(store) => {
                store.set(&key(name), &text, lasts).await.map_err(|why| why.to_string())
            }
            Self::Files(folder) => {
                on_disk(folder, name, move |path| {
                    path.parent().filter(|_| lasts.is_some()).map(remove_expired);
                    files::write_private(path, text.as_bytes())
                })
                .await
            }
        }
    }

    pub(super) async fn remove(&self, name: &str) -> Result<(), String> {
        match self {
            Self::Cluster(store) => {
                store.take(&key(name)).await.map(drop).map_err(|why| why.to_string())
            }
            Self::Files(folder) => {
                on_disk(folder, name, |path| unless_missing(fs::remove_file(path))).await.map(drop)
            }
        }
    }

    pub(super) async fn turn(&self, name: &str) -> Result<EntryLock, String> {
        let wait = async {
            loop {
                match self.try_turn(name).await? {
                    Some(turn) => return Ok(turn),
                    None => sleep(TURN_CHECK_INTERVAL).await,
                }
            }
        };
        timeout(LONGEST_TURN, wait)
            .await
            .unwrap_or_else(|_| Err("another gateway is still renewing its sign-in".to_owned()))
    }

    async fn try_turn(&self, name: &str) -> Result<Option<EntryLock>, String> {
        match self {
            Self::Cluster(store) => {
                let (store, name, holder) =
                    (store.clone(), format!("{}:turn", key(name)), unguessable());
                let is_ours = store
                    .claim(&name, &holder, LONGEST_TURN)
                    .await
                    .map_err(|why| why.to_string())?;
                Ok(is_ours.then(|| EntryLock::Claim { store, name, holder }))
            }
            Self::Files(folder) => {
                on_disk(folder, name, |path| {
                    path.parent().map_or(Ok(()), os::create_private_dir)?;
                    let file = os::open_private_for_append(&path.with_extension("lock"))?;
                    match file.try_lock() {
                        Ok(()) => Ok(Some(EntryLock::File { _lock: file })),
                        Err(TryLockError::WouldBlock) => Ok(None),
                        Err(TryLockError::Error(error)) => Err(error),
                    }
                })
                .await
            }
        }
    }
}

impl PartialEq for Vault {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Files(one), Self::Files(other)) => one == other,
            (Self::Cluster(one), Self::Cluster(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl EntryLock {
    /// One that is only dropped runs out by itself.
    pub(super) async fn end(self) {
        if let Self::Claim { store, name, holder } = self {
            let _ = store.release(&name, &holder).await;
        }
    }
}

fn key(name: &str) -> String {
    format!("sign-ins:{name}")
}

async fn on_disk<T: Send + 'static>(
    folder: &Path,
    name: &str,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let path = folder.join(name).with_extension("json");
    let outcome = Lane::of("the sign-ins").run(move || work(&path)).await.map_err(io::Error::from);
    outcome.flatten().map_err(|error| format!("the store of sign-ins cannot be used ({error})"))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn remove_expired(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().as_encoded_bytes().starts_with(PASSING.as_bytes())
            && age() > Some(PASSING_LASTS)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
