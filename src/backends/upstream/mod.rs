//! Other MCP servers, as one role reaches them. Knows nothing of policy.

mod answer;
mod connection;
mod definitions;
mod dial;
mod error;
mod exchange;
mod greeting;
mod health;
mod instance;
mod instances;
mod listing;
pub(crate) mod oauth;
mod offers;
mod resources;
mod rpc;
mod settings;
mod sign_in;
mod subscription;
mod supervisor;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use url::Url;

pub(crate) use self::definitions::Target;
pub(crate) use self::error::UpstreamError;
use self::error::{ConnectionError, Failure, Kind, RpcError};
pub(crate) use self::exchange::UpstreamCall;
pub(crate) use self::health::{Condition, Health};
use self::instance::Instance;
use self::instances::Instances;
pub(crate) use self::listing::Listing;
pub(crate) use self::offers::Offers;
pub(crate) use self::resources::Resources;
pub(crate) use self::settings::Surroundings;
use self::settings::{Settings, Wanted, secrets_of};
use self::subscription::Subscription;
use crate::config::Server;
use crate::model::{Answer, Content, Method, Offer, Secrets, Subject};
use crate::sandbox::{ProcessSpec, ResolvedRole};
use crate::sys::sync::lock;

/// For one server and role.
const MAX_SUBSCRIPTIONS: usize = 1024;
/// How long a list waits for a subject's session that was idle, or has just been signed in.
const WAKE_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Upstream {
    settings: Arc<Settings>,
    instances: Instances,
    state_per_subject: bool,
    own_url: Mutex<Option<Url>>,
    room_for_subscriptions: Arc<Semaphore>,
}

impl Upstream {
    /// Starts it at once unless it is personal, and keeps its listing current until `retired` is
    /// cancelled. Calls that are running by then go on.
    pub(crate) fn start(
        server: Arc<Server>,
        resolved: &ResolvedRole,
        around: &Surroundings,
        known: Listing,
        retired: CancellationToken,
    ) -> Self {
        let settings = Arc::new(Settings::new(server, resolved, around));
        Self {
            instances: Instances::start(
                settings.clone(),
                resolved.usual_spec.clone(),
                known,
                retired,
            ),
            settings,
            state_per_subject: has_state_per_subject(resolved),
            own_url: around.own_url.clone().into(),
            room_for_subscriptions: Semaphore::new(MAX_SUBSCRIPTIONS).into(),
        }
    }

    /// Takes over what a reload has changed, unless it would have to start again for that.
    pub(crate) fn carries_on_as(
        &self,
        server: &Server,
        resolved: &ResolvedRole,
        around: &Surroundings,
    ) -> bool {
        let Settings { wanted, vault, secrets, .. } = &*self.settings;
        let is_same = self.server() == server
            && (!self.is_command() || self.instances.usual_spec == resolved.usual_spec)
            && (server.oauth().is_none() || *vault == around.vault)
            && *wanted == Wanted::by(&resolved.role)
            && self.state_per_subject == has_state_per_subject(resolved);
        if is_same {
            secrets.send_replace(secrets_of(server, resolved));
            lock(&self.own_url).clone_from(&around.own_url);
        }
        is_same
    }

    /// What the server is given, and so might quote.
    pub(crate) fn secrets(&self) -> Secrets {
        self.settings.secrets.borrow().clone()
    }

    pub(crate) fn server(&self) -> &Server {
        &self.settings.server
    }

    pub(crate) fn is_command(&self) -> bool {
        self.server().command().is_some()
    }

    /// `None` if it is personal.
    pub(crate) fn shared_listing(&self) -> Option<watch::Receiver<Listing>> {
        self.instances.usual.as_ref()?.listing.clone()
    }

    /// Of a personal server, with the time at which it was first asked for.
    pub(crate) async fn listing_for(
        &self,
        subject: &Subject,
    ) -> Option<(watch::Receiver<Listing>, Instant)> {
        let instance = self.instances.get(&self.instances.usual_spec, subject).ok()?;
        let visit = instance.visit();
        let account = instance.address.account().filter(|_| instance.is_signed_out());
        if instance.is_idle() || async { Some(account?.has_news().await) }.await == Some(true) {
            let _ = timeout(WAKE_WAIT, visit.connection()).await;
        }
        Some((instance.listing.clone()?, instance.created))
    }

