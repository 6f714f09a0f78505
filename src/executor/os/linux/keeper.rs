//! The keeper process. It starts one child, inherits that child's orphans, and ends them all
//! when told to or when the gateway is gone.
//!
//! Standard input is a socket to the gateway. It carries the channel to the broker if there is one,
//! a line with the [`Launch`], the Landlock version and more variables, then orders; the child's wait
//! status goes back. Standard output and error are meant for the child.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::wait;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, setsid};

use super::descendants::{children, kill_tree, sweep};
use crate::executor::os::Launch;
use crate::model::Variables;
use crate::sandbox::linux::{self, Sandbox};
use crate::sys::os::receive_descriptor;

/// The order to kill strays. Any other number is the pid of a forked worker to kill.
pub(super) const SWEEP: i32 = 0;

pub(crate) fn run() -> ExitCode {
    match Keeper::start().and_then(Keeper::serve) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

struct Keeper {
    gateway: BufReader<UnixStream>,
    child: Pid,
    launch: Launch,
}

impl Keeper {
    fn start() -> io::Result<Self> {
        // SAFETY: this process has only just started, and nothing in it owns a descriptor above 2.
        // Those that the gateway's own parent leaked must not reach a tool.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
        setsid()?;
        prctl::set_child_subreaper(true)?;
        prctl::set_name(c"rappmcp-keeper")?;

        let broker = receive_descriptor(&io::stdin())?;
        let mut gateway =
            BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
        let mut line = String::new();
        gateway.read_line(&mut line)?;
        let (launch, abi, variables): (Launch, i32, Variables) = serde_json::from_str(&line)?;

        let input = match launch.separate_input {
            true => receive_descriptor(&io::stdout())?
                .ok_or_else(|| io::Error::other("the gateway sent no standard input"))?,
            false => io::stdout().as_fd().try_clone_to_owned()?,
        };
        let sandbox = Sandbox::prepare(&launch.spec.confinement, abi, broker)?;
        let (mut command, forks) = (launch.command(), launch.forks);
        command.stdin(input).envs(linux::variables(&launch.spec.confinement, abi));
        command.envs(variables.iter());
        // SAFETY: the keeper has one thread, so its fork may do all that the keeper could.
        unsafe { command.pre_exec(move || sandbox.enter(forks)) };
        let child = command.spawn().map_err(|error| {
            let (program, cwd) = (launch.program.display(), launch.spec.cwd.display());
            io::Error::other(format!("cannot run {program} in {cwd}: {error}"))
        })?;
        // From here on the child alone holds these, so that they close when it ends.
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        dup2_stdin(&nothing)?;
        dup2_stdout(&nothing)?;
        dup2_stderr(&nothing)?;
        Ok(Self { gateway, child: Pid::from_raw(child.id().cast_signed()), launch })
    }

    fn serve(mut self) -> io::Result<()> {
        let status = self.obey_until_exit();
        let exited = matches!(status, Ok(Some(_)));
        if !exited {
            kill_tree(self.child);
        }
        // A fork server's orphans are helpers of calls that have answered. A started worker's
        // are only such if it exited by itself.
        if !(self.launch.spec.background && (exited || self.launch.forks)) {
            let _ = sweep(|_| true);
        }
        if let Some(status) = status? {
            let _ = self.gateway.get_mut().write_all(&status.to_ne_bytes());
        }
        drop(self.gateway);
        // Staying as their parent keeps background helpers from landing on the gateway.
        while wait().is_ok() {}
        Ok(())
    }

    /// The child's wait status, or `None` when the gateway lets go first.
    fn obey_until_exit(&mut self) -> io::Result<Option<i32>> {
        let child_signal = SigSet::from(Signal::SIGCHLD);
        child_signal.thread_block()?;
        let exits = SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK)?;
        loop {
            while exits.read_signal()?.is_some() {}
            if let Some(status) = self.reap() {
                return Ok(Some(status));
            }
            if self.gateway.buffer().is_empty() {
                let sources = [self.gateway.get_ref().as_fd(), exits.as_fd()];
                let mut sources = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
                poll(&mut sources, PollTimeout::NONE)?;
                if sources[0].any() == Some(false) {
                    continue;
                }
            }
            let mut order = [0; 4];
            if self.gateway.read_exact(&mut order).is_err() {
                return Ok(None);
            }
            self.obey(i32::from_ne_bytes(order));
        }
    }

    fn obey(&self, order: i32) {
        let worker = Pid::from_raw(order);
        if order == SWEEP {
            let _ = sweep(|pid| pid != self.child);
        } else if children(self.child).contains(&worker) {
            kill_tree(worker);
        }
    }

    /// Reaps all that have exited, and gives the child's status if it is among them.
    fn reap(&self) -> Option<i32> {
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place to write. nix's wrapper drops the raw status.
            match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) } {
                ..=0 => return None,
                pid if pid == self.child.as_raw() => return Some(status),
                _orphan => {}
            }
        }
    }
}
