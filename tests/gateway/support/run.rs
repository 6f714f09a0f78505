//! A finished command.

use std::process::Command;

use super::assert_omits;
use super::kernel::{WHOLE_SANDBOX, landlock_abi};
use super::reply::tool_names;

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Runs `command` to its end, with nothing on its stdin.
    pub fn of(command: &mut Command) -> Self {
        let output =
            command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The stdout of a command that exited 0.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:#?}");
        &self.stdout
    }

    /// The stdout of a `check --strict` that passed, but for what an older kernel cannot enforce.
    #[track_caller]
    pub fn strict_success(&self) -> &str {
        if landlock_abi() >= WHOLE_SANDBOX {
            return self.success();
        }
        assert!(matches!(self.code, Some(0 | 1)), "{self:#?}");
        let mut found =
            self.stdout.lines().filter(|it| it.contains("warning[") || it.contains("error["));
        assert!(found.all(|it| it.contains("this machine does not enforce")), "{self:#?}");
        &self.stdout
    }

    /// All that a command printed before it exited 1: the answer was no.
    #[track_caller]
    pub fn refusal(&self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.printed()
    }

    /// The message of a command that exited 2: bad usage, or a config that it cannot use.
    #[track_caller]
    pub fn usage_error(&self) -> &str {
        assert_eq!(self.code, Some(2), "{self:#?}");
        assert_eq!(self.stdout, "", "errors belong on stderr");
        assert_omits(&self.stderr, &["panicked", "Traceback"]);
        &self.stderr
    }

    /// The tool names from a successful `tools --json`.
    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        tool_names(&serde_json::from_str(self.success()).unwrap())
    }

    pub fn printed(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
