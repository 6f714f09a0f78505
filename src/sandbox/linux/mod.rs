//! Enforces a [`Confinement`] with no privilege: Landlock, seccomp, and no capabilities.

mod address;
mod broker;
mod calls;
mod duties;
mod file_broker;
mod file_rules;
mod handle;
mod listener;
mod notification;
mod profile;
mod ruleset;
mod syscalls;
mod thread;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use seccompiler::BpfProgram;

pub(crate) use self::broker::{Attendance, Broker, Enrolment};
use self::duties::Duties;
use self::file_broker::FileBroker;
pub(crate) use self::listener::obstacle as broker_obstacle;
use super::egress::proxy_variables;
use super::{Confinement, Observed};
use crate::model::Network;
use crate::sys::os;

/// A fork server inherits the ruleset here, so that each worker can enter a domain of its own.
const RULESET_DESCRIPTOR: i32 = 3;

/// The first version of Landlock that can restrict each thing.
mod since {
    pub(super) const FILES: i32 = 1;
    pub(super) const TRUNCATION: i32 = 3;
    pub(super) const TCP: i32 = 4;
    pub(super) const SIGNALS: i32 = 6;
    pub(super) const UNIX_SOCKETS: i32 = 9;
    pub(super) const UDP: i32 = 10;
}

/// This kernel's Landlock version, or 0. `RAPPMCP_LANDLOCK_ABI` lowers it, to try an older one.
pub(crate) static ABI: LazyLock<i32> = LazyLock::new(|| {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    let cap =
        crate::sys::ambient::variable("RAPPMCP_LANDLOCK_ABI").and_then(|cap| cap.parse().ok());
    i32::try_from(version).unwrap_or(0).min(cap.unwrap_or(i32::MAX)).max(0)
});

/// The parts of `confinement` that this kernel does not enforce.
pub(crate) fn gaps(confinement: &Confinement) -> Vec<String> {
    let files = confinement.files.is_some();
    let ports = matches!(confinement.network, Network::Ports(_));
    if (files || confinement.network != Network::Open) && !profile::refused_calls().is_empty() {
        let calls = profile::refused_calls().join(", ");
        return vec![format!(
            "a role's limits, until the seccomp profile of its container or service allows {calls}"
        )];
    }
    let limits = [
        (files, since::FILES, "which files a call can read and write (`level`, `read`, `write`)"),
        (files, since::TRUNCATION, "that a call cannot truncate files outside its grants"),
        (ports, since::TCP, "the list of ports in `network`"),
        (files, since::SIGNALS, "that a call cannot signal other processes"),
    ];
    let missing = limits.into_iter().filter(|&(wanted, version, _)| wanted && *ABI < version);
    let has = if *ABI == 0 { "no Landlock".to_owned() } else { format!("ABI {}", *ABI) };
    let missing = missing.map(|(_, version, what)| {
        format!("{what}: needs Landlock ABI {version}, and this kernel has {has}")
    });
    let uncounted = (confinement.tree.any() && !can_see_processes())
        .then(|| "`processes` and `total_memory`: the gateway cannot read /proc".to_owned());
    missing.chain(uncounted).collect()
}

/// It cannot inside another sandbox, unless that lets it.
pub(crate) fn can_see_processes() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| std::fs::read_dir("/proc/self/task").is_ok());
    *CAN
}

/// What a confined process needs in its environment.
pub(crate) fn variables(confinement: &Confinement, abi: i32) -> Vec<(String, String)> {
    let resolver = |options: &str| vec![("RES_OPTIONS".to_owned(), options.to_owned())];
    match confinement.network {
        // Where UDP cannot be limited to name lookups it is closed, and they go over TCP.
        Network::Ports(_) if abi < since::UDP => resolver("use-vc"),
        // Every name is answered as it is, so a resolver need add no domain to it.
        Network::Hosts(_) => [resolver("use-vc ndots:0"), proxy_variables()].concat(),
        Network::Open | Network::Ports(_) | Network::Closed => Vec::new(),
    }
}

