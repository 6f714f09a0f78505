//! One job's use of the network: what it is let through to, and who is told.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch;
use tracing::Span;

use super::dial::{DialError, Dialer};
use super::names::Names;
use super::shared::Egress;
use crate::model::Secrets;
use crate::model::network::{Destination, Host, HostPattern, Obstacle, Traffic, TrafficLog};
use crate::sys::sync::lock;

pub(in crate::sandbox) struct Session {
    pub(in crate::sandbox) egress: Arc<Egress>,
    pub(in crate::sandbox) names: Arc<Names>,
    pub(super) dialer: Dialer,
    secrets: watch::Receiver<Secrets>,
    /// Names it in the log.
    label: String,
    span: Span,
    state: Mutex<State>,
    is_over: AtomicBool,
}

struct State {
    /// The calls in flight. A server has any number.
    calls: Vec<Weak<Mutex<Option<TrafficLog>>>>,
    /// Of its connections.
    open: Vec<Destination>,
    /// What went to the log, for want of a call to tell.
    logged: TrafficLog,
}

/// Leave to carry one connection. It counts as having reached its host unless that comes to nothing.
pub(in crate::sandbox) struct Passage {
    pub(super) session: Arc<Session>,
    pub(in crate::sandbox) destination: Destination,
    /// Other listed hosts that the program may have meant.
    aliases: Vec<Host>,
    is_counted: bool,
    has_connected: bool,
}

impl Session {
    pub(in crate::sandbox) fn new(
        egress: Arc<Egress>,
        names: Arc<Names>,
        label: &str,
        secrets: watch::Receiver<Secrets>,
    ) -> Arc<Self> {
        let logged = TrafficLog::under(egress.list.clone());
        let state = Mutex::new(State { calls: Vec::new(), open: Vec::new(), logged });
        let (label, span, is_over) = (label.to_owned(), Span::current(), AtomicBool::new(false));
        let dialer = Dialer::new(egress.list.clone(), egress.dial_cache.clone());
        Arc::new(Self { egress, names, dialer, secrets, label, span, state, is_over })
    }

    /// For as long as `traffic` lasts.
    pub(in crate::sandbox) fn report_to(&self, traffic: &Traffic) {
        let (mut state, mut log) = (lock(&self.state), TrafficLog::under(self.egress.list.clone()));
        state.open.iter().for_each(|destination| log.reach(destination));
        *lock(&traffic.0) = Some(log);
        state.calls.retain(|call| call.strong_count() > 0);
        state.calls.push(Arc::downgrade(&traffic.0));
    }

    /// What happens next is no longer the doing of the calls so far.
    pub(in crate::sandbox) fn stop_reporting(&self) {
        lock(&self.state).calls.clear();
    }

    /// From now on it gets no new destination, since its call's record is closed.
    pub(in crate::sandbox) fn close(&self) {
        self.is_over.store(true, Ordering::SeqCst);
    }

    pub(super) fn secrets(&self) -> Secrets {
        self.secrets.borrow().clone()
    }

    /// `aliases` are names that this machine has for the host.
    pub(in crate::sandbox) fn admit(
        self: &Arc<Self>,
        asked: Destination,
        aliases: impl Iterator<Item = Host>,
    ) -> Result<Passage, Obstacle> {
        let (list, port) = (&self.egress.list, asked.port);
        let aliases: Vec<_> = aliases.filter(|it| !it.is_localhost()).collect();
        let is_named = |host: &&Host| list.names(&Destination { host: Host::clone(host), port });
        let mut hosts: Vec<_> = aliases.iter().filter(is_named).cloned().collect();
        if list.allows(&asked) {
            let listed = list.rules().find_map(|rule| match &rule.pattern {
                HostPattern::Exact(host) if rule.matches(&asked) => Some(host.clone()),
                _ => None,
            });
            match listed {
                Some(host) => hosts.insert(0, host),
                None => hosts.push(asked.host.clone()),
            }
        }
        let Some((host, aliases)) = hosts.split_first() else {
            let name = aliases.into_iter().next().filter(|_| !asked.host.is_loopback());
            let obstacle = Obstacle::Unlisted(name.unwrap_or(asked.host), Some(port));
            self.report(obstacle.clone());
            return Err(obstacle);
        };
        let mut passage = Passage {
            session: self.clone(),
            destination: Destination { host: host.clone(), port },
            aliases: aliases.to_vec(),
            is_counted: false,
            has_connected: false,
        };
        passage.count();
        if self.is_over.load(Ordering::SeqCst) {
            return Err(passage.refusal("its call has ended"));
        }
        Ok(passage)
    }

