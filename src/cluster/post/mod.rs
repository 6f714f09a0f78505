//! Carries letters between processes that have no port for each other.
//!
//! Each has a mailbox. One that empties its own often enough is present, and can be written to.

mod folder;
mod redis;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::Store;
use crate::sys::lane::Lane;

/// Since its last look at its mailbox. A letter that is older has been given up on.
const PRESENT_FOR: Duration = Duration::from_secs(3);

pub(crate) type Mailbox = Uuid;

#[derive(Clone)]
pub(crate) enum Post {
    /// Between one user's processes. Only who can write the folder can send.
    Folder(PathBuf),
    /// Between replicas.
    Redis(Arc<Store>),
}

impl Post {
    /// Takes its letters. With `is_present`, it also says that it wants more.
    pub(crate) async fn collect(&self, own: Mailbox, is_present: bool) -> io::Result<Vec<String>> {
        match self {
            Self::Folder(top) => {
                on_disk(top, move |top| folder::collect(&top, own, is_present)).await
            }
            Self::Redis(store) => {
                redis::collect(store, own, is_present).await.map_err(io::Error::other)
            }
        }
    }

    pub(crate) async fn present(&self) -> io::Result<Vec<Mailbox>> {
        match self {
            Self::Folder(top) => on_disk(top, |top| folder::present(&top)).await,
            Self::Redis(store) => redis::present(store).await.map_err(io::Error::other),
        }
    }

    pub(crate) async fn send(&self, to: Mailbox, letter: String) -> io::Result<()> {
        match self {
            Self::Folder(top) => on_disk(top, move |top| folder::send(&top, to, &letter)).await,
            Self::Redis(store) => redis::send(store, to, &letter).await.map_err(io::Error::other),
        }
    }

    /// What this fails to remove expires.
    pub(crate) async fn leave(&self, own: Mailbox) {
        match self {
            Self::Folder(top) => drop(on_disk(top, move |top| folder::leave(&top, own)).await),
            Self::Redis(store) => drop(redis::leave(store, own).await),
        }
    }
}

async fn on_disk<T: Send + 'static>(
    top: &std::path::Path,
    work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let owned = top.to_owned();
    let done = Lane::of("the mailboxes").run(|| work(owned)).await?;
    done.map_err(|why| io::Error::new(why.kind(), format!("cannot use {}: {why}", top.display())))
}
