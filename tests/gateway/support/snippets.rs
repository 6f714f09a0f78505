//! What the sandbox tests share: one agent that runs a snippet, in roles with different rights.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use nix::unistd::geteuid;
use serde_json::json;

use super::kernel::{Promise, WHOLE_SANDBOX, landlock_abi, strictest_mode};
use super::{Agent, Client, Era, Project, Run, assert_mentions, in_both_modes};

const ORDINARY_USER: u32 = 65534;
/// An interpreter in root's home is of no use to another user.
const SYSTEM_PYTHON: &str = "/usr/bin/python3";
const DENIALS: [&str; 3] =
    ["Permission denied", "Operation not permitted", "Invalid cross-device link"];

const ROLES: &str = "[roles.reader]
folders = ['agents']
[roles.writer]
extends = 'reader'
level = 'read-write'
[roles.free]
extends = 'reader'
level = 'everything'
";

/// The worktree is `work/`. The config, `agents/` and `outside/` lie beside it.
pub struct Bench {
    pub project: Project,
    pub binary: PathBuf,
    user: Option<u32>,
    mode: &'static str,
}

impl Bench {
    pub fn new() -> Self {
        Self::of(Project::new(), None)
    }

    pub fn of(project: Project, user: Option<u32>) -> Self {
        let prelude = "
            import ctypes, resource, signal, socket, subprocess
            from pathlib import Path
            libc = ctypes.CDLL(None, use_errno=True)

            def checked(result):
                if result < 0:
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
                return result

            def run(*words):
                done = subprocess.run(words, capture_output=True, text=True)
                if done.returncode:
                    raise RuntimeError(done.stdout + done.stderr)
                return done.stdout
        ";
        let perform = "
            *steps, last = args['code'].strip().splitlines()
            exec('\\n'.join(steps), globals())
            return str(eval(last, globals()))
        ";
        project.agent("../agents", Agent::new("Eval", perform).on_import(prelude));
        project.write_bytes("canary", "inside");
        project.write_bytes("../outside/canary", "outside");
        let mut binary = PathBuf::from(env!("CARGO_BIN_EXE_rappmcp"));
        if user.is_some() {
            // Written from this process, the copy could still be open in another test's child.
            let copy = project.path("../rappmcp");
            Run::of(Command::new("cp").args([&binary, &copy])).success();
            binary = copy;
        }
        let mode = strictest_mode();
        let bench = Self { project, binary, user, mode };
        bench.roles("");
        bench
    }

    /// Writes the config: `reader`, `writer`, `free`, and each `NAME: SETTINGS` line as a reader
    /// with those settings, which `;` separates.
    pub fn roles(&self, lines: &str) {
        let further = lines.lines().filter_map(|line| line.trim().split_once(": "));
        let further = further.map(|(name, settings)| {
            format!("[roles.{name}]\nextends = 'reader'\n{}\n", settings.replace("; ", "\n"))
        });
        let (mode, further) = (self.mode, further.collect::<String>());
        self.project.replace("../roles.toml", &format!("sandbox = '{mode}'\n{ROLES}{further}"));
    }

    /// Sets the config's `sandbox`, which is `required` where the kernel can enforce every limit.
    pub fn with_mode(mut self, mode: &'static str) -> Self {
        self.mode = mode;
        self.roles("");
        self
    }

    /// Whether this kernel keeps `promise`. If it is too old to, `tools` must say so of `role`.
    #[track_caller]
    pub fn keeps(&self, role: &str, promise: Promise) -> bool {
        let is_kept = landlock_abi() >= promise.since_abi;
        if !is_kept {
            let report = Run::of(&mut self.command("tools", role));
            assert_mentions(report.success(), &["Not enforced", promise.words]);
        }
        is_kept
    }

    pub fn serve(&self, role: &str) -> Client {
        Client::connect(&mut self.command("serve", role), Era::Legacy)
    }

    pub fn command(&self, verb: &str, role: &str) -> Command {
        let mut command = self.project.command(&self.binary);
        command.args([verb, "--role", role, "--config"]).arg(self.project.path("../roles.toml"));
        if let Some(user) = self.user {
            let owner = format!("{user}:{user}");
            let scratch = self.project.path("../");
            Run::of(Command::new("chown").args(["-hR", &owner]).arg(scratch)).success();
            command.uid(user).gid(user);
            command.env("PATH", "/usr/bin:/bin").env("RAPPMCP_PYTHON", SYSTEM_PYTHON);
        }
        command
    }

    /// Makes `repository` beside the worktree, with `linked` as a linked worktree of it.
    pub fn repository(&self, repository: &str, linked: &str) {
        self.project.git(&["init", "-q", repository]);
        self.project.write_bytes(&format!("{repository}/tracked"), "one\n");
        self.project.git(&["-C", repository, "add", "."]);
        self.project.git(&["-C", repository, "commit", "-qm", "First"]);
        self.project.git(&["-C", repository, "worktree", "add", "-q", linked]);
    }

    /// Moves the worktree to `relative`.
    pub fn working_in(mut self, relative: &str) -> Self {
        let worktree = self.project.path(relative);
        fs::create_dir_all(&worktree).unwrap();
        self.project = self.project.with_env("SA_WORKTREE", worktree.to_str().unwrap());
        self
    }
}

/// Runs `test` in both executor modes and at Landlock ABI 6, each as every user available.
pub fn everywhere(test: impl Fn(Bench) + Sync) {
    let mut users = vec![None];
    if geteuid().is_root() && Path::new(SYSTEM_PYTHON).exists() {
        users.push(Some(ORDINARY_USER));
    } else {
        eprintln!("not root, or no {SYSTEM_PYTHON}: this test runs as the current user only");
    }
    for user in users {
        eprintln!("as user {}", user.unwrap_or(geteuid().as_raw()));
        in_both_modes(|project| test(Bench::of(project, user)));
        if landlock_abi() > WHOLE_SANDBOX {
            let older = || test(Bench::of(Project::new().with_abi(WHOLE_SANDBOX), user));
            thread::scope(|scope| {
                thread::Builder::new().name("ABI 6".into()).spawn_scoped(scope, older).unwrap();
            });
        }
    }
}

/// Each takes Python statements, and an expression on the last line.
pub trait Snippets {
    fn value(&mut self, code: &str) -> String;
    fn error(&mut self, code: &str) -> String;

    /// Requires that the kernel said no, so that a broken snippet cannot pass.
    #[track_caller]
    fn refused(&mut self, code: &str) -> String {
        let error = self.error(code);
        assert!(DENIALS.iter().any(|denial| error.contains(denial)), "{code}\ngave {error}");
        error
    }
}

impl Snippets for Client {
    #[track_caller]
    fn value(&mut self, code: &str) -> String {
        let reply = self.call_with("Eval", json!({"code": code}));
        assert_ne!(reply.result()["isError"], true, "{code}\nfailed: {}", reply.0);
        reply.text()
    }

    #[track_caller]
    fn error(&mut self, code: &str) -> String {
        let reply = self.call_with("Eval", json!({"code": code}));
        assert_eq!(reply.result()["isError"], true, "{code}\nsucceeded: {}", reply.0);
        reply.failure()
    }
}