/// Where a fork server under `confinement` finds its ruleset, if it has one.
pub(crate) fn ruleset_descriptor(confinement: &Confinement) -> Option<i32> {
    ruleset::is_needed(confinement, *ABI).then_some(RULESET_DESCRIPTOR)
}

/// What the keeper knows of its child, beyond the confinement.
pub(crate) struct Setting<'a> {
    pub(crate) abi: i32,
    /// Resolved. No grant for reading covers these.
    pub(crate) hidden: BTreeSet<PathBuf>,
    /// The user's own standard streams, where the child gets those.
    pub(crate) streams: &'a [BorrowedFd<'a>],
    /// Whether it is a fork server.
    pub(crate) forks: bool,
}

/// Prepared in the keeper, and entered by its child before that runs any program.
pub(crate) struct PreparedSandbox {
    ruleset: Option<OwnedFd>,
    filters: Vec<BpfProgram>,
    /// The filter that stops calls for the broker, and where its listener is sent.
    brokered: Option<(BpfProgram, UnixStream)>,
    keeps_ruleset: bool,
    drops_capabilities: bool,
    memory: Option<u64>,
}

impl PreparedSandbox {
    /// Starts the keeper's broker, if there is to be one. Under a host list, `gateway` leads to
    /// the gateway's.
    pub(crate) fn prepare(
        confinement: &Confinement,
        setting: &Setting<'_>,
        gateway: Option<UnixStream>,
        observed: Arc<Mutex<Observed>>,
    ) -> io::Result<Self> {
        let duties = Duties::under(confinement, setting.abi);
        if confinement.network.host_list().is_some() && (duties.is_none() || gateway.is_none()) {
            return Err(io::Error::other("there is no broker"));
        }
        let start = |duties: Duties| {
            let channel = FileBroker::new(duties, confinement, setting, observed).start(gateway)?;
            io::Result::Ok((duties.filter().map_err(io::Error::other)?, channel))
        };
        Ok(Self {
            brokered: duties.map(start).transpose()?,
            keeps_ruleset: setting.forks,
            ruleset: ruleset::build(confinement, setting)?,
            filters: syscalls::filters(confinement, setting.abi).map_err(io::Error::other)?,
            drops_capabilities: confinement.files.is_some(),
            memory: confinement.memory,
        })
    }

    /// Cannot be undone. A fork server inherits [`RULESET_DESCRIPTOR`].
    pub(crate) fn enter(&self) -> io::Result<()> {
        if let Some(bytes) = self.memory {
            // A limit on address space would break threads and JavaScript engines.
            setrlimit(Resource::RLIMIT_DATA, bytes, bytes)?;
        }
        if self.drops_capabilities {
            drop_capabilities()?;
        }
        if self.ruleset.is_some() || !self.filters.is_empty() {
            prctl::set_no_new_privs()?;
        }
        // Before the ruleset takes the number that the channel may have, and before the filter
        // that forbids listeners.
        if let Some((filter, channel)) = &self.brokered {
            os::send_descriptor(channel, Some(listener::install_filter(filter)?.as_fd()))?;
        }
        if let Some(ruleset) = self.ruleset.as_ref().map(AsRawFd::as_raw_fd) {
            // SAFETY: these calls take only numbers, and nothing after them uses the replaced
            // descriptor before the program starts.
            unsafe {
                Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;
                if self.keeps_ruleset {
                    Errno::result(libc::dup2(ruleset, RULESET_DESCRIPTOR))?;
                    Errno::result(libc::fcntl(RULESET_DESCRIPTOR, libc::F_SETFD, 0))?;
                }
            }
        }
        self.filters.iter().try_for_each(|filter| {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
        })
    }
}

/// Those of this thread. With `no_new_privs`, not even root gets them back by starting a program.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut this_process, nothing) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: both arrays have the size and layout that version 3 of the call expects.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_capset, this_process.as_mut_ptr(), nothing.as_ptr())
    })?;
    Ok(())
}
