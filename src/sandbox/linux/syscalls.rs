//! The seccomp filters, which close what Landlock leaves open.

use std::collections::BTreeMap;

use nix::libc::{self, c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::since;
use crate::model::Network;
use crate::sandbox::Confinement;

// Newer than the `libc` crate's tables, and the same on every architecture.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY`: each changes a file
/// through a descriptor that is open only for reading.
const ATTRIBUTE_IOCTLS: [c_int; 3] = [0x4008_6602, 0x401c_5820, 0x4080_6685];
const IOPRIO_WHO_PROCESS: c_int = 1;
/// A socket's type, without its flags.
const OF_TYPE: SeccompCmpOp = MaskedEq(0xf);

/// The instruction that ends a filter.
const RETURN: u16 = 0x06;

/// Each could undo a socket's tie to loopback, or route a packet past it.
#[rustfmt::skip]
const ROUTING_OPTIONS: &[(c_int, c_int)] = &[
    (libc::SOL_SOCKET, libc::SO_BINDTODEVICE), (libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX),
    (libc::IPPROTO_IP, libc::IP_OPTIONS), (libc::IPPROTO_IPV6, libc::IPV6_RTHDR),
    (libc::IPPROTO_IPV6, libc::IPV6_2292PKTOPTIONS),
];
/// These seem to succeed, since programs work without them. The first would share another server's
/// port, and the second puts off connecting.
const IGNORED_OPTIONS: &[(c_int, c_int)] =
    &[(libc::SOL_SOCKET, libc::SO_REUSEPORT), (libc::IPPROTO_TCP, libc::TCP_FASTOPEN_CONNECT)];

/// A ring makes system calls that no filter sees.
const IO_URING: &[c_long] =
    &[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];

/// Ways to other processes of the same user that no path leads through.
#[rustfmt::skip]
const SHARED_KERNEL_STATE: &[c_long] = &[
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl,
    libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl,
    libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl,
    libc::SYS_mq_open, libc::SYS_mq_unlink,
    libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl,
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_syslog,
];

/// Each takes a pid first, and works on any process of the same user.
#[rustfmt::skip]
const PROCESS_SETTINGS: &[c_long] = &[
    libc::SYS_prlimit64, libc::SYS_sched_setaffinity, libc::SYS_sched_setattr,
    libc::SYS_sched_setparam, libc::SYS_sched_setscheduler,
];

#[rustfmt::skip]
const METADATA: &[c_long] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat,
    libc::SYS_utimensat, SYS_FILE_SETATTR,
    libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr, SYS_SETXATTRAT,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr, SYS_REMOVEXATTRAT,
];

#[rustfmt::skip]
const OLD_METADATA: &[c_long] = cfg_select! {
    target_arch = "x86_64" => &[
        libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown,
        libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat,
    ],
    _ => &[],
};

/// A refused socket gives `EACCES`, as it does under Landlock; all else gives `EPERM`.
pub(super) fn filters(
    confinement: &Confinement,
    abi: i32,
) -> Result<Vec<BpfProgram>, BackendError> {
    if confinement.files.is_none() && confinement.network == Network::Open {
        return Ok(Vec::new());
    }
    let [mut general, mut sockets, mut ignored] = [(); 3].map(|()| Calls::default());
    general.always(IO_URING);
    if let Some(files) = &confinement.files {
        general.other_processes()?;
        if !files.changes_metadata {
            general.metadata()?;
        }
    }
    if !allows_unix_sockets(confinement, abi) {
        sockets.unix_sockets()?;
    }
    match confinement.network {
        Network::Open => {}
        Network::Closed => sockets.when(libc::SYS_socket, &[(0, Ne, libc::AF_UNIX)])?,
        Network::Ports(_) => {
            sockets.ways_around_connect(abi >= since::UDP)?;
            // It binds a port, without the call that Landlock checks.
            sockets.always(&[libc::SYS_listen]);
        }
        Network::Hosts(_) => {
            sockets.ways_around_connect(true)?;
            general.ways_around_the_broker()?;
            ignored.socket_options(IGNORED_OPTIONS)?;
        }
    }
    [(general, libc::EPERM), (sockets, libc::EACCES), (ignored, 0)]
        .into_iter()
        .filter(|(calls, _)| !calls.0.is_empty())
        .map(|(calls, errno)| calls.compile(SeccompAction::Errno(errno.cast_unsigned())))
        .collect()
}

/// A local socket can lead to any service. Only a newer Landlock can hold one to the role's files.
pub(super) fn allows_unix_sockets(confinement: &Confinement, abi: i32) -> bool {
    match confinement.files {
        Some(_) => abi >= since::UNIX_SOCKETS,
        None => confinement.network.host_list().is_none(),
    }
}

/// Stops these calls until the broker has answered. A refusal by another filter comes first.
pub(super) fn brokered() -> Result<BpfProgram, BackendError> {
    // The library has no action for this, so another holds its place.
    const PLACEHOLDER: SeccompAction = SeccompAction::Trace(0);
    let mut calls = Calls::default();
    calls.always(&[libc::SYS_connect, libc::SYS_bind, libc::SYS_listen]);
    calls.when(libc::SYS_socket, &[(0, Ne, libc::AF_UNIX)])?;
    let mut filter = calls.compile(PLACEHOLDER)?;
    for step in filter.iter_mut().filter(|it| (it.code, it.k) == (RETURN, PLACEHOLDER.into())) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(filter)
}

