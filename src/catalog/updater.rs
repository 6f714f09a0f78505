//! The task that keeps one role's snapshot in step with its config and its files.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::commands::Commands;
use super::departures::Departures;
use super::scans::{File, Scans};
use super::servers::Servers;
use super::subjects::Subjects;
use super::worktrees::Published;
use super::{Services, Snapshot, Stage};
use crate::backends::python::cache::ScanCache;
use crate::backends::python::folder;
use crate::backends::python::locked::Hasher;
use crate::backends::{Diagnostic, Loaded};
use crate::config::Config;
use crate::model::TenantRole;
use crate::model::names::ToolName;
use crate::sandbox::ResolvedRole;
use crate::sys::input::Input;
use crate::sys::lane::Lane;
use crate::sys::shortage;
use crate::sys::watcher::Subscription;

/// While some scans still run, what the others found is published this much later.
pub(super) const PARTIAL_DELAY: Duration = Duration::from_millis(500);
/// A role that is resolved without descriptors lacks grants, and its servers would restart for that.
const SHORTAGE_PATIENCE: Duration = Duration::from_secs(5);

/// The readers' end of an updater. It closes when the config no longer has the role.
#[derive(Clone)]
pub(super) struct Feed {
    pub(super) published: watch::Receiver<Arc<Published>>,
    /// Makes the updater look without waiting for the watcher.
    pub(super) look_now: Arc<Notify>,
}

impl Feed {
    pub(super) fn is_closed(&self) -> bool {
        self.published.has_changed().is_err()
    }
}

/// The future is the updater's whole life.
pub(super) fn start(
    tenant_role: TenantRole,
    configs: watch::Receiver<Arc<Config>>,
    services: &Services,
) -> (Feed, impl Future<Output = ()> + use<>) {
    let ((publisher, published), look_now) =
        (watch::channel(Arc::default()), Arc::<Notify>::default());
    let updater = Box::new(SnapshotUpdater {
        resolved: None,
        subscription: services.watcher.subscribe(Arc::default()),
        started: Instant::now(),
        tenant_role,
        services: services.clone(),
        publisher,
        hasher: Hasher::default(),
        scans: Scans::default(),
        servers: Servers::default(),
        listing: FolderContents::default(),
        departures: Departures::new(services.scan_timeout),
        look_cost: Duration::ZERO,
        publish_at: None,
    });
    (Feed { published, look_now: look_now.clone() }, updater.run(configs, look_now))
}

enum Event {
    Config(Arc<Config>),
    PublishingDue,
    /// A scan has ended, or a server has news.
    Loaded,
    FilesMayDiffer,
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
    publisher: watch::Sender<Arc<Published>>,
    started: Instant,
    hasher: Hasher,
    scans: Scans,
    servers: Servers,
    listing: FolderContents,
    departures: Departures,
    publish_at: Option<Instant>,
    /// How long a look takes. It rises by steps, so that one slow look on a busy machine counts little.
    look_cost: Duration,
}

impl SnapshotUpdater {
    async fn run(
        mut self: Box<Self>,
        mut configs: watch::Receiver<Arc<Config>>,
        look_now: Arc<Notify>,
    ) {
        let lane = Lane::of(self.tenant_role.tenant.as_str());
        let mut event = Event::Config(configs.borrow_and_update().clone());
        loop {
            let handle = move || {
                self.handle(event);
                self.resolved.is_some().then_some(self)
            };
            let Some(updater) = lane.run_in_background(handle).await else { return };
            self = updater;
            let stage = self.publisher.borrow().shared.stage;
            let times = [
                self.publish_at.or(self.give_up_at(stage)),
                self.departures.due(!self.scans.is_idle()),
            ];
            let due = times.into_iter().flatten().min();
            event = tokio::select! {
                biased;
                Ok(()) = configs.changed() => Event::Config(configs.borrow_and_update().clone()),
                () = sleep_until(due.unwrap_or(self.started)), if due.is_some() => Event::PublishingDue,
                () = self.scans.finish_one() => Event::Loaded,
                () = self.servers.changed() => Event::Loaded,
                () = look_now.notified() => Event::FilesMayDiffer,
                () = self.subscription.changed(self.look_cost) => Event::FilesMayDiffer,
            };
        }
    }

