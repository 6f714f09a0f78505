//! Runs the `git` program with bounded output and only the settings that we choose.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::backends::builtin::workspace::call::{Context, Outcome};
use crate::backends::builtin::workspace::worktree::Worktree;

/// A list of settings or a commit's id must arrive whole, however low `max_output` is.
const MIN_OUTPUT_BYTES: usize = 64 << 10;

/// For a list of files that is of use only whole.
const MAX_LIST_BYTES: usize = 256 << 20;

const ALWAYS: &[(&str, &str)] = &[
    // The file tools can lay out a bare repository, config and all, in a folder of any name.
    ("safe.bareRepository", "explicit"),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
    ("color.ui", "false"),
    ("color.status", "false"),
    ("status.relativePaths", "true"),
    // These write to parts of the store that the sandbox keeps closed.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("rerere.enabled", "false"),
];

const WHEN_READING: &[(&str, &str)] =
    &[("core.hooksPath", "/dev/null"), ("diff.autoRefreshIndex", "false")];

const READING_VARIABLES: &[(&str, &str)] = &[
    ("GIT_OPTIONAL_LOCKS", "0"),
    // A partial clone fetches what it lacks, through a program that its config names.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
];

pub(super) struct Git<'a> {
    context: &'a Context,
    root: PathBuf,
    scratch: TempDir,
    /// These outrank every config file.
    overrides: Vec<(String, String)>,
    variables: &'static [(&'static str, &'static str)],
    is_subfolder: bool,
}

struct Ended {
    code: Option<i32>,
    stdout: Vec<u8>,
    is_cut: bool,
}

impl<'a> Git<'a> {
    /// A git that runs the repository's hooks and filters, as the user's own would.
    pub(super) fn for_committing(context: &'a Context) -> Outcome<Self> {
        let root = dunce::simplified(&Worktree::open(context)?.root).to_owned();
        let scratch = TempDir::new().map_err(scratch_failure)?;
        context.git.write_config(scratch.path()).map_err(scratch_failure)?;
        let overrides = owned(ALWAYS).collect();
        let mut git =
            Self { context, root, scratch, overrides, variables: &[], is_subfolder: false };
        git.is_subfolder = !git.run(&["rev-parse", "--show-prefix"])?.trim_ascii().is_empty();
        Ok(git)
    }

    /// A git that writes nothing and runs no configured program.
    pub(super) fn for_reading(context: &'a Context) -> Outcome<Self> {
        let mut git = Self::for_committing(context)?;
        git.variables = READING_VARIABLES;
        git.overrides.extend(owned(WHEN_READING));
        // No option turns filters off, so each is emptied by name.
        for filter in git.filters()? {
            let parts = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
            let emptied = parts.map(|(key, value)| (format!("{filter}.{key}"), value.to_owned()));
            git.overrides.extend(emptied);
        }
        Ok(git)
    }

