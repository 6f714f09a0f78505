//! Which system calls are stopped until a broker has answered.

use std::ops::Range;

use nix::libc::{self, c_int, c_long};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram};

use super::calls::Calls;
use super::{file_broker, since};
use crate::model::Network;
use crate::sandbox::Confinement;

/// The ways to open a file whose flags a filter can see, each with the argument that holds them.
const OPENS: &[(c_long, u8)] = cfg_select! {
    target_arch = "x86_64" => &[(libc::SYS_openat, 2), (libc::SYS_open, 1)],
    _ => &[(libc::SYS_openat, 2)],
};

/// The descriptors that stand in for UDP sockets. `select` takes none that is higher.
pub(super) const STAND_INS: Range<c_int> = 960..1024;

/// Each costs the calls that it stops some microseconds, so a role has only those that it needs.
#[derive(Clone, Copy, Default)]
pub(super) struct Duties {
    /// Modes and times, and pseudo-terminals.
    pub(super) files: bool,
    pub(super) own_proc: bool,
    /// The gateway makes every IP socket.
    pub(super) hosts: bool,
    /// `listen` is for Unix sockets alone.
    pub(super) ports: bool,
    /// The kernel cannot hold Unix sockets to the role's folders.
    pub(super) unix_sockets: bool,
    pub(super) observes: bool,
}

impl Duties {
    /// `None` without a broker.
    pub(super) fn under(confinement: &Confinement, abi: i32) -> Option<Self> {
        let (brokered, files) = (confinement.brokered.as_ref()?, confinement.files.as_ref());
        Some(Self {
            files: files.is_some(),
            own_proc: files.is_some_and(|files| files.own_proc),
            hosts: confinement.network.host_list().is_some(),
            ports: matches!(confinement.network, Network::Ports(_)),
            unix_sockets: !kernel_makes_unix_sockets(confinement, abi),
            observes: brokered.observes,
        })
    }

    /// A refusal by another filter comes first.
    pub(super) fn filter(self) -> Result<BpfProgram, BackendError> {
        let mut calls = Calls::default();
        if self.files {
            calls.always(file_broker::metadata::CALLS);
            let requests = file_broker::metadata::IOCTLS.into_iter();
            for request in requests.chain([libc::TIOCGPTPEER as c_int]) {
                calls.when(libc::SYS_ioctl, &[(1, Eq, request)])?;
            }
            open_with(&mut calls, libc::O_ACCMODE | libc::O_NOCTTY, libc::O_RDWR | libc::O_NOCTTY)?;
        }
        if self.own_proc {
            open_with(&mut calls, libc::O_ACCMODE | libc::O_PATH, libc::O_RDONLY)?;
        }
        if self.hosts {
            calls.when(libc::SYS_socket, &[(0, Ne, libc::AF_UNIX)])?;
            let range_mask = !(STAND_INS.len() as u32 - 1);
            let is_stand_in = (0, MaskedEq(range_mask.into()), STAND_INS.start);
            calls.when(libc::SYS_recvfrom, &[is_stand_in.clone(), (4, Ne, 0)])?;
            calls.when(libc::SYS_getsockname, &[is_stand_in])?;
        }
        if self.unix_sockets {
            calls.when(libc::SYS_socket, &[(0, Eq, libc::AF_UNIX)])?;
        }
        if self.hosts || self.unix_sockets || self.observes {
            calls.always(&[libc::SYS_connect, libc::SYS_bind]);
        }
        if self.hosts || self.ports {
            calls.always(&[libc::SYS_bind, libc::SYS_listen]);
        }
        if self.observes && self.files {
            calls.always(&file_broker::path_calls::numbers());
        }
        calls.for_broker()
    }
}

/// A local socket can lead to any service. Only a newer Landlock can hold one to the role's files.
pub(super) fn kernel_makes_unix_sockets(confinement: &Confinement, abi: i32) -> bool {
    match confinement.files {
        Some(_) => abi >= since::UNIX_SOCKETS,
        None => confinement.network.host_list().is_none(),
    }
}

fn open_with(calls: &mut Calls, mask: c_int, flags: c_int) -> Result<(), BackendError> {
    let masked = || MaskedEq(mask.cast_unsigned().into());
    OPENS.iter().try_for_each(|&(call, at)| calls.when(call, &[(at, masked(), flags)]))
}
