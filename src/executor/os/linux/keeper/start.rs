//! Sets the keeper up, and starts its child in the sandbox.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};

use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket::{MsgFlags, recv};
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, setpgid, setsid};

use crate::executor::os::linux::protocol::{ATTACHED, Brief, joinable_job};
use crate::executor::os::{Kind, Launch};
use crate::sandbox::Observed;
use crate::sandbox::linux::{self, PreparedSandbox, Setting};
use crate::sys::os::receive_descriptor;

/// Waits for the gateway's first word, or for it to let go with nothing to start.
pub(super) fn is_wanted() -> bool {
    recv(libc::STDIN_FILENO, &mut [0], MsgFlags::MSG_PEEK) != Ok(0)
}

/// Gives the socket to the gateway, what it asked for, and the child.
pub(super) fn child(
    observed: Arc<Mutex<Observed>>,
) -> io::Result<(BufReader<UnixStream>, Launch, io::Result<Pid>)> {
    // SAFETY: this process has only just started, and nothing in it owns a descriptor above 2.
    // Those that the gateway's own parent leaked must not reach a tool.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    let is_attached = std::env::args_os().nth(2).is_some_and(|word| word == ATTACHED);
    if !is_attached {
        setsid()?;
    }
    prctl::set_child_subreaper(true)?;
    prctl::set_name(c"rappmcp-keeper")?;

    let broker = receive_descriptor(&io::stdin())?.map(UnixStream::from);
    let users_input = is_attached.then(|| required(&io::stdin())).transpose()?;
    let mut gateway = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut line = String::new();
    gateway.read_line(&mut line)?;
    let brief: Brief = serde_json::from_str(&line)?;
    let input = match users_input {
        Some(input) => input,
        None if brief.launch.kind == Kind::Server => required(&io::stdout())?,
        None => io::stdout().as_fd().try_clone_to_owned()?,
    };
    let child = spawn(&brief, input, broker, observed);
    if child.is_ok() {
        if is_attached {
            // Where the child could only inherit the user's job, this is the first chance to leave.
            setpgid(Pid::this(), Pid::this())?;
        }
        // From here on the child alone holds these, so that they close when it ends.
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        dup2_stdin(&nothing)?;
        dup2_stdout(&nothing)?;
        dup2_stderr(&nothing)?;
    }
    Ok((gateway, brief.launch, child))
}

fn spawn(
    Brief { launch, abi, variables }: &Brief,
    input: OwnedFd,
    broker: Option<UnixStream>,
    observed: Arc<Mutex<Observed>>,
) -> io::Result<Pid> {
    let (confinement, output, errors) = (&launch.spec.confinement, io::stdout(), io::stderr());
    let streams = [input.as_fd(), output.as_fd(), errors.as_fd()];
    let setting = Setting {
        abi: *abi,
        hidden: launch.hidden.iter().map(Into::into).collect(),
        streams: if launch.kind == Kind::Attached { &streams } else { &[] },
        forks: launch.kind == Kind::ForkServer,
    };
    // The broker's thread inherits this, and so leaves the signal to the main one.
    let usual =
        SigSet::from(Signal::SIGCHLD).thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)?;
    let sandbox = PreparedSandbox::prepare(confinement, &setting, broker, observed)?;
    usual.thread_set_mask()?;

    let mut command = launch.command();
    command.stdin(input).envs(linux::variables(confinement, *abi)).envs(variables.iter());
    let job = joinable_job(Pid::parent()).filter(|_| launch.kind == Kind::Attached);
    let enter = move || {
        sandbox.enter()?;
        Ok(job.map_or(Ok(()), |job| setpgid(Pid::this(), job))?)
    };
    // SAFETY: the keeper's only other thread waits for this child. Until then it takes no lock but
    // the allocator's, which the C library makes safe to fork.
    unsafe { command.pre_exec(enter) };
    let child = command.spawn().map_err(|error| {
        let (program, cwd) = (launch.program.display(), launch.spec.cwd.display());
        io::Error::other(format!("cannot run {program} in {cwd}: {error}"))
    })?;
    Ok(Pid::from_raw(child.id().cast_signed()))
}

fn required(from: &impl std::os::fd::AsRawFd) -> io::Result<OwnedFd> {
    receive_descriptor(from)?.ok_or_else(|| io::Error::other("the gateway sent no standard input"))
}
