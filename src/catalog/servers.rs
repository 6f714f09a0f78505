//! Keeps one role's upstream servers running, and knows what they offer.

use std::sync::Arc;

use futures_util::future::select_all;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use super::Services;
use crate::backends::python::cache::ScanStore;
use crate::backends::upstream::oauth::Vault;
use crate::backends::upstream::{Listing, Offers, Surroundings, Upstream};
use crate::backends::{Cause, Diagnostic, Loaded};
use crate::config::Server;
use crate::sandbox::ResolvedRole;
use crate::sys::digest::sha256;

#[derive(Default)]
pub(super) struct Servers {
    running: Vec<Running>,
    /// Those that the lock keeps from starting.
    withheld: Vec<Diagnostic>,
}

struct Running {
    offers: Offers,
    /// `None` if it is personal.
    listing: Option<watch::Receiver<Listing>>,
    /// The name under which its listing is kept for the next run.
    entry: String,
    _retire: DropGuard,
}

impl Servers {
    /// Starts the servers that are new or changed, and retires those that `resolved` no longer has.
    pub(super) fn update(&mut self, resolved: &ResolvedRole, services: &Services) {
        let mut before = std::mem::take(self).running;
        let ResolvedRole { config, role, .. } = resolved;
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
            let around = Surroundings {
                executor: services.executor.clone(),
                vault: Vault::of(config, &services.stores),
                own_url: services.own_url(config),
            };
            let old =
                before.extract_if(.., |it| it.offers.upstream.server().name == server.name).next();
            self.running.push(match old {
                Some(mut old) if old.offers.upstream.carries_on_as(server, resolved, &around) => {
                    old.offers.place = place;
                    old
                }
                old => {
                    let entry = entry_name(server, resolved);
                    // Calls that come during a restart wait for it, rather than find no tool.
                    let tools = old.map(|old| Listing {
                        tools: old.offers.listing.tools,
                        ..Listing::default()
                    });
                    let store = services
                        .scan_store
                        .as_ref()
                        .filter(|_| config.spares_scan_cache.get() == Some(&true));
                    let known =
                        tools.or_else(|| serde_json::from_slice(&store?.read(&entry)?.0).ok());
                    let retired = services.closed.child_token();
                    let upstream = Upstream::start(
                        server.clone(),
                        resolved,
                        &around,
                        known.unwrap_or_default(),
                        retired.clone(),
                    );
                    let (listing, upstream) = (upstream.shared_listing(), Arc::new(upstream));
                    services.started.note(&resolved.tenant_role, &upstream);
                    Running {
                        offers: Offers::none(upstream, place),
                        listing,
                        entry,
                        _retire: retired.drop_guard(),
                    }
                }
            });
        }
    }

    /// Waits for news of any server; for ever, if there is none.
    pub(super) async fn changed(&mut self) {
        any_changed(self.running.iter_mut().flat_map(|running| &mut running.listing)).await;
    }

    pub(super) fn all_tried(&self) -> bool {
        self.running
            .iter()
            .flat_map(|running| &running.listing)
            .all(|listing| listing.borrow().tried)
    }

    /// What they offer to everyone, and those that offer each subject its own. Blocks.
    pub(super) fn loaded(&mut self) -> (Loaded, Vec<Offers>) {
        let (mut loaded, mut personal) =
            (Loaded { diagnostics: self.withheld.clone(), ..Loaded::default() }, Vec::new());
        for Running { offers, listing, entry, .. } in &mut self.running {
            let Some(listing) = listing.as_ref().map(|it| it.borrow().clone()) else {
                personal.push(offers.clone());
                continue;
            };
            if !offers.is_from(&listing) {
                if listing.tried && listing.error.is_none() {
                    ScanStore::of_this_user().write(
                        entry,
                        &serde_json::to_vec(&listing).unwrap_or_default(),
                        b"",
                    );
                }
                offers.update(listing);
            }
            offers.add_to(&mut loaded);
        }
        (loaded, personal)
    }
}

pub(super) async fn any_changed<'a>(
    listings: impl Iterator<Item = &'a mut watch::Receiver<Listing>>,
) {
    let news: Vec<_> = listings.map(|listing| Box::pin(listing.changed())).collect();
    if news.is_empty() || select_all(news).await.0.is_err() {
        std::future::pending().await
    }
}

/// The same in every worktree. A change of the config, or of the server's credentials, starts afresh.
fn entry_name(
    server: &Arc<Server>,
    ResolvedRole { config, tenant_role, .. }: &ResolvedRole,
) -> String {
    let headers = server.remote().into_iter().flat_map(|it| &it.headers).map(|it| &it.value.0);
    let credentials = (
        Vec::from_iter(server.variables.iter()),
        Vec::from_iter(headers),
        server.remote().map(|it| it.url.as_str()),
    );
    sha256(format!(
        "{:?}",
        (&config.path, config.text_sha256(), tenant_role, &server.name, credentials)
    ))
}
