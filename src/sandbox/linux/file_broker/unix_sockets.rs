//! Unix sockets in a role's own folders, where Landlock is too old to hold them there.
//!
//! A process never has a socket that it could connect by itself. `socket` gives it a dead one, and
//! `connect` and `bind` swap that for one that the broker has connected, or has set listening.

use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use landlock::{AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus};
use nix::errno::Errno;
use nix::libc;
use nix::sys::stat::{Mode, SFlag, fchmod, fstat};
use socket2::{Domain, SockAddr, Socket, Type};

use super::observer::Observer;
use crate::sandbox::linux::duties::Duties;
use crate::sandbox::linux::notification::Notification;
use crate::sandbox::linux::thread::{Descriptor, Name};
use crate::sandbox::linux::{address, handle};
use crate::sandbox::{Confinement, Wish};

/// A server whose queue is full keeps a connection waiting, and a thread with it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_WAITING: usize = 64;
const MAX_REMEMBERED: usize = 256;

pub(super) struct UnixSockets {
    duties: Duties,
    folders: Vec<PathBuf>,
    /// The latest of those that listen since their `bind`.
    listening: VecDeque<u64>,
    /// Each waiting thread holds a copy.
    waiting: Arc<()>,
}

impl UnixSockets {
    pub(super) fn new(duties: Duties, confinement: &Confinement) -> Self {
        let folders = match (&confinement.brokered, &confinement.files) {
            (Some(brokered), _) if duties.unix_sockets => brokered.sockets.clone(),
            (_, Some(files)) => files.write.clone(),
            (_, None) => vec!["/".into()],
        };
        Self { duties, folders, listening: VecDeque::new(), waiting: Arc::new(()) }
    }

    pub(super) fn answer(&mut self, call: Notification, observer: &Observer) {
        let Duties { hosts, ports, unix_sockets, .. } = self.duties;
        if call.call() == libc::SYS_socket {
            return make_dead(call);
        }
        let Some(kind) = kind_of(call.descriptor()) else {
            // Should it turn into a Unix socket meanwhile, that is dead, or Landlock judges it.
            return match call.call() {
                libc::SYS_listen => observer.note_server(),
                _ if hosts => {}
                libc::SYS_connect => {
                    observer.look_at_connection(|| call.address().ok()?);
                    call.let_through();
                }
                _ => call.let_through(),
            };
        };
        if call.call() == libc::SYS_listen {
            return match call.descriptor().socket() {
                Ok(inode) if self.listening.contains(&inode) => call.answer(Ok(())),
                // Should it turn into TCP meanwhile, that is tied to loopback.
                _ if !ports && !unix_sockets => call.let_through(),
                _ => call.answer(Err(Errno::EACCES)),
            };
        }
        let binds = call.call() == libc::SYS_bind;
        match path_in(&call) {
            Some(name) if binds && (unix_sockets || ports && kind == Type::STREAM) => {
                let outcome = self.bind(&call, kind, &name).map_err(errno_of);
                if outcome == Err(Errno::EACCES) {
                    observer.look_at_socket(&name.for_us(), true);
                }
                call.answer(outcome);
            }
            Some(name) if unix_sockets => self.connect(call, kind, &name, observer),
            // An abstract name is in no folder.
            None if unix_sockets => call.answer(Err(Errno::EACCES)),
            name => {
                name.inspect(|name| observer.look_at_socket(&name.for_us(), binds));
                call.let_through();
            }
        }
    }

