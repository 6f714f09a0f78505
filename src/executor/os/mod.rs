//! All that differs between platforms, and all `unsafe` code.

mod files;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod signals;
mod variables;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use serde::{Deserialize, Serialize};

pub(crate) use self::files::{
    FileId, changed_at, create_private_dir, create_private_file, file_id, is_out_of_descriptors,
    open_private_for_append,
};
#[cfg(target_os = "linux")]
use self::linux as platform;
pub(super) use self::platform::{
    CAN_FORK, ForkServer, Input, Output, Stderr, Tree, all_ended, own_program, ruleset_descriptor,
    start,
};
pub(crate) use self::platform::{
    allow_many_connections, drop_when_stalled, gaps, refuse_new_connections, run_keeper,
};
#[cfg(not(target_os = "linux"))]
use self::portable as platform;
pub(crate) use self::signals::{Hangups, Stops};
pub(crate) use self::variables::{
    PLATFORM_VARIABLES, TEMP_VARIABLES, home_variables, variable_name,
};
use super::Envelope;

/// The hidden subcommand that stands above every worker and fork server.
pub(crate) const KEEPER_COMMAND: &str = "__keeper";

/// The hidden subcommand that reads its input to the end.
pub(crate) const DISCARD_COMMAND: &str = "__discard";

pub(crate) const DEFAULT_PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// A process to start.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) program: PathBuf,
    pub(super) arguments: Vec<OsString>,
    pub(super) envelope: Envelope,
    /// Whether it is a fork server, whose tree holds many jobs.
    pub(super) forks: bool,
    /// Whether its input and output must be two things, as other people's programs expect.
    pub(super) separate_input: bool,
}

impl Launch {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.envelope.cwd);
        command.env_clear().envs(self.envelope.env.iter());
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

/// Runs `main` on 8 MiB of stack, as Unix does. Windows gives its main thread an eighth of that.
pub(crate) fn with_usual_stack(main: fn() -> ExitCode) -> ExitCode {
    if cfg!(unix) {
        return main();
    }
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(main);
    thread.expect("a thread can start").join().unwrap_or_else(|it| std::panic::resume_unwind(it))
}

/// Gives `printed` a reader that outlives the gateway, so that its writers never meet a broken pipe.
pub(super) fn discard_for_ever(printed: Stderr) -> io::Result<()> {
    let mut command = platform::own_command(DISCARD_COMMAND)?;
    command.stdin(platform::into_stdio(printed)?).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    command.process_group(0);
    command.spawn().map(drop)
}

/// glibc keeps what a burst of large results made it ask for, until it is told to give it back.
#[allow(unsafe_code)]
pub(super) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
