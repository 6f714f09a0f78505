//! A shell on a pseudo-terminal, as a person has it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::openpty;

use super::{PATIENCE, Project, Run, python};

/// Tests that run in a script's background inherit an ignored SIGINT.
const TAKE_TERMINAL: &str = "import fcntl, os, signal, sys, termios
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execvp(sys.argv[1], sys.argv[1:])";
const PROMPT: &str = "prompt> ";

pub struct Terminal {
    near: File,
    far: File,
    shell: Child,
    unread: Arc<Mutex<String>>,
}

impl Terminal {
    /// In it, `$RUN` runs a command in the role `dev`, and `$PYTHON` is the interpreter.
    pub fn open(project: &Project) -> Self {
        let pair = openpty(None, None).unwrap();
        let (near, far) = (File::from(pair.master), File::from(pair.slave));
        for end in [&near, &far] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let run = format!("{} run --config rappmcp.toml --role dev", env!("CARGO_BIN_EXE_rappmcp"));
        let mut shell = project.command(python());
        shell.args(["-c", TAKE_TERMINAL, "sh", "-i"]).env("PS1", PROMPT).env("TERM", "dumb");
        let copy = || far.try_clone().unwrap();
        shell.env("RUN", run).env("PYTHON", python()).stdin(copy()).stdout(copy()).stderr(copy());
        let unread = Arc::<Mutex<String>>::default();
        let (mut screen, shown) = (near.try_clone().unwrap(), unread.clone());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                *shown.lock().unwrap() += &String::from_utf8_lossy(&bytes[..count]);
            }
        });
        let mut terminal = Self { shell: shell.spawn().unwrap(), near, far, unread };
        terminal.await_prompt();
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.near.write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line, and gives all that shows until the next prompt.
    #[track_caller]
    pub fn enter(&mut self, line: &str) -> String {
        self.press(&format!("{line}\n"));
        self.await_prompt()
    }

    #[track_caller]
    pub fn await_prompt(&mut self) -> String {
        self.await_text(PROMPT)
    }

    /// Gives what showed before it.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> String {
        let start = std::time::Instant::now();
        loop {
            let mut unread = self.unread.lock().unwrap();
            if let Some(at) = unread.find(text) {
                return unread.drain(..at + text.len()).collect();
            }
            assert!(start.elapsed() < PATIENCE, "{text:?} never showed after:\n{unread}");
            drop(unread);
            thread::sleep(super::POLL_INTERVAL);
        }
    }

    /// Changes or shows the terminal's settings from outside, as its window does.
    pub fn stty(&self, words: &[&str]) -> String {
        let mut stty = Command::new("stty");
        Run::of(stty.args(words).stdin(self.far.try_clone().unwrap())).success().to_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
