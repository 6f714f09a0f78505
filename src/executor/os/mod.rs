//! How each platform starts a process, and ends all that it started.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use self::linux as platform;
pub(super) use self::platform::{
    Attached, CAN_FORK, ForkServer, Input, Output, Root, Stderr, Tree, all_ended, memory_beneath,
    own_program, start,
};
pub(crate) use self::platform::{Standby, exit_like, run_keeper};
#[cfg(not(target_os = "linux"))]
use self::portable as platform;
use crate::sandbox::ProcessSpec;

/// The hidden subcommand that stands above every worker and fork server.
pub(crate) const KEEPER_COMMAND: &str = "__keeper";

/// The hidden subcommand that reads its input to the end.
pub(crate) const DISCARD_COMMAND: &str = "__discard";

/// A process to start.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) program: PathBuf,
    pub(super) arguments: Vec<OsString>,
    pub(super) spec: ProcessSpec,
    /// In place of the spec's own folder.
    pub(super) start_dir: Option<PathBuf>,
    /// Resolved paths that the kernel is to keep it from reading.
    pub(super) hidden: Vec<OsString>,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// Its input and output are one channel.
    Worker,
    /// Likewise. It may be changing the user's files, so its tree is asked to end before it is killed.
    OwnTool,
    /// Its tree holds many jobs.
    ForkServer,
    /// Its input and output are two things, as other people's programs expect.
    Server,
    /// It has this process's own streams and terminal.
    Attached,
}

impl Launch {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .current_dir(self.start_dir.as_ref().unwrap_or(&self.spec.cwd));
        command.env_clear().envs(self.spec.env.iter());
        command
    }
}

/// A process that is ready for one job.
pub(super) struct Worker {
    pub(super) input: Input,
    pub(super) output: Output,
    pub(super) stderr: Stderr,
    pub(super) tree: Tree,
}

/// Gives `printed` a reader that outlives the gateway, so that its writers never meet a broken pipe.
pub(super) fn discard_for_ever(printed: Stderr) -> io::Result<()> {
    let mut command = platform::own_command(DISCARD_COMMAND)?;
    command.stdin(platform::into_stdio(printed)?).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    command.process_group(0);
    command.spawn().map(drop)
}
