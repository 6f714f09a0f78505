//! The task that keeps one role's snapshot in step with its config and its files.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::scans::{File, Scans};
use super::servers::Servers;
use super::{Services, Snapshot, Stage};
use crate::backends::python::folder;
use crate::backends::python::locked::Hasher;
use crate::backends::{Diagnostic, Loaded};
use crate::config::Config;
use crate::model::TenantRole;
use crate::sandbox::ResolvedRole;
use crate::sys::input::Input;
use crate::sys::watcher::Subscription;

/// While some scans still run, what the others found is published this much later.
pub(super) const PARTIAL_DELAY: Duration = Duration::from_millis(500);

/// Notifying `look_now` makes it look without waiting for the watcher.
pub(super) fn start(
    tenant_role: TenantRole,
    mut config: watch::Receiver<Arc<Config>>,
    services: &Services,
    look_now: Arc<Notify>,
) -> watch::Receiver<Arc<Snapshot>> {
    let (publisher, snapshots) = watch::channel(Arc::default());
    let updater = SnapshotUpdater {
        resolved: ResolvedRole::of(&config.borrow_and_update(), &tenant_role),
        subscription: services.watcher.subscribe(Arc::default()),
        started: Instant::now(),
        tenant_role,
        services: services.clone(),
        publisher,
        hasher: Hasher::default(),
        scans: Scans::default(),
        servers: Servers::default(),
        listing: FolderContents::default(),
        look_cost: Duration::ZERO,
    };
    tokio::spawn(services.closed.clone().run_until_cancelled_owned(updater.run(config, look_now)));
    snapshots
}

#[derive(Default, PartialEq, Eq)]
struct FolderContents {
    files: Vec<File>,
    dirs: Vec<PathBuf>,
    diagnostics: Vec<Diagnostic>,
}

struct SnapshotUpdater {
    tenant_role: TenantRole,
    resolved: Option<ResolvedRole>,
    services: Services,
    subscription: Subscription,
    publisher: watch::Sender<Arc<Snapshot>>,
    started: Instant,
    hasher: Hasher,
    scans: Scans,
    servers: Servers,
    listing: FolderContents,
    /// How long a look takes. It rises by steps, so that one slow look on a busy machine counts little.
    look_cost: Duration,
}

impl SnapshotUpdater {
    async fn run(mut self, mut config: watch::Receiver<Arc<Config>>, look_now: Arc<Notify>) {
        self.look();
        self.publish();
        let mut publish_at = None;
        loop {
            let due = publish_at.or(self.give_up_at(self.publisher.borrow().stage));
            let changed = tokio::select! {
                biased;
                Ok(()) = config.changed() => {
                    self.resolved = ResolvedRole::of(&config.borrow_and_update(), &self.tenant_role);
                    if self.resolved.is_none() {
                        tracing::error!("the config no longer has the role {}, which now has no tools", self.tenant_role.role);
                    }
                    self.look();
                    // A revoked tool goes at once, whatever is still being scanned.
                    self.publish();
                    false
                }
                () = sleep_until(due.unwrap_or(self.started)), if due.is_some() => {
                    publish_at = None;
                    self.publish();
                    false
                }
                () = self.scans.finish_one() => true,
                () = self.servers.changed() => true,
                () = look_now.notified() => self.look(),
                () = self.subscription.changed(self.look_cost) => self.look(),
            };
            if changed && self.scans.is_idle() {
                publish_at = None;
                self.publish();
            } else if changed {
                publish_at.get_or_insert_with(|| Instant::now() + PARTIAL_DELAY);
            }
        }
    }

    /// When `stage` is left behind although some files or servers still hang.
    fn give_up_at(&self, stage: Stage) -> Option<Instant> {
        match stage {
            Stage::Scanning => Some(self.started + 2 * self.services.scan_timeout),
            // Some clients give up on the whole gateway after 10 s without a list.
            Stage::Scanned => Some(self.started + self.services.scan_timeout / 2),
            Stage::Settled | Stage::Complete => None,
        }
    }

