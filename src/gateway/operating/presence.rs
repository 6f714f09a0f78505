//! Looks for operators' letters, and for subjects that have been shut out, while that could matter.
//!
//! A gateway whose calls are all quick does neither, unless it is a replica with operators.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cluster::post::{Mailbox, Post};
use crate::gateway::{Gateway, Hosting};
use crate::sys::ambient;

const LOOK_EVERY: Duration = Duration::from_millis(200);
const CHECK_SUBJECTS_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Presence {
    pub(super) mailbox: Mailbox,
    /// The loop, and the answers that it has begun.
    tasks: TaskTracker,
    withdrawn: CancellationToken,
    /// Those at which it has a mailbox now.
    posts: tokio::sync::Mutex<Vec<Post>>,
}

impl Default for Presence {
    fn default() -> Self {
        let (tasks, withdrawn, posts) = Default::default();
        Self { mailbox: Mailbox::new_v4(), tasks, withdrawn, posts }
    }
}

impl Gateway {
    pub(in crate::gateway) fn attend(self: &Arc<Self>) {
        let Presence { tasks, withdrawn, .. } = &self.presence;
        tasks.spawn(withdrawn.clone().run_until_cancelled_owned(self.clone().keep_looking()));
    }

    /// Once this returns, the person at this machine finds the gateway.
    pub(in crate::gateway) async fn be_reachable(self: &Arc<Self>) -> io::Result<()> {
        self.look(true).await
    }

    pub(in crate::gateway) async fn withdraw(&self) {
        let Presence { mailbox, tasks, withdrawn, posts } = &self.presence;
        withdrawn.cancel();
        tasks.close();
        tasks.wait().await;
        for post in posts.lock().await.drain(..) {
            post.leave(*mailbox).await;
        }
    }

    async fn keep_looking(self: Arc<Self>) {
        let (mut configs, mut checked_at) = (self.catalog.configs(), Instant::now());
        loop {
            let mut calls = self.calls.list();
            let is_idle = calls.is_empty();
            calls.retain(|call| call.arrived.elapsed() >= LOOK_EVERY || call.pending().is_some());
            // Calls go on without it. An approval that needs it says why it fails.
            let _ = self.look(!calls.is_empty()).await;
            if checked_at.elapsed() >= CHECK_SUBJECTS_EVERY {
                self.end_calls_of_those_shut_out(&calls).await;
                checked_at = Instant::now();
            }
            if is_idle && self.presence.posts.lock().await.is_empty() {
                tokio::select! {
                    () = self.calls.entered.notified() => {}
                    Ok(()) = configs.changed() => {}
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn look(self: &Arc<Self>, is_busy: bool) -> io::Result<()> {
        let Presence { mailbox, tasks, posts, .. } = &self.presence;
        let mut posts = posts.lock().await;
        let is_local = self.hosting == Hosting::Local;
        // An answer that is under way must be sent before its asker sees this gateway gone.
        let is_busy = is_busy || tasks.len() > 1;
        let folder = (is_local && is_busy).then(|| Post::Folder(ambient::mailboxes_dir()));
        let store = self
            .cluster()
            .filter(|_| (is_busy || !is_local) && self.catalog.config().has_operators());
        let wanted = Vec::from_iter(folder.into_iter().chain(store.map(Post::Redis)));
        let before = std::mem::replace(&mut *posts, wanted);
        for post in before.iter().filter(|_| posts.is_empty()) {
            post.leave(*mailbox).await;
        }
        for post in &*posts {
            for letter in post.collect(*mailbox, true).await? {
                let (gateway, post) = (self.clone(), post.clone());
                tasks.spawn(async move { gateway.answer_letter(&post, &letter).await });
            }
        }
        Ok(())
    }
}
