//! One session with a server, from its greeting to its end.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::error::{ConnectionError, Failure, Kind};
use super::greeting::{Greeting, introduce};
use super::rpc::{Inbox, Request, Transport};
use super::settings::Settings;
use crate::model::Modes;
use crate::model::network::Traffic;
use crate::sys::lane::Stalled;

const RESUBSCRIBE_AFTER: Duration = Duration::from_secs(5);

/// Dropping it ends the session, and the process if there is one.
pub(super) struct Connection {
    transport: Transport,
    pub(super) greeting: Greeting,
    pub(super) settings: Arc<Settings>,
    /// How many callers follow each resource of an older server.
    pub(super) followed: tokio::sync::Mutex<HashMap<String, usize>>,
    has_answered: AtomicBool,
    is_adrift: AtomicBool,
}

impl Connection {
    pub(super) fn new(transport: Transport, greeting: Greeting, settings: Arc<Settings>) -> Self {
        let (followed, has_answered, is_adrift) = Default::default();
        Self { transport, greeting, settings, followed, has_answered, is_adrift }
    }

    pub(super) async fn request(&self, mut request: Request<'_>) -> Result<Value, Failure> {
        let is_call = request.party.progress.is_some();
        if self.greeting.is_modern {
            // What is listed may depend on what could be asked.
            let may_ask = self.settings.server.elicitation && !is_call;
            let usual = Modes { form: may_ask, url: may_ask };
            let modes = request.party.asker.as_ref().map_or(usual, |asker| asker.modes);
            introduce(&mut request, self.settings.capabilities(modes));
            // It has no other way to ask than in its result.
            request.party.asker = None;
        }
        let outcome = self.transport.request(request).await;
        self.has_answered
            .fetch_or(is_call && !matches!(outcome, Err(Failure::Broken(_))), Ordering::Relaxed);
        outcome
    }

    /// A request of the gateway's own.
    pub(super) async fn ask(&self, method: &str, params: Value) -> Result<Value, Failure> {
        self.request(Request::new(
            method,
            params,
            Instant::now() + self.settings.server.start_timeout / 2,
        ))
        .await
    }

    /// Lasts until a modern server ends it. `acknowledged` hears when it has begun.
    pub(super) async fn listen(
        &self,
        filter: Value,
        acknowledged: &Arc<Notify>,
    ) -> Result<Value, Failure> {
        let mut request = Request::new(
            "subscriptions/listen",
            json!({ "notifications": filter }),
            Instant::now(),
        );
        request.party.acknowledged = Some(acknowledged.clone());
        self.request(request).await
    }

    /// A modern server tells of changes to its lists only while this runs.
    pub(super) async fn listen_for_changes(&self) -> Infallible {
        let (wanted, mut filter) = (self.settings.wanted, Value::Null);
        for (list, is_wanted) in
            [("tools", true), ("prompts", wanted.prompts), ("resources", wanted.resources)]
        {
            if is_wanted && self.greeting.capabilities[list]["listChanged"] == true {
                filter[format!("{list}ListChanged")] = true.into();
            }
        }
        while self.greeting.is_modern && !filter.is_null() {
            let acknowledged = Arc::<Notify>::default();
            let mut listening = std::pin::pin!(self.listen(filter.clone(), &acknowledged));
            tokio::select! {
                _ = &mut listening => {}
                () = acknowledged.notified() => {
                    // The lists may have changed before now, and its end may be the server's.
                    self.doubt();
                    let _ = listening.await;
                    self.doubt();
                }
            }
            sleep(RESUBSCRIBE_AFTER).await;
        }
        std::future::pending().await
    }

    pub(super) fn inbox(&self) -> &Inbox {
        self.transport.inbox()
    }

    pub(super) fn report_to(&self, traffic: &Traffic) {
        if let Transport::Pipe(pipe) = &self.transport {
            pipe.process.report_to(traffic);
        }
    }

    /// Has the server checked, by asking it for its tools.
    pub(super) fn doubt(&self) {
        self.inbox().list_again.notify_one();
    }

    pub(super) fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.inbox().closed.is_cancelled()
    }

    /// Whether it was closed only so that another takes its place.
    pub(super) fn is_outdated(&self) -> bool {
        self.is_adrift.load(Ordering::Relaxed)
            || self.is_closed() && matches!(self.transport, Transport::Web(_))
    }

    /// Closes it to new calls if its process is left in folders that have been replaced.
    pub(super) async fn close_if_adrift(&self) -> Result<(), Stalled> {
        if let Transport::Pipe(pipe) = &self.transport
            && pipe.process.is_adrift().await?
        {
            self.is_adrift.store(true, Ordering::Relaxed);
            self.inbox().closed.cancel();
        }
        Ok(())
    }

    /// Waits for the end, and says what it was.
    pub(super) async fn ended(&self) -> ConnectionError {
        self.inbox().closed.cancelled().await;
        match &self.transport {
            Transport::Web(_) => Kind::NotSent.saying("keeps forgetting its session"),
            _ if self.is_outdated() => {
                Kind::NotSent.saying("had its folders, or files beside hidden ones, replaced")
            }
            Transport::Pipe(pipe) => pipe.last_gasp().await,
        }
    }
}
