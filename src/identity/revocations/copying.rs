//! Keeps every revocation both in the cluster's store and in this replica's files, so that either
//! can be lost.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use anyhow::Context;
use tokio::sync::watch;

use super::{is_obsolete, path, share, tidy, write};
use crate::cluster::revoked::{self, COMPARE_EVERY, Entry};
use crate::cluster::{CurrentStore, Store};
use crate::config::Config;
use crate::sys::time::unix_now;

/// Records in one operation on the store.
const BATCH: usize = 500;
const TIDY_EVERY_SECONDS: u64 = 600;

/// While this stays the same, there is nothing to copy.
#[derive(PartialEq)]
struct Seen {
    stamp: String,
    folder_changed: Option<SystemTime>,
    tidying: u64,
}

/// Sleeps for as long as the config has no cluster.
pub(crate) async fn keep_copying(mut configs: watch::Receiver<Arc<Config>>, store: CurrentStore) {
    let (mut seen, mut last_problem) = (None, None);
    while let Ok(config) = configs.wait_for(|it| it.cluster.is_some()).await.map(|it| it.clone()) {
        let Some(store) = &store.of(&config) else { continue };
        let copied = compare(store, &config.revocations_dir(), &mut seen).await;
        let problem = copied.err().map(|error| format!("{error:#}"));
        match &problem {
            _ if problem == last_problem => {}
            Some(problem) => tracing::error!("out of step with the cluster: {problem}"),
            None => tracing::info!("in step with the cluster again"),
        }
        last_problem = problem;
        tokio::time::sleep(COMPARE_EVERY).await;
    }
}

async fn compare(store: &Store, dir: &Path, seen: &mut Option<Seen>) -> anyhow::Result<()> {
    let latest = Seen {
        stamp: revoked::stamp(store).await?,
        folder_changed: on_disk(dir, |dir| fs::metadata(dir)?.modified()).await.ok(),
        tidying: unix_now() / TIDY_EVERY_SECONDS,
    };
    if seen.as_ref() == Some(&latest) {
        return Ok(());
    }
    let should_tidy = seen.take().is_some_and(|seen| seen.tidying != latest.tidying);
    let here = on_disk(dir, move |dir| list(&dir, should_tidy)).await?;
    let mut there = revoked::digests(store).await?;
    there.retain(|digest| is_digest(digest));

    for batch in missing(&here, &there).chunks(BATCH).map(<[_]>::to_vec) {
        share(store, &on_disk(dir, |dir| read(&dir, batch)).await?).await?;
    }
    for batch in missing(&there, &here).chunks(BATCH) {
        let (obsolete, current): (Vec<_>, Vec<_>) = revoked::entries(store, batch)
            .await?
            .into_iter()
            .partition(|it| is_obsolete(&it.record));
        on_disk(dir, move |dir| write(&dir, &current)).await?;
        let obsolete: Vec<_> = obsolete.into_iter().map(|entry| entry.digest).collect();
        if !obsolete.is_empty() {
            revoked::remove(store, &obsolete).await?;
        }
    }
    // After any copying, the next turn checks that it held.
    *seen = (here == there).then_some(latest);
    Ok(())
}

fn missing(from: &HashSet<String>, to: &HashSet<String>) -> Vec<String> {
    from.difference(to).cloned().collect()
}

/// Thousands of files would hold up the calls.
async fn on_disk<T: Send + 'static>(
    dir: &Path,
    work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let owned = dir.to_owned();
    let done = tokio::task::spawn_blocking(|| work(owned)).await?;
    done.with_context(|| format!("cannot keep the revocations in {}", dir.display()))
}

fn list(dir: &Path, should_tidy: bool) -> io::Result<HashSet<String>> {
    if !dir.try_exists()? {
        return Ok(HashSet::new());
    }
    if should_tidy {
        tidy(dir);
    }
    let names = fs::read_dir(dir)?.flatten().map(|entry| entry.file_name());
    let stems = names.filter_map(|name| Some(name.to_str()?.strip_suffix(".json")?.to_owned()));
    Ok(stems.filter(|stem| is_digest(stem)).collect())
}

/// Removes the obsolete ones instead.
fn read(dir: &Path, digests: Vec<String>) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for digest in digests {
        // A file revokes by its name alone, so one that cannot be read is shared all the same.
        let record = fs::read(path(dir, &digest)).unwrap_or_default();
        if is_obsolete(&record) {
            drop(fs::remove_file(path(dir, &digest)));
        } else {
            entries.push(Entry { digest, record });
        }
    }
    Ok(entries)
}

/// What the store holds becomes a file's name.
fn is_digest(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
