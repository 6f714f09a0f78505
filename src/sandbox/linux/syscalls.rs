//! The seccomp filters, which close what Landlock leaves open.

use nix::libc::{self, c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram};

use super::calls::Calls;
use super::duties::kernel_makes_unix_sockets;
use super::file_broker::metadata;
use super::since;
use crate::model::Network;
use crate::sandbox::Confinement;

/// `setxattrat`, `removexattrat` and `file_setattr`, whose users all know an older way.
const NEWEST_METADATA: &[c_long] = &[463, 466, 469];
/// It seals a file through a descriptor that is open only for reading.
const FS_IOC_ENABLE_VERITY: c_int = 0x4080_6685;
/// Each puts input into a terminal, or changes how the kernel treats it.
const TERMINAL_IOCTLS: [c_int; 3] =
    [libc::TIOCSTI as c_int, libc::TIOCLINUX as c_int, libc::TIOCSETD as c_int];
const IOPRIO_WHO_PROCESS: c_int = 1;
/// A socket's type, without its flags.
const OF_TYPE: SeccompCmpOp = MaskedEq(0xf);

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

/// A refused socket gives `EACCES`, as it does under Landlock; all else gives `EPERM`.
pub(super) fn filters(
    confinement: &Confinement,
    abi: i32,
) -> Result<Vec<BpfProgram>, BackendError> {
    if confinement.files.is_none() && confinement.network == Network::Open {
        return Ok(Vec::new());
    }
    let is_brokered = confinement.brokered.is_some();
    let [mut general, mut sockets, mut absent, mut ignored] = [(); 4].map(|()| Calls::default());
    general.always(IO_URING);
    general.ioctls(TERMINAL_IOCTLS)?;
    if confinement.files.is_some() {
        general.other_processes()?;
        // A process that starts a sibling would leave its call's tree. A filter cannot see the
        // flags of the newer call.
        general.when(libc::SYS_clone, &[(0, has_bits(libc::CLONE_PARENT), libc::CLONE_PARENT)])?;
        absent.always(&[libc::SYS_clone3]);
    }
    if !confinement.changes_any_metadata() {
        general.ioctls([FS_IOC_ENABLE_VERITY])?;
        absent.always(NEWEST_METADATA);
        if !is_brokered {
            general.always(metadata::CALLS);
            general.ioctls(metadata::IOCTLS)?;
        }
    }
    if !kernel_makes_unix_sockets(confinement, abi) {
        sockets.unix_sockets(is_brokered)?;
    }
    if is_brokered {
        general.ways_around_the_broker()?;
        // The broker could read nothing of such a process. Landlock keeps other calls from it anyway.
        ignored.when(libc::SYS_prctl, &[(0, Eq, libc::PR_SET_DUMPABLE)])?;
    }
    match confinement.network {
        Network::Open => {}
        Network::Closed => sockets.when(libc::SYS_socket, &[(0, Ne, libc::AF_UNIX)])?,
        Network::Ports(_) => {
            sockets.ways_around_connect(&[libc::AF_UNIX], abi >= since::UDP)?;
            if !is_brokered {
                // It binds a port, without the call that Landlock checks.
                sockets.always(&[libc::SYS_listen]);
            }
        }
        Network::Hosts(_) => {
            sockets.ways_around_connect(&[libc::AF_UNIX, libc::AF_NETLINK], true)?;
            general.socket_options(ROUTING_OPTIONS)?;
            ignored.socket_options(IGNORED_OPTIONS)?;
        }
    }
    [(general, libc::EPERM), (sockets, libc::EACCES), (absent, libc::ENOSYS), (ignored, 0)]
        .into_iter()
        .filter(|(calls, _)| !calls.is_empty())
        .map(|(calls, errno)| calls.failing_with(errno))
        .collect()
}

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

    fn ioctls(&mut self, requests: impl IntoIterator<Item = c_int>) -> Result<(), BackendError> {
        requests.into_iter().try_for_each(|it| self.when(libc::SYS_ioctl, &[(1, Eq, it)]))
    }

    /// A connected pair of streams stays possible, but a datagram socket can be aimed anywhere.
    fn unix_sockets(&mut self, is_brokered: bool) -> Result<(), BackendError> {
        let unix = (0, Eq, libc::AF_UNIX);
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            self.when(libc::SYS_socketpair, &[(1, OF_TYPE, kind)])?;
            self.when(libc::SYS_socket, &[unix.clone(), (1, OF_TYPE, kind)])?;
        }
        if is_brokered { Ok(()) } else { self.when(libc::SYS_socket, &[unix]) }
    }

    fn ways_around_the_broker(&mut self) -> Result<(), BackendError> {
        // With the broker gone, a listener of its own would let a process answer itself.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int;
        self.when(libc::SYS_seccomp, &[(1, has_bits(listener), listener)])?;
        // It could keep the broker waiting for the page that holds an address.
        self.always(&[libc::SYS_userfaultfd]);
        Ok(())
    }

    fn socket_options(&mut self, options: &[(c_int, c_int)]) -> Result<(), BackendError> {
        options.iter().try_for_each(|&(level, option)| {
            self.when(libc::SYS_setsockopt, &[(1, Eq, level), (2, Eq, option)])
        })
    }

    /// Landlock and the broker see plain TCP and UDP only, so there may be no other kind of socket but
    /// those of the `local` families.
    fn ways_around_connect(
        &mut self,
        local: &[c_int],
        udp_is_limited: bool,
    ) -> Result<(), BackendError> {
        let internet: Vec<_> = local.iter().map(|&family| (0, Ne, family)).collect();
        let neither = [libc::AF_INET, libc::AF_INET6].map(|family| (0, Ne, family));
        self.when(libc::SYS_socket, &[&internet[..], &neither].concat())?;
        let protocols = [libc::IPPROTO_IP, libc::IPPROTO_TCP, libc::IPPROTO_UDP];
        self.when(
            libc::SYS_socket,
            &[&internet[..], &protocols.map(|protocol| (2, Ne, protocol))].concat(),
        )?;
        let allowed =
            |&kind: &c_int| kind == libc::SOCK_STREAM || kind == libc::SOCK_DGRAM && udp_is_limited;
        for kind in (0..=0xf).filter(|kind| !allowed(kind)) {
            self.when(libc::SYS_socket, &[&internet[..], &[(1, OF_TYPE, kind)]].concat())?;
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
}

fn has_bits(bits: c_int) -> SeccompCmpOp {
    MaskedEq(bits.cast_unsigned().into())
}