    pub(in crate::sandbox) fn report(&self, obstacle: Obstacle) {
        let mut state = lock(&self.state);
        let is_told = state.tell(|log| _ = log.add(&obstacle));
        // A log line could not be taken back.
        if !is_told && !matches!(obstacle, Obstacle::Datagrams(_)) && state.logged.add(&obstacle) {
            drop(state);
            let (label, words) = (&self.label, self.words_for(&obstacle));
            self.span.in_scope(|| tracing::warn!("{label}: {words}"));
        }
    }

    /// It has a server of its own there now.
    pub(in crate::sandbox) fn excuse_loopback(&self, port: u16) {
        lock(&self.state).tell(|log| log.excuse_loopback(port));
    }

    pub(super) fn words_for(&self, obstacle: &Obstacle) -> String {
        let mut log = TrafficLog::under(self.egress.list.clone());
        log.add(obstacle);
        self.secrets().mask(&log.note(true).unwrap_or_default())
    }
}

impl State {
    /// Says whether any call is there to be told.
    fn tell(&self, news: impl Fn(&mut TrafficLog)) -> bool {
        let calls = self.calls.iter().filter_map(Weak::upgrade);
        calls.filter_map(|call| lock(&call).as_mut().map(&news)).count() > 0
    }
}

impl Passage {
    pub(in crate::sandbox) fn may_take_a_key(&self) -> bool {
        let (list, port) = (&self.session.egress.list, self.destination.port);
        let mut hosts = self.aliases.iter().chain([&self.destination.host]).cloned();
        hosts.any(|host| list.secrets_for(&Destination { host, port }).next().is_some())
    }

    /// Checks the name that the program gave in its greeting or request, and goes by that.
    pub(super) fn confirm(&mut self, claimed: &str) -> Result<(), Obstacle> {
        let Some(host) = Host::parse(claimed) else {
            return Err(self.refusal("the connection asked it for a name that is no host's"));
        };
        let claimed = Destination { host, port: self.destination.port };
        if self.aliases.contains(&claimed.host) {
            self.uncount();
            self.destination = claimed;
            self.count();
        } else if !self.destination.host.is_same_as(&claimed.host) {
            // An address is listed for whatever it serves, but not as a way to unlisted names.
            let is_address = matches!(self.destination.host, Host::Address(_));
            if !(is_address && self.session.egress.list.allows(&claimed)) {
                let why = format!("the connection asked it for {}, another host", claimed.host);
                return Err(self.refusal(why));
            }
        }
        self.aliases.clear();
        Ok(())
    }

    pub(in crate::sandbox) fn connected(&mut self) {
        self.has_connected = true;
        self.count();
    }

    pub(super) async fn dial(&mut self) -> Result<tokio::net::TcpStream, Obstacle> {
        let dialed = self.session.dialer.dial(&self.destination).await;
        self.settle(dialed)
    }

    pub(super) fn settle<T>(&mut self, dialed: Result<T, DialError>) -> Result<T, Obstacle> {
        match dialed {
            Ok(stream) => {
                self.connected();
                Ok(stream)
            }
            Err(DialError::Refused(why)) => Err(self.refusal(why)),
            Err(DialError::Failed(why)) => Err(self.failure(why)),
        }
    }

    /// It has been reported by the time that it is returned.
    pub(super) fn refusal(&mut self, why: impl Into<String>) -> Obstacle {
        self.obstructed(Obstacle::Refused(self.destination.clone(), why.into()))
    }

    /// Likewise.
    pub(super) fn failure(&mut self, why: impl Into<String>) -> Obstacle {
        self.obstructed(Obstacle::Failed(self.destination.clone(), why.into()))
    }

    fn obstructed(&mut self, obstacle: Obstacle) -> Obstacle {
        if !self.has_connected {
            self.uncount();
        }
        self.session.report(obstacle.clone());
        obstacle
    }

    fn count(&mut self) {
        if !std::mem::replace(&mut self.is_counted, true) {
            let mut state = lock(&self.session.state);
            state.tell(|log| log.reach(&self.destination));
            state.open.push(self.destination.clone());
        }
    }

    fn uncount(&mut self) {
        if std::mem::take(&mut self.is_counted) {
            let mut state = lock(&self.session.state);
            if !self.has_connected {
                state.tell(|log| log.retract(&self.destination));
            }
            if let Some(at) = state.open.iter().position(|it| *it == self.destination) {
                state.open.swap_remove(at);
            }
        }
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        self.uncount();
    }
}
