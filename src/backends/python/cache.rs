//! Keeps each file's scan on disk, so that the next gateway can list its tools at once.
//!
//! An entry holds code that a role will run, so the cache is used only where no role may write it.

mod store;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::store::ScanStore;
use super::scanned::{Facts, Scanned};
use crate::config::{Config, Folder, Level, Place};
use crate::executor::{Packages, SkipCause, WORKER_DIGEST};
use crate::model::{Python, TenantRole};
use crate::sandbox::ProcessSpec;
use crate::sys::digest::sha256;
use crate::sys::input::Input;
use crate::sys::paths::real_path;

/// These decide which packages an interpreter finds, before any code could be seen to read them.
const ALWAYS_READ: [&str; 3] = ["PYTHONHASHSEED", "PYTHONHOME", "PYTHONPATH"];
const EVERY_VARIABLE: &str = "*";
/// Bytecode starts with the version of Python that made it.
const MAGIC_BYTES: usize = 4;

/// The cache, as one role of one config sees it.
pub(crate) struct ScanCache {
    store: ScanStore,
    /// Part of each entry's name.
    owner: String,
    /// What every scan of the role rests on.
    setting: String,
}

/// What a scan has read that the catalog does not watch.
#[derive(Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) data: Vec<Input>,
    pub(super) variables: Vec<String>,
    /// Whether it might come out otherwise in another worktree.
    pub(super) is_local: bool,
}

/// The bytecode follows it.
#[derive(Serialize, Deserialize)]
struct Entry<F = Facts> {
    facts: F,
    seen: Seen,
    /// The name of another entry.
    packages: Option<String>,
    circumstances: String,
    magic: Vec<u8>,
}

impl ScanStore {
    /// Whether an earlier gateway has run `python` as it is installed now.
    pub(crate) fn knows(&self, python: &Python) -> bool {
        self.read(&installation(python)).is_some()
    }

    pub(crate) fn note(&self, python: &Python) {
        self.write(&installation(python), b"", b"");
    }

    /// Lets `config` use it, unless a role could change it. Blocks on every tenant's file systems.
    pub(crate) fn offer_to(&self, config: &Config) {
        let folder = real_path(self.folder());
        let is_apart = |place: &Path| {
            let place = real_path(place);
            !folder.starts_with(&place) && !place.starts_with(&folder)
        };
        config.spares_scan_cache.get_or_init(|| writable_places(config).into_iter().all(is_apart));
    }
}

impl ScanCache {
    /// `None` unless [`Store::offer_to`] has let `config` use it.
    pub(crate) fn of(
        store: &ScanStore,
        config: &Config,
        tenant_role: &TenantRole,
        base_class: Option<&str>,
    ) -> Option<Self> {
        config.spares_scan_cache.get()?.then(|| Self {
            store: store.clone(),
            owner: format!("{:?}", (&config.path, tenant_role)),
            setting: format!("{:?}", (&*WORKER_DIGEST, base_class, config.text_sha256())),
        })
    }

    /// With the digest of what it says, which [`Self::write`] gives too.
    pub(super) fn read(
        &self,
        folder: &Folder,
        path: &Path,
        spec: &ProcessSpec,
    ) -> Option<(Scanned, String)> {
        let (head, bytecode) = self.store.read(&self.name(folder, path))?;
        let Entry { facts, seen, packages, circumstances, .. }: Entry =
            serde_json::from_slice(&head).ok()?;
        let inputs = || [&facts.source].into_iter().chain(&facts.depends_on).chain(&seen.data);
        if facts.source.path != path
            || inputs().any(Input::has_changed)
            || circumstances != self.circumstances(folder, spec, &seen)
        {
            return None;
        }
        let read = |name: &str| serde_json::from_slice(&self.store.read(name)?.0).ok();
        let packages = match packages {
            Some(name) => Some(Packages::by_digest(&spec.tenant, &name, || read(&name))?),
            None => None,
        };
        Some((Scanned { facts, packages, bytecode: bytecode.into() }, sha256(head)))
    }

    /// A file that has not loaded whole may do so next time, and is not kept.
    pub(super) fn write(
        &self,
        folder: &Folder,
        spec: &ProcessSpec,
        Scanned { facts, packages, bytecode }: &Scanned,
        mut seen: Seen,
    ) -> Option<String> {
        let name = self.name(folder, &facts.source.path);
        if !facts.findings.skipped.iter().all(|it| matches!(it.fault, Some(SkipCause::NoTable))) {
            self.store.remove(&name);
            return None;
        }
        if let Some(packages) = packages {
            self.store.write(&packages.digest, &serde_json::to_vec(&packages.learned).ok()?, b"");
        }
        seen.is_local |= packages.as_ref().is_some_and(|it| !it.learned.is_portable);
        let head = serde_json::to_vec(&Entry {
            facts,
            packages: packages.as_ref().map(|it| it.digest.clone()),
            circumstances: self.circumstances(folder, spec, &seen),
            seen,
            magic: bytecode.get(..MAGIC_BYTES)?.to_vec(),
        });
        let head = head.ok()?;
        self.store.write(&name, &head, bytecode);
        Some(sha256(head))
    }

    pub(super) fn forget(&self, folder: &Folder, path: &Path) {
        self.store.remove(&self.name(folder, path));
    }

    fn name(&self, folder: &Folder, path: &Path) -> String {
        sha256(format!("{:?}", (&self.owner, &folder.path, &folder.prefix, path)))
    }

    /// Only what the scan has read counts, since each child of an orchestrator has its own worktree.
    fn circumstances(&self, folder: &Folder, spec: &ProcessSpec, seen: &Seen) -> String {
        let was_read = |name: &str| {
            let mut read = seen.variables.iter().map(String::as_str).chain(ALWAYS_READ);
            read.any(|it| it == name || it == EVERY_VARIABLE)
        };
        let values: Vec<_> =
            spec.env.iter().filter(|it| was_read(&it.0.to_string_lossy())).collect();
        let (python, cwd) = (installation(&folder.python), seen.is_local.then_some(&spec.cwd));
        sha256(format!("{:?}", (&self.setting, &folder.locked, &folder.pins, python, cwd, values)))
    }
}

fn installation(python: &Python) -> String {
    let program = which::which(&python.program).ok().map(Input::now);
    sha256(format!("{program:?}"))
}

/// A role that nothing confines could as well replace this binary, and does not count.
fn writable_places(config: &Config) -> BTreeSet<&Path> {
    let mut places = BTreeSet::new();
    for tenant in config.tenants.values() {
        for own in tenant.roles.values().filter_map(|role| role.isolated()) {
            let worktree = tenant.worktree.as_ref();
            let granted = own.limits.write.iter().filter_map(|place| match place {
                Place::Fixed(path) => Some(path),
                Place::InWorktree(_) => worktree,
            });
            let whole = worktree.filter(|_| own.limits.level == Level::ReadWrite);
            places.extend(granted.chain(whole).map(PathBuf::as_path));
        }
    }
    places
}