    /// Lists the folders and starts the scans that are due. Says whether the listing changed.
    fn look(&mut self) -> bool {
        let (started, mut listing) = (Instant::now(), FolderContents::default());
        // The grants follow links and git's pointer files, which may have moved.
        let before = self.resolved.take();
        self.resolved = before
            .as_ref()
            .and_then(|resolved| ResolvedRole::of(&resolved.config, &self.tenant_role));
        let spec = |resolved: &Option<ResolvedRole>| Some(resolved.as_ref()?.usual_spec.clone());
        let regranted = spec(&before) != spec(&self.resolved);
        if !regranted {
            // Each file's scan holds the old one, and comparing by address is free.
            self.resolved = before;
        }
        if let Some(resolved) = &self.resolved {
            for folder in &resolved.role.folders {
                let mut found = folder::list(&folder.path, folder.recursive);
                if found.is_cut_short {
                    // Keeps the timer short for the look that makes up for this one.
                    self.look_cost = Duration::ZERO;
                    let known = self.listing.files.iter().filter(|file| *file.folder == *folder);
                    let known: BTreeSet<&PathBuf> = known.map(|file| &file.path).collect();
                    found.files = known.into_iter().cloned().collect();
                }
                if let Some(locked) = &folder.locked {
                    self.hasher.withhold(folder, locked, &mut found);
                }
                let folder = Arc::new(folder.clone());
                let files =
                    found.files.into_iter().map(|path| File { folder: folder.clone(), path });
                listing.files.extend(files);
                listing.dirs.extend(found.dirs);
                listing.diagnostics.extend(found.diagnostics);
            }
            self.scans.update(&listing.files, &resolved.usual_spec, &self.services);
        } else {
            self.scans = Scans::default();
        }
        self.servers.update(self.resolved.as_ref(), &self.services);
        let commands_changed =
            self.publisher.borrow().commands_files.iter().any(Input::has_changed);
        let changed = regranted || commands_changed || listing != self.listing;
        self.listing = listing;
        self.look_cost = started.elapsed().min(4 * self.look_cost + Duration::from_millis(2));
        self.watch();
        changed
    }

    fn watch(&mut self) {
        let snapshot = self.publisher.borrow().clone();
        let folders = self.listing.dirs.iter().map(PathBuf::as_path).chain(self.scans.dirs());
        self.subscription
            .watch(folders.chain(snapshot.commands_files.iter().filter_map(Input::dir)));
    }

    fn publish(&mut self) {
        let previous = self.publisher.borrow().clone();
        let mut scanned =
            Loaded { diagnostics: self.listing.diagnostics.clone(), ..Loaded::default() };
        for loaded in self.listing.files.iter().filter_map(|file| self.scans.loaded(file)) {
            scanned.diagnostics.extend_from_slice(&loaded.diagnostics);
            scanned.tools.extend_from_slice(&loaded.tools);
        }
        let is_past = |stage| {
            previous.stage > stage || self.give_up_at(stage).is_some_and(|at| Instant::now() >= at)
        };
        let stage = match (self.scans.is_idle(), self.servers.all_tried()) {
            (true, true) => Stage::Complete,
            (false, _) if !is_past(Stage::Scanning) => Stage::Scanning,
            (_, false) if !is_past(Stage::Scanned) => Stage::Scanned,
            _ => Stage::Settled,
        };
        let loaded = [scanned.into(), self.servers.loaded().into()];
        let snapshot = Snapshot::assemble(self.resolved.clone(), loaded, stage, None);
        let logged: HashSet<&Diagnostic> = previous.diagnostics.iter().collect();
        for diagnostic in snapshot.diagnostics.iter().filter(|it| !logged.contains(it)) {
            tracing::warn!(role = %self.tenant_role.role, "skipped {diagnostic}");
        }
        self.publisher.send_replace(Arc::new(snapshot));
        self.watch();
    }
}