/// Those that one filter acts on.
#[derive(Default)]
struct Calls(BTreeMap<i64, Vec<SeccompRule>>);

impl Calls {
    fn other_processes(&mut self) -> Result<(), BackendError> {
        self.always(SHARED_KERNEL_STATE);
        for &call in PROCESS_SETTINGS {
            self.when(call, &[(0, Ne, 0)])?;
        }
        // These take what kind of thing to act on, and then which.
        for (call, one_process) in
            [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS)]
        {
            self.when(call, &[(0, Ne, one_process)])?;
            self.when(call, &[(1, Ne, 0)])?;
        }
        Ok(())
    }

    fn metadata(&mut self) -> Result<(), BackendError> {
        self.always(METADATA);
        self.always(OLD_METADATA);
        ATTRIBUTE_IOCTLS
            .into_iter()
            .try_for_each(|request| self.when(libc::SYS_ioctl, &[(1, Eq, request)]))
    }

    /// A connected pair of streams stays possible, but a datagram pair can be aimed elsewhere.
    fn unix_sockets(&mut self) -> Result<(), BackendError> {
        self.when(libc::SYS_socket, &[(0, Eq, libc::AF_UNIX)])?;
        self.when(libc::SYS_socketpair, &[(1, OF_TYPE, libc::SOCK_DGRAM)])?;
        self.when(libc::SYS_socketpair, &[(1, OF_TYPE, libc::SOCK_RAW)])
    }

    fn ways_around_the_broker(&mut self) -> Result<(), BackendError> {
        // With the broker gone, a listener of its own would let a process answer itself.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int;
        self.when(libc::SYS_seccomp, &[(1, has_bits(listener), listener)])?;
        // It could keep the broker waiting for the page that holds an address.
        self.always(&[libc::SYS_userfaultfd]);
        self.socket_options(ROUTING_OPTIONS)
    }

    fn socket_options(&mut self, options: &[(c_int, c_int)]) -> Result<(), BackendError> {
        options.iter().try_for_each(|&(level, option)| {
            self.when(libc::SYS_setsockopt, &[(1, Eq, level), (2, Eq, option)])
        })
    }

    /// Landlock and the broker see plain TCP and UDP only, so no other kind of socket may exist.
    fn ways_around_connect(&mut self, udp_is_limited: bool) -> Result<(), BackendError> {
        let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6];
        self.when(libc::SYS_socket, &families.map(|family| (0, Ne, family)))?;
        let internet = (0, Ne, libc::AF_UNIX);
        let protocols = [libc::IPPROTO_IP, libc::IPPROTO_TCP, libc::IPPROTO_UDP];
        self.when(
            libc::SYS_socket,
            &[&[internet.clone()][..], &protocols.map(|protocol| (2, Ne, protocol))].concat(),
        )?;
        let allowed =
            |&kind: &c_int| kind == libc::SOCK_STREAM || kind == libc::SOCK_DGRAM && udp_is_limited;
        for kind in (0..=0xf).filter(|kind| !allowed(kind)) {
            self.when(libc::SYS_socket, &[internet.clone(), (1, OF_TYPE, kind)])?;
        }
        // Fast Open connects without that call.
        let fast_open = has_bits(libc::MSG_FASTOPEN);
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            self.when(call, &[(flags, fast_open.clone(), libc::MSG_FASTOPEN)])?;
        }
        Ok(())
    }

    fn always(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
    }

    /// Takes `call` when each of the numbered arguments compares as given.
    fn when(
        &mut self,
        call: c_long,
        all: &[(u8, SeccompCmpOp, c_int)],
    ) -> Result<(), BackendError> {
        // The kernel reads these as 32 bits, so a caller could hide behind the upper half.
        let conditions = all.iter().cloned().map(|(argument, compare, value)| {
            SeccompCondition::new(
                argument,
                SeccompCmpArgLen::Dword,
                compare,
                value.cast_unsigned().into(),
            )
        });
        self.0
            .entry(call)
            .or_default()
            .push(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?);
        Ok(())
    }

    fn compile(self, action: SeccompAction) -> Result<BpfProgram, BackendError> {
        let architecture = std::env::consts::ARCH.try_into()?;
        let filter: BpfProgram =
            SeccompFilter::new(self.0, SeccompAction::Allow, action, architecture)?.try_into()?;
        Ok([refuse_x32().into(), filter].concat())
    }
}

fn has_bits(bits: c_int) -> SeccompCmpOp {
    MaskedEq(bits.cast_unsigned().into())
}

/// The x32 interface passes for the native architecture, but numbers its calls differently.
fn refuse_x32() -> [sock_filter; 3] {
    const LOAD_CALL_NUMBER: u16 = 0x20;
    const JUMP_IF_AT_LEAST: u16 = 0x35;
    const FIRST_X32_CALL: u32 = 0x4000_0000;
    [
        sock_filter { code: LOAD_CALL_NUMBER, jt: 0, jf: 0, k: 0 },
        sock_filter { code: JUMP_IF_AT_LEAST, jt: 0, jf: 1, k: FIRST_X32_CALL },
        sock_filter {
            code: RETURN,
            jt: 0,
            jf: 0,
            k: libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned(),
        },
    ]
}