    fn bind(&mut self, call: &Notification, kind: Type, name: &Name) -> io::Result<()> {
        let (socket, flags) = like(call.descriptor(), kind)?;
        let mask: String = call.thread().status("Umask:").unwrap_or_default();
        let mask = libc::mode_t::from_str_radix(&mask, 8).unwrap_or(0o077);
        fchmod(&socket, Mode::from_bits_truncate(0o777 & !mask))?;
        // Programs ask a socket for its name, so it must get the very path that they gave. Nothing
        // else in the keeper goes by its folder.
        std::env::set_current_dir(name.folder.link())?;
        call.confirm()?;
        let bind = || {
            only_sockets_in(&self.folders)?;
            socket.bind(&SockAddr::unix(&name.path)?)
        };
        let bound = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, bind)?.join().map_err(|_| Errno::EACCES)?
        });
        std::env::set_current_dir("/").and(bound)?;
        socket.listen(libc::SOMAXCONN)?;
        self.listening.truncate(MAX_REMEMBERED - 1);
        self.listening.push_front(fstat(&socket)?.st_ino);
        Ok(call.replace(&socket, flags)?)
    }

    fn connect(&self, call: Notification, kind: Type, name: &Name, observer: &Observer) {
        let target = match handle::following(&name.for_us()) {
            Ok(target) if target.is(SFlag::S_IFSOCK) => target,
            found => return call.answer(found.and(Err(Errno::ECONNREFUSED))),
        };
        let Some(path) = target.real_path() else { return };
        if !self.folders.iter().any(|folder| path.starts_with(folder)) {
            return observer.note(path, Wish::Connect);
        }
        if Arc::strong_count(&self.waiting) > MAX_WAITING {
            return call.answer(Err(Errno::EAGAIN));
        }
        let waiting = self.waiting.clone();
        let _ = thread::Builder::new().spawn(move || {
            let connect = || {
                let (socket, flags) = like(call.descriptor(), kind)?;
                call.confirm()?;
                socket.set_write_timeout(Some(CONNECT_TIMEOUT))?;
                socket.connect(&SockAddr::unix(target.link())?)?;
                socket.set_write_timeout(None)?;
                Ok(call.replace(&socket, flags)?)
            };
            let outcome = connect().map_err(errno_of);
            call.answer(outcome);
            drop(waiting);
        });
    }
}

/// One end of a pair, which can never be connected again.
fn make_dead(call: Notification) {
    let flags = call.int(1);
    let kind = Type::from(flags & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC));
    let make = || {
        if call.int(0) != libc::AF_UNIX || ![Type::STREAM, Type::SEQPACKET].contains(&kind) {
            return Err(Errno::EACCES.into());
        }
        let (socket, _) = Socket::pair(Domain::UNIX, kind, None)?;
        socket.set_nonblocking(flags & libc::SOCK_NONBLOCK != 0).map(|()| socket)
    };
    match make() {
        Ok(socket) => drop(call.give(&socket, flags)),
        Err(error) => call.answer(Err(errno_of(error))),
    }
}

/// `None` for all but a Unix socket. One for datagrams passes for one for packets.
fn kind_of(socket: Descriptor) -> Option<Type> {
    match &*protocol_of(socket)? {
        "UNIX-STREAM" => Some(Type::STREAM),
        "UNIX" => Some(Type::SEQPACKET),
        _ => None,
    }
}

/// The kernel's name for it.
pub(super) fn protocol_of(socket: Descriptor) -> Option<String> {
    let link = CString::new(socket.link().into_os_string().into_vec()).ok()?;
    let (name, mut value) = (c"system.sockprotoname", [0_u8; 32]);
    // SAFETY: both strings end in zero, and it writes at most as many bytes as it is told.
    let size = unsafe {
        libc::getxattr(link.as_ptr(), name.as_ptr(), value.as_mut_ptr().cast(), value.len())
    };
    let name = CStr::from_bytes_with_nul(value.get(..size.try_into().ok()?)?).ok()?;
    Some(name.to_string_lossy().into_owned())
}

fn path_in(call: &Notification) -> Option<Name> {
    let path = address::path_in(&call.raw_address().ok()?)?.to_owned();
    Some(Name { folder: call.thread().descriptor(libc::AT_FDCWD), path })
}

/// A new socket to take the place of `old`, and the flags of that.
fn like(old: Descriptor, kind: Type) -> io::Result<(Socket, libc::c_int)> {
    let (socket, flags) = (Socket::new(Domain::UNIX, kind, None)?, old.flags()?);
    socket.set_nonblocking(flags & libc::O_NONBLOCK != 0).map(|()| (socket, flags))
}

/// Confines this thread for good, so that the kernel itself judges where a path leads.
fn only_sockets_in(folders: &[PathBuf]) -> io::Result<()> {
    let folders = folders.iter().filter_map(|folder| handle::exactly(folder).ok());
    let folders: Vec<_> = folders.filter(|folder| folder.is(SFlag::S_IFDIR)).collect();
    let confine = || {
        let mut rules = Ruleset::default().handle_access(AccessFs::MakeSock)?.create()?;
        for folder in &folders {
            rules = rules.add_rule(PathBeneath::new(folder.as_fd(), AccessFs::MakeSock))?;
        }
        rules.restrict_self()
    };
    let is_confined = confine().is_ok_and(|it| it.ruleset == RulesetStatus::FullyEnforced);
    if is_confined { Ok(()) } else { Err(Errno::EACCES.into()) }
}

fn errno_of(error: io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EINVAL)
}
