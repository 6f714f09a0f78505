//! Notes what the sandbox is about to refuse. The kernel tells nobody, so this judges each call by
//! the same grants. It decides nothing.

use std::collections::{BTreeSet, HashSet};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::libc;
use nix::sys::stat::SFlag;
use nix::unistd::{AccessFlags, access};

use super::own_proc;
use super::path_calls::{self, Act, Open};
use crate::model::Network;
use crate::sandbox::confinement::OWN_PROC;
use crate::sandbox::confinement::{SHARED_MEMORY, names_a_process};
use crate::sandbox::egress::DNS_PORT;
use crate::sandbox::hidden::holds_any;
use crate::sandbox::installation::interpreter_of;
use crate::sandbox::linux::file_rules::TERMINALS;
use crate::sandbox::linux::notification::Notification;
use crate::sandbox::linux::{Setting, handle};
use crate::sandbox::{Confinement, Files, Observed, Wish, system};
use crate::sys::os::{FileId, Stamp};
use crate::sys::paths::is_within_any;
use crate::sys::paths::real_path;
use crate::sys::sync::lock;

/// Unless it was asked for, it does nothing.
pub(super) struct Observer(Option<Notebook>);

struct Notebook {
    observed: Arc<Mutex<Observed>>,
    /// With every path resolved, and with the devices.
    files: Files,
    hidden: BTreeSet<PathBuf>,
    /// What lay beside and above those at the start. Each has a rule of its own.
    beside_hidden: HashSet<FileId>,
    ports: Option<Vec<u16>>,
}

impl Observer {
    pub(super) fn new(
        observed: Option<Arc<Mutex<Observed>>>,
        confinement: &Confinement,
        setting: &Setting<'_>,
    ) -> Self {
        Self(observed.map(|observed| {
            let mut files = confinement.files.clone().unwrap_or_default();
            let readable = files.readable().chain([Path::new("/proc/self/exe")]);
            files.read = readable.map(real_path).collect();
            let streams = setting.streams.iter().map(|it| format!("/dev/fd/{}", it.as_raw_fd()));
            let shared = files.shared_memory.then_some(SHARED_MEMORY);
            let devices = system::HARMLESS_DEVICES.into_iter().chain(TERMINALS).chain(shared);
            let devices = devices.map(String::from).chain(streams);
            files.write.extend(devices.map(|it| real_path(it.as_ref())));
            let ports = match &confinement.network {
                Network::Ports(ports) => Some(ports.clone()),
                _ => None,
            };
            let hidden = setting.hidden.clone();
            let above: BTreeSet<_> = hidden.iter().flat_map(|it| it.ancestors().skip(1)).collect();
            let listed = above.into_iter().filter(|it| files.can_read(it)).map(Path::read_dir);
            let entries = listed.flatten().flatten().flatten();
            let beside_hidden = entries.filter_map(|it| Some(Stamp::of(&it.path())?.id)).collect();
            Notebook { observed, files, hidden, beside_hidden, ports }
        }))
    }

    pub(super) fn note(&self, path: PathBuf, wish: Wish) {
        self.0.iter().for_each(|notebook| lock(&notebook.observed).refuse(&path, wish));
    }

    pub(super) fn note_server(&self) {
        self.0.iter().for_each(|notebook| lock(&notebook.observed).wanted_to_listen = true);
    }

    pub(super) fn look_at_connection(&self, to: impl FnOnce() -> Option<SocketAddr>) {
        if let Some(Notebook { observed, ports: Some(ports), .. }) = &self.0
            && let Some(to) = to()
            && ![0, DNS_PORT].iter().chain(ports).any(|&port| port == to.port())
        {
            lock(observed).refuse_port(to);
        }
    }