    /// Blocks, as does all that it calls.
    fn handle(&mut self, event: Event) {
        let has_changed = match event {
            Event::Config(config) => {
                let resolve = || ResolvedRole::of(&config, &self.tenant_role);
                self.resolved = shortage::outwait(SHORTAGE_PATIENCE, resolve);
                if self.resolved.is_none() {
                    let role = config.name_of(&self.tenant_role);
                    tracing::error!(
                        "the config no longer has the role {role}, which now has no tools"
                    );
                    return;
                }
                self.scans.cache = self.scan_cache(&config);
                self.look();
                // A revoked tool goes at once, whatever is still being scanned.
                return self.publish();
            }
            Event::PublishingDue => return self.publish(),
            Event::Loaded => true,
            Event::FilesMayDiffer if self.regrant() => {
                self.look();
                // The published snapshot holds the old grants, and servers that are now retired.
                return self.publish();
            }
            Event::FilesMayDiffer => self.look(),
        };
        if has_changed {
            self.departures.note_change();
            if self.scans.is_idle() {
                self.publish();
            } else {
                self.publish_at.get_or_insert_with(|| Instant::now() + PARTIAL_DELAY);
            }
        }
    }

    fn scan_cache(&self, config: &Config) -> Option<Arc<ScanCache>> {
        let Services { scan_store, executor, .. } = &self.services;
        let has_folders = self.resolved.as_ref().is_some_and(|it| !it.role.folders.is_empty());
        let store = scan_store.as_ref().filter(|_| has_folders)?;
        ScanCache::of(store, config, &self.tenant_role, executor.base_class_sha256()).map(Arc::new)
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

    /// The grants follow links and git's pointer files, which may have moved. Says whether they have.
    fn regrant(&mut self) -> bool {
        let Some(old) = &mut self.resolved else { return false };
        let new = shortage::unless_met(|| ResolvedRole::of(&old.config, &self.tenant_role));
        // Each file's scan holds the old one, and comparing by address is free.
        let new = new.flatten().filter(|new| new.usual_spec != old.usual_spec);
        new.map(|new| *old = new).is_some()
    }

    /// Lists the folders and starts the scans that are due. Says whether the listing changed.
    fn look(&mut self) -> bool {
        let (started, mut listing) = (Instant::now(), FolderContents::default());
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
            self.scans.update(&listing.files, resolved, &self.services);
            self.servers.update(resolved, &self.services);
        }
        let commands = self.latest().commands.clone();
        let commands_changed = commands.is_due_again() || commands.inputs().any(Input::has_changed);
        let changed = commands_changed || listing != self.listing;
        self.listing = listing;
        self.look_cost = started.elapsed().min(4 * self.look_cost + Duration::from_millis(2));
        self.watch();
        changed
    }

    fn latest(&self) -> Arc<Snapshot> {
        self.publisher.borrow().shared.clone()
    }

    fn watch(&mut self) {
        let snapshot = self.latest();
        let folders = self.listing.dirs.iter().map(PathBuf::as_path).chain(self.scans.dirs());
        self.subscription.watch(folders.chain(snapshot.commands.inputs().filter_map(Input::dir)));
    }

    fn publish(&mut self) {
        let previous = self.latest();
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
        let (listed, personal) = self.servers.loaded();
        let loaded = [scanned.into(), listed.into()];
        let commands =
            self.resolved.as_ref().map(|it| Commands::load(it, None, &[&previous.commands]));
        let mut snapshot =
            Snapshot::assemble(self.resolved.clone(), loaded, commands.unwrap_or_default(), stage);
        snapshot.subjects = Subjects::of(personal);
        if self.resolved.as_ref().is_some_and(|it| previous.is_under(&it.config)) {
            let from_files = previous.tools().iter().filter(|tool| tool.source.is_some());
            let gone = from_files.filter(|tool| snapshot.tool(tool.name()).is_none());
            gone.for_each(|tool| self.departures.add(&tool.definition.name));
        }
        let is_back = |name: &ToolName| snapshot.tool(name.as_str()).is_some();
        snapshot.unsettled = self.departures.unsettled(is_back, !self.scans.is_idle());
        let logged: HashSet<&Diagnostic> = previous.diagnostics.iter().collect();
        for diagnostic in snapshot.diagnostics.iter().filter(|it| !logged.contains(it)) {
            tracing::warn!(tenant = %self.tenant_role.tenant, role = %self.tenant_role.role, "skipped {diagnostic}");
        }
        self.publisher.send_replace(Published::new(snapshot));
        self.publish_at = None;
        self.watch();
    }
}
