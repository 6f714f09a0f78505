//! Puts an errand to every gateway that may hold the call: replicas, and this machine's stdio ones.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Errand, Outcome};
use crate::cluster::post::{Mailbox, Post};
use crate::gateway::{Gateway, Hosting};
use crate::identity::Operator;
use crate::sys::ambient;

/// Gateways of different releases exchange these. One that it cannot read goes unanswered.
const FORMAT_VERSION: u32 = 1;
const LOOK_EVERY: Duration = Duration::from_millis(25);
const PATIENCE: Duration = Duration::from_secs(4);
/// The first reading of a long trail takes a while.
const PATIENCE_FOR_TRAIL: Duration = Duration::from_secs(11);

#[derive(Serialize, Deserialize)]
struct Letter {
    v: u32,
    from: Mailbox,
    /// Set where only the gateways of this config are meant, since tenants' names are its own.
    config: Option<PathBuf>,
    by: Operator,
    errand: Errand,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    from: Mailbox,
    outcome: Outcome,
}

#[derive(Default)]
pub(crate) struct Replies {
    pub(crate) outcomes: Vec<Outcome>,
    /// Why some may be missing.
    pub(crate) gaps: Vec<String>,
}

impl Replies {
    /// Of an errand for one call. `None` if no gateway has it.
    pub(crate) fn decisive(mut self) -> Option<Outcome> {
        self.outcomes.retain(|it| !matches!(it, Outcome::NotHere));
        let unknown =
            |gap| Outcome::Failed(format!("{gap}, so that may or may not have been done"));
        self.outcomes.pop().or_else(|| self.gaps.pop().map(unknown))
    }
}

/// As the person at this machine, who needs no gateway of their own for it.
pub(crate) async fn ask_this_machine(errand: Errand) -> Replies {
    let post = Post::Folder(ambient::mailboxes_dir());
    ask(&post, None, None, &Operator::local(), &errand).await
}

impl Gateway {
    pub(crate) async fn ask_all(&self, by: &Operator, errand: Errand) -> Replies {
        let is_for_one = matches!(errand, Errand::Cancel(_) | Errand::Decide { .. });
        let own = self.carry_out(by, errand.clone()).await;
        if is_for_one && !matches!(own, Outcome::NotHere) {
            return Replies { outcomes: vec![own], gaps: Vec::new() };
        }
        let config = self.catalog.config().path.clone().filter(|_| !by.is_local());
        // This machine's gateways write to the trail that this one has read.
        let folder = Some((Post::Folder(ambient::mailboxes_dir()), config));
        let folder = folder.filter(|_| !matches!(errand, Errand::Activity(_)));
        let replicas = self.cluster().filter(|_| self.hosting == Hosting::Hosted);
        let posts =
            Vec::from_iter(folder.into_iter().chain(replicas.map(|it| (Post::Redis(it), None))));
        let asked = posts.iter().map(|(post, config)| {
            ask(post, Some(self.presence.mailbox), config.clone(), by, &errand)
        });
        let mut all = Replies { outcomes: vec![own], gaps: Vec::new() };
        for Replies { outcomes, gaps } in join_all(asked).await {
            all.outcomes.extend(outcomes);
            all.gaps.extend(gaps);
        }
        all
    }

    pub(super) async fn answer_letter(&self, post: &Post, letter: &str) {
        let letter = serde_json::from_str(letter).ok().filter(|it: &Letter| it.v == FORMAT_VERSION);
        let Some(Letter { from, config, by, errand, .. }) = letter else { return };
        let is_meant = match post {
            Post::Folder(_) => {
                by.is_local() || config.is_some() && config == self.catalog.config().path
            }
            Post::Redis(_) => !by.is_local(),
        };
        let outcome = if is_meant { self.carry_out(&by, errand).await } else { Outcome::NotHere };
        let reply = serde_json::to_string(&Reply { from: self.presence.mailbox, outcome });
        if let Err(why) = async { post.send(from, reply?).await }.await {
            tracing::warn!("cannot answer an operator: {why}");
        }
    }
}

async fn ask(
    post: &Post,
    own: Option<Mailbox>,
    config: Option<PathBuf>,
    by: &Operator,
    errand: &Errand,
) -> Replies {
    let letter = Letter {
        v: FORMAT_VERSION,
        from: Mailbox::new_v4(),
        config,
        by: by.clone(),
        errand: errand.clone(),
    };
    let mut replies = Replies::default();
    if let Err(why) = gather(post, own, &letter, &mut replies.outcomes).await {
        replies.gaps.push(why.to_string());
    }
    replies
}

async fn gather(
    post: &Post,
    own: Option<Mailbox>,
    letter: &Letter,
    outcomes: &mut Vec<Outcome>,
) -> io::Result<()> {
    let mut awaited: HashSet<_> =
        post.present().await?.into_iter().filter(|&it| Some(it) != own).collect();
    if awaited.is_empty() {
        return Ok(());
    }
    for &peer in &awaited {
        post.send(peer, serde_json::to_string(letter)?).await?;
    }
    let is_long = matches!(letter.errand, Errand::Activity(_));
    let deadline = Instant::now() + if is_long { PATIENCE_FOR_TRAIL } else { PATIENCE };
    while !awaited.is_empty() && Instant::now() < deadline {
        sleep(LOOK_EVERY).await;
        // A gateway answers before it leaves.
        let present = post.present().await?;
        for text in post.collect(letter.from, false).await? {
            let reply =
                serde_json::from_str(&text).ok().filter(|it: &Reply| awaited.remove(&it.from));
            outcomes.extend(reply.map(|it| it.outcome));
        }
        awaited.retain(|peer| present.contains(peer));
    }
    post.leave(letter.from).await;
    match awaited.len() {
        0 => Ok(()),
        silent => Err(io::Error::other(format!("{silent} of the gateways did not answer in time"))),
    }
}