    pub(super) fn look_at_open(&self, open: &Open) {
        let Some(notebook) = self.0.as_ref().filter(|_| open.flags & libc::O_PATH == 0) else {
            return;
        };
        let (path, has) = (open.name.for_us(), |flags| open.flags & flags == flags);
        if own_proc::has(open, false) && path.exists() {
            let is_granted = handle::following(&path).ok().and_then(|it| it.real_path());
            if !is_granted.is_some_and(|real| notebook.files.can_read(&real)) {
                self.note(own_name(&open.name.path), Wish::OwnProc);
            }
        } else if has(libc::O_TMPFILE) {
            notebook.judge_existing(&path, Wish::Write);
        } else if !path.exists() {
            has(libc::O_CREAT).then(|| notebook.judge_entry(&path, Wish::MakeFile));
        } else if !has(libc::O_CREAT | libc::O_EXCL) {
            let only_reads = open.flags & (libc::O_ACCMODE | libc::O_TRUNC) == libc::O_RDONLY;
            notebook.judge_existing(&path, if only_reads { Wish::Read } else { Wish::Write });
        }
    }

    pub(super) fn look_at(&self, call: &Notification) {
        let Some(notebook) = &self.0 else { return };
        for (act, name) in path_calls::acts(call) {
            let path = name.for_us();
            match (act, path.symlink_metadata().is_ok()) {
                (Act::Run, true) => notebook.judge_program(&path),
                (Act::Truncate, true) => notebook.judge_existing(&path, Wish::Write),
                (Act::MakeFolder, false) => notebook.judge_entry(&path, Wish::MakeFolder),
                (Act::MakeName, false) | (Act::Replace, _) => {
                    notebook.judge_entry(&path, Wish::MakeFile);
                }
                (Act::Remove, true) => notebook.judge_entry(&path, Wish::Remove),
                // It fails for a reason of its own.
                _ => {}
            }
        }
    }

    /// Where Landlock itself judges Unix sockets.
    pub(super) fn look_at_socket(&self, path: &Path, is_new: bool) {
        self.0.iter().for_each(|notebook| match is_new {
            true => notebook.judge_entry(path, Wish::MakeFile),
            false => notebook.judge_existing(path, Wish::Connect),
        });
    }
}

impl Notebook {
    fn judge_program(&self, path: &Path) {
        path.file_name().inspect(|name| lock(&self.observed).start(name));
        self.judge_existing(path, Wish::Read);
        // The kernel opens that with no further call.
        interpreter_of(path).inspect(|(program, _)| self.judge_existing(program, Wish::Read));
    }

    fn judge_existing(&self, path: &Path, wish: Wish) {
        let Ok(file) = handle::following(path) else { return };
        let Some(real) = file.real_path() else { return };
        let (is_granted, needs) = if wish == Wish::Read {
            let is_hidden = is_within_any(&real, &self.hidden);
            let is_shown = !(is_hidden || self.has_no_rule(&real)) || file.is(SFlag::S_IFDIR);
            (self.files.can_read(&real) && is_shown, AccessFlags::R_OK)
        } else {
            (false, AccessFlags::W_OK)
        };
        if !is_granted && !self.files.can_write(&real) && access(&real, needs).is_ok() {
            lock(&self.observed).refuse(&real, wish);
        }
    }

    /// Whether it, or a folder above it, came to lie beside a hidden file after the start.
    fn has_no_rule(&self, real: &Path) -> bool {
        let is_split = |folder: &Path| holds_any(folder, &self.hidden);
        let ruled = real.ancestors().find(|it| it.parent().is_some_and(is_split));
        let ruled = ruled.filter(|it| it.parent().is_some_and(|above| self.files.can_read(above)));
        ruled.and_then(Stamp::of).is_some_and(|it| !self.beside_hidden.contains(&it.id))
    }

    /// For a change to the folder that holds `path`.
    fn judge_entry(&self, path: &Path, wish: Wish) {
        let folder = path.parent().and_then(|it| handle::following(it).ok()?.real_path());
        if let Some((folder, name)) = folder.zip(path.file_name())
            && !self.files.can_write(&folder)
            && access(&folder, AccessFlags::W_OK).is_ok()
        {
            lock(&self.observed).refuse(&folder.join(name), wish);
        }
    }
}

/// The same for every process.
fn own_name(asked: &Path) -> PathBuf {
    let rest = asked.strip_prefix("/proc").unwrap_or(asked);
    match rest.iter().next().is_some_and(names_a_process) {
        true => [OWN_PROC.as_ref()]
            .into_iter()
            .chain(rest.iter().filter(|it| !names_a_process(it)))
            .collect(),
        false => Path::new("/proc").join(rest),
    }
}
