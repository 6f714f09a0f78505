//! Does for confined processes what Landlock cannot hold to their grants. It is a thread of their
//! keeper, has no capability that they lack, and acts only on its own copy of what a call names.
//!
//! Under a host list the gateway hears of each call first, and sends on those that are not its own.

mod interfaces;
pub(super) mod metadata;
mod observer;
mod own_proc;
pub(super) mod path_calls;
mod terminals;
mod unix_sockets;

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::thread;

use nix::libc;
use nix::poll::PollTimeout;

use self::observer::Observer;
use self::path_calls::Open;
use self::unix_sockets::UnixSockets;
use super::duties::Duties;
use super::listener::{self, Waiting};
use super::notification::{Notification, Packed};
use super::{Setting, drop_capabilities};
use crate::sandbox::{Confinement, Files, Observed};
use crate::sys::os;

pub(super) struct FileBroker {
    duties: Duties,
    files: Files,
    /// Whether the keeper's child is a fork server, each of whose children is a call.
    forks: bool,
    unix_sockets: UnixSockets,
    observer: Observer,
}

impl FileBroker {
    pub(super) fn new(
        duties: Duties,
        confinement: &Confinement,
        setting: &Setting<'_>,
        observed: Arc<Mutex<Observed>>,
    ) -> Self {
        Self {
            duties,
            files: confinement.files.clone().unwrap_or_default(),
            forks: setting.forks,
            unix_sockets: UnixSockets::new(duties, confinement),
            observer: Observer::new(duties.observes.then_some(observed), confinement, setting),
        }
    }

    /// Gives the socket to which the child sends its filter's listener.
    pub(super) fn start(self, gateway: Option<UnixStream>) -> io::Result<UnixStream> {
        let (from_child, to_broker) = UnixStream::pair()?;
        // Should it fail, the listener closes, and each call that it would have answered fails.
        thread::Builder::new().spawn(move || self.serve(&from_child, gateway))?;
        Ok(to_broker)
    }

    fn serve(mut self, from_child: &UnixStream, gateway: Option<UnixStream>) -> io::Result<()> {
        if self.duties.files {
            drop_capabilities()?;
        }
        let Some(listener) = os::receive_descriptor(from_child)? else { return Ok(()) };
        let listener: Arc<OwnedFd> = listener.into();
        // Once the gateway is gone, background helpers have no network, but the rest goes on.
        if let Some(mut gateway) = gateway {
            os::send_descriptor(&gateway, Some(listener.as_fd()))?;
            let mut packed: Packed = [0; _];
            while gateway.read_exact(&mut packed).is_ok() {
                self.answer(Notification::unpack(&listener, packed));
            }
        }
        loop {
            match listener::waiting(&listener, PollTimeout::NONE) {
                Waiting::Call => Notification::receive(&listener)?.map(|call| self.answer(call)),
                Waiting::Nothing => None,
                Waiting::NothingEver => return Ok(()),
            };
        }
    }

    fn answer(&mut self, call: Notification) {
        match call.call() {
            libc::SYS_socket | libc::SYS_connect | libc::SYS_bind | libc::SYS_listen => {
                match self.duties.hosts && interfaces::is_asked_by(&call) {
                    true => interfaces::answer(call),
                    false => self.unix_sockets.answer(call, &self.observer),
                }
            }
            libc::SYS_ioctl if call.int(1) == libc::TIOCGPTPEER as libc::c_int => {
                terminals::open_peer(call);
            }
            number if number == libc::SYS_ioctl || metadata::CALLS.contains(&number) => {
                let outcome = metadata::change(&call, &self.files, &self.observer);
                call.answer(outcome);
            }
            _ => match Open::of(&call) {
                Some(open) => self.open(call, &open),
                None => {
                    self.observer.look_at(&call);
                    call.let_through();
                }
            },
        }
    }

    /// All that is not handed over here is left to Landlock.
    fn open(&self, call: Notification, open: &Open) {
        let own_proc = || self.duties.own_proc.then(|| own_proc::open(open, self.forks))?;
        match terminals::open_own(open).or_else(own_proc) {
            Some(file) => drop(call.give(&file, open.flags)),
            None => {
                self.observer.look_at_open(open);
                call.let_through();
            }
        }
    }
}