    fn filters(&self) -> Outcome<BTreeSet<String>> {
        let listed = self.start(&["config", "--null", "--name-only", "--list"])?;
        if listed.code != Some(0) && !listed.is_cut {
            return Err(self.complaint("config", &listed));
        }
        let names = str::from_utf8(&listed.stdout).ok().filter(|_| !listed.is_cut);
        let names =
            names.ok_or("the names in this repository's config are too many or not UTF-8")?;
        let names = names.split('\0').filter(|name| name.starts_with("filter."));
        Ok(names.filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned())).collect())
    }

    /// A pathspec only where needed: one hides merges from a log, and cannot conclude a merge.
    pub(super) fn only_the_worktree(&self) -> &'static [&'static str] {
        if self.is_subfolder { &["--", "."] } else { &["--"] }
    }

    pub(super) fn scratch_file(&self, name: &str, content: &str) -> Outcome<PathBuf> {
        let path = self.scratch.path().join(name);
        fs::write(&path, content).map_err(scratch_failure)?;
        Ok(path)
    }

    pub(super) fn run(&self, words: &[&str]) -> Outcome<Vec<u8>> {
        let ended = self.start(words)?;
        if ended.code == Some(0) { Ok(ended.stdout) } else { Err(self.complaint(words[0], &ended)) }
    }

    /// As [`Self::run`], with `pathspecs` last.
    pub(super) fn run_on(&self, words: &[&str], pathspecs: &[String]) -> Outcome<Vec<u8>> {
        self.run(&words.iter().copied().chain(pathspecs.iter().map(|it| &**it)).collect::<Vec<_>>())
    }

    /// All of its output, or an error.
    pub(super) fn whole(&self, words: &[&str]) -> Outcome<Vec<u8>> {
        match self.start_with_limit(words, MAX_LIST_BYTES)? {
            ended if ended.code != Some(0) => Err(self.complaint(words[0], &ended)),
            ended if ended.stdout.len() > MAX_LIST_BYTES => Err("git lists too many files".into()),
            ended => Ok(ended.stdout),
        }
    }

    /// The one line that git answers with, or `None` where its exit code says no.
    pub(super) fn ask(&self, words: &[&str]) -> Outcome<Option<String>> {
        let ended = self.start(words)?;
        match ended.code {
            Some(0) => Ok(Some(String::from_utf8_lossy(&ended.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => Err(self.complaint(words[0], &ended)),
        }
    }

    fn start(&self, words: &[&str]) -> Outcome<Ended> {
        self.start_with_limit(words, self.context.max_read().max(MIN_OUTPUT_BYTES))
    }

    fn start_with_limit(&self, words: &[&str], limit: usize) -> Outcome<Ended> {
        let stderr = File::create(self.scratch.path().join("stderr")).map_err(scratch_failure)?;
        let mut command = self.command();
        command.args(words).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr);
        run_to_end(&mut command, limit).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => "git is not on PATH; install it".to_owned(),
            _ => format!("cannot run 'git': {error}"),
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        let inherited = std::env::vars_os().map(|(name, _)| name);
        for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"GIT_")) {
            command.env_remove(name);
        }
        // In English, since the gateway looks for "Permission denied".
        command.current_dir(&self.root).arg("--no-pager").env("LANGUAGE", "en");
        command.envs(self.context.git.variables(self.scratch.path()));
        command.envs(self.variables.iter().copied());
        // Unlike `-c`, these variables take a key that has `=` in it.
        command.env("GIT_CONFIG_COUNT", self.overrides.len().to_string());
        for (index, (key, value)) in self.overrides.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
    }

    fn complaint(&self, subcommand: &str, ended: &Ended) -> String {
        let mut said = format!("git {subcommand} failed: ").into_bytes();
        let limit = self.context.max_error() as u64;
        let stderr = File::open(self.scratch.path().join("stderr"));
        if let Err(error) = stderr.and_then(|file| file.take(limit).read_to_end(&mut said)) {
            said.extend(scratch_failure(error).bytes());
        }
        said.extend(&ended.stdout);
        String::from_utf8_lossy(said.trim_ascii_end()).into_owned()
    }
}

/// Keeps the start of the output and drops the rest, so that git still ends in its own way.
fn run_to_end(command: &mut Command, limit: usize) -> io::Result<Ended> {
    let mut child = command.spawn()?;
    let mut stdout = Vec::new();
    let mut is_cut = false;
    if let Some(mut pipe) = child.stdout.take() {
        pipe.by_ref().take(limit as u64 + 1).read_to_end(&mut stdout)?;
        is_cut = io::copy(&mut pipe, &mut io::sink())? > 0;
    }
    Ok(Ended { code: child.wait()?.code(), stdout, is_cut })
}

fn owned(settings: &[(&str, &str)]) -> impl Iterator<Item = (String, String)> {
    settings.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()))
}

fn scratch_failure(error: io::Error) -> String {
    format!("cannot use the temporary folder '{}': {error}", std::env::temp_dir().display())
}
