//! Keeps one role's upstream servers running, and knows their tools.

use std::sync::Arc;

use futures_util::future::select_all;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use super::Services;
use crate::backends::Action;
use crate::backends::upstream::{ServerTools, Upstream, definitions};
use crate::backends::{Cause, Diagnostic, Loaded, Tool};
use crate::sandbox::ResolvedRole;

#[derive(Default)]
pub(super) struct Servers {
    running: Vec<Running>,
    /// Those that the lock keeps from starting.
    withheld: Vec<Diagnostic>,
}

struct Running {
    upstream: Arc<Upstream>,
    listing: watch::Receiver<ServerTools>,
    /// Where the config defines it, with no reason yet.
    place: Diagnostic,
    /// The listing that `tools` was made from.
    listed: Arc<[Value]>,
    tools: Vec<Result<Arc<Tool>, String>>,
    _retire: DropGuard,
}

impl Servers {
    /// Starts the servers that are new or changed, and retires those that `resolved` no longer has.
    pub(super) fn update(&mut self, resolved: &ResolvedRole, services: &Services) {
        let mut before = std::mem::take(self).running;
        let ResolvedRole { config, role, usual_spec, .. } = resolved;
        for server in &role.servers {
            let path = config.path.clone().unwrap_or_default();
            let place =
                Diagnostic::new(Cause::Server, path, "").on_line(config.line(&server.span()));
            let server = server.get_ref();
            if config.lock.as_ref().is_some_and(|it| it.tools_from(&server.sha256).is_empty()) {
                let reason = format!(
                    "the server `{}` is not used, since rappmcp.lock has no tool from its `command` or `url`; review it, then run `rappmcp lock`",
                    server.name
                );
                self.withheld.push(Diagnostic { cause: Cause::Lock, reason, ..place });
                continue;
            }
            let old = before.extract_if(.., |it| it.upstream.server().name == server.name).next();
            self.running.push(match old {
                Some(old) if old.upstream.is(server, usual_spec) => {
                    old.upstream.update_secrets(resolved);
                    Running { place, ..old }
                }
                old => {
                    // Calls that come during the restart wait for it, rather than find no tool.
                    let tools = old.map(|old| old.listed).unwrap_or_default();
                    let (sender, listing) =
                        watch::channel(ServerTools { tools, ..ServerTools::default() });
                    let retired = services.closed.child_token();
                    let upstream = Upstream::start(
                        server.clone(),
                        resolved,
                        services.executor.clone(),
                        sender,
                        retired.clone(),
                    );
                    let (upstream, _retire) = (upstream.into(), retired.drop_guard());
                    let (listed, tools) = Default::default();
                    Running { upstream, listing, place, listed, tools, _retire }
                }
            });
        }
    }

    /// Waits for news of any server; for ever, if there is none.
    pub(super) async fn changed(&mut self) {
        let news = self.running.iter_mut().map(|running| Box::pin(running.listing.changed()));
        if news.len() == 0 || select_all(news).await.0.is_err() {
            std::future::pending().await
        }
    }

    pub(super) fn all_tried(&self) -> bool {
        self.running.iter().all(|running| running.listing.borrow().tried)
    }

    /// Their tools and errors.
    pub(super) fn loaded(&mut self) -> Loaded {
        let mut loaded = Loaded { diagnostics: self.withheld.clone(), ..Loaded::default() };
        for running in &mut self.running {
            let ServerTools { tools, error, .. } = running.listing.borrow().clone();
            if !Arc::ptr_eq(&tools, &running.listed) {
                (running.tools, running.listed) = (tools_of(&running.upstream, &tools), tools);
            }
            let name = &running.upstream.server().name;
            let error = error.map(|error| Err(format!("the server `{name}` {error}")));
            for outcome in running.tools.iter().cloned().chain(error) {
                match outcome {
                    Ok(tool) => loaded.tools.push(tool),
                    Err(reason) => {
                        loaded.diagnostics.push(Diagnostic { reason, ..running.place.clone() });
                    }
                }
            }
        }
        loaded
    }
}

fn tools_of(upstream: &Arc<Upstream>, listed: &[Value]) -> Vec<Result<Arc<Tool>, String>> {
    let server = upstream.server();
    let tool = |(definition, name)| {
        let action = Action::Server { upstream: upstream.clone(), name };
        Arc::new(Tool::new(definition, action, None, server.sha256.clone()))
    };
    definitions::load(server, listed).into_iter().map(|defined| defined.map(tool)).collect()
}