    /// A request is sent again only if the server says that it has not run it, or wants more input.
    /// Dropping the future asks the server to stop.
    pub(crate) async fn call(&self, mut call: UpstreamCall<'_>) -> Result<Answer, UpstreamError> {
        let (name, deadline) = (&self.server().name, Instant::now() + call.timeout);
        let instance = self.instance_for(&call).map_err(|error| error.of_call(name))?;
        call.asker.take_if(|_| !self.server().elicitation);
        let outcome = match call.target {
            Target::SignIn => Box::pin(self.sign_in(&instance, &call)).await.map_err(Failure::from),
            _ => self.relay(&instance, &mut call, deadline).await?,
        };
        match outcome {
            Ok(answer) => Ok(answer),
            Err(Failure::Refused(error)) => match call.method {
                Method::ReadResource | Method::Subscribe if error.says_absent() => {
                    Err(UpstreamError::Absent)
                }
                Method::Complete(..) if error.code == RpcError::NO_SUCH_METHOD => {
                    Ok(Answer::of(Content::Blocks(Vec::new())))
                }
                _ => Ok(answer::of_refusal(&error, self.server().elicitation)),
            },
            Err(Failure::Broken(mut error)) => {
                if error.kind == Kind::SignedOut {
                    error.summary += &Box::pin(self.how_to_sign_in(&instance)).await;
                }
                Err(error.of_call(name))
            }
        }
    }

    async fn relay(
        &self,
        instance: &Arc<Instance>,
        call: &mut UpstreamCall<'_>,
        deadline: Instant,
    ) -> Result<Result<Answer, Failure>, UpstreamError> {
        let (visit, mut may_try_again) = (instance.visit(), true);
        loop {
            let starting = |_| Err(Kind::NotSent.saying("is still starting; try again"));
            let connection =
                match timeout_at(deadline, visit.connection()).await.unwrap_or_else(starting) {
                    Ok(connection) => connection,
                    Err(error) => return Ok(Err(error.into())),
                };
            // An older server does not say whose question it is, so it must serve only this subject.
            call.asker.take_if(|_| {
                !connection.greeting.is_modern && instance.address.subject != call.subject
            });
            let outcome = async {
                let Some(updates) = call.updates.clone() else {
                    return Ok(answer::of(
                        call.method,
                        call.exchange(&connection, deadline).await?,
                    )?);
                };
                let full = |_| {
                    Kind::NotSent
                        .saying(format!("has {MAX_SUBSCRIPTIONS} subscriptions, the limit"))
                };
                let _room =
                    self.room_for_subscriptions.clone().try_acquire_owned().map_err(full)?;
                let (uri, connection) = (call.name.to_owned(), connection.clone());
                Subscription { uri, updates, connection, visit: instance.visit(), _room }
                    .begin()
                    .await?;
                Ok(Answer::of(Content::Blocks(Vec::new())))
            };
            let outcome = timeout_at(deadline, outcome).await;
            match &outcome {
                Ok(Err(Failure::Broken(it)))
                    if it.kind == Kind::Forgotten && std::mem::take(&mut may_try_again) =>
                {
                    continue;
                }
                Ok(Ok(_) | Err(Failure::Broken(ConnectionError { kind: Kind::Busy, .. }))) => {}
                Ok(Err(Failure::Refused(_))) if call.method.offer() == Offer::Resource => {}
                // A refusal is also how some servers say that they have forgotten the session.
                _ => connection.doubt(),
            }
            return outcome.map_err(|_| UpstreamError::TimedOut(call.timeout));
        }
    }

    fn instance_for(&self, call: &UpstreamCall<'_>) -> Result<Arc<Instance>, ConnectionError> {
        let asks_blindly =
            self.server().elicitation && !self.settings.is_modern.load(Ordering::Relaxed);
        let is_apart = self.server().is_personal()
            || self.state_per_subject && !self.is_command()
            || asks_blindly;
        let spec: &Arc<ProcessSpec> =
            if self.is_command() { call.spec } else { &self.instances.usual_spec };
        self.instances.get(spec, &if is_apart { call.subject.clone() } else { Subject::local() })
    }
}

fn has_state_per_subject(resolved: &ResolvedRole) -> bool {
    resolved.role.isolated().is_some_and(|own| own.state_per_subject)
}
