//! Runs the `git` program with bounded output and only the settings that we choose.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use tempfile::TempDir;

use super::process::{Window, run_to_end};
use crate::backends::builtin::workspace::answer::BoundedText;
use crate::backends::builtin::workspace::call::{Context, Outcome};
use crate::backends::builtin::workspace::user_git::filter_named_in;
use crate::backends::builtin::workspace::worktree::Worktree;
use crate::sys::checkout;

pub(super) const ALTERNATES: &str = "info/alternates";

/// A commit's id must arrive whole, however low `max_output` is.
const MIN_OUTPUT_BYTES: usize = 64 << 10;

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
    pub(super) context: &'a Context,
    pub(super) worktree: Worktree,
    /// From the top of the checkout to the worktree.
    pub(super) prefix: PathBuf,
    /// Holds this checkout's HEAD and index.
    pub(super) own_folder: PathBuf,
    pub(super) objects: PathBuf,
    scratch: TempDir,
    /// These outrank every config file.
    overrides: Vec<(String, String)>,
    variables: Vec<(&'static str, OsString)>,
    /// What git said of errors that it went on from.
    pub(super) errors: RefCell<BTreeSet<String>>,
}

pub(super) struct Ended {
    code: Option<i32>,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: String,
}

impl<'a> Git<'a> {
    /// It does not yet know where the repository's parts are.
    fn new(context: &'a Context) -> Outcome<Self> {
        let worktree = Worktree::open(context)?;
        let scratch = TempDir::new().map_err(scratch_failure)?;
        context.git.write_config(scratch.path()).map_err(scratch_failure)?;
        let (prefix, own_folder, objects, overrides, variables, errors) = Default::default();
        let mut git = Self {
            context,
            worktree,
            prefix,
            own_folder,
            objects,
            scratch,
            overrides,
            variables,
            errors,
        };
        git.set(ALWAYS);
        Ok(git)
    }

    /// A git that runs the repository's hooks and filters, as the user's own would.
    pub(super) fn for_writing(context: &'a Context) -> Outcome<Self> {
        let mut git = Self::new(context)?;
        let places = ["--absolute-git-dir", "--git-path", "objects", "--show-prefix"];
        let places = git.run(&[&["rev-parse"][..], &places].concat())?;
        let places = String::from_utf8_lossy(&places);
        let mut places = places.lines();
        [git.own_folder, git.objects] =
            [(); 2].map(|()| git.root().join(places.next().unwrap_or_default()));
        git.prefix = places.next().unwrap_or_default().into();
        Ok(git)
    }

    /// A git that writes nothing and runs no configured program.
    pub(super) fn for_reading(context: &'a Context) -> Outcome<Self> {
        // Starting git is most of what a reading tool costs, so these two ask side by side.
        let (git, filters) = thread::scope(|scope| {
            let filters = scope.spawn(|| Self::new(context)?.filters());
            let git = Self::for_writing(context);
            (git, filters.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        Ok(git?.restrained(filters?))
    }

    /// Likewise, but it knows only its own folder and its objects, which mostly takes no start of git.
    pub(super) fn for_status(context: &'a Context) -> Outcome<Self> {
        let mut git = Self::new(context)?;
        let Some(store) = git.worktree.store.clone() else { return Self::for_reading(context) };
        // In a linked worktree, `commondir` leads to the shared store.
        let shared = checkout::follow(&store.join("commondir"), "");
        git.objects = shared.as_ref().unwrap_or(&store).join("objects");
        git.own_folder = store;
        let filters = git.filters()?;
        Ok(git.restrained(filters))
    }

    fn restrained(mut self, filters: BTreeSet<String>) -> Self {
        self.variables.extend(READING_VARIABLES.iter().map(|&(name, value)| (name, value.into())));
        self.set(WHEN_READING);
        // No option turns filters off, so each is emptied by name.
        for filter in filters {
            let parts = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
            let emptied =
                parts.map(|(key, value)| (format!("filter.{filter}.{key}"), value.into()));
            self.overrides.extend(emptied);
        }
        self
    }

    pub(super) fn set(&mut self, settings: &[(&str, &str)]) {
        self.overrides.extend(settings.iter().map(|&(key, value)| (key.into(), value.into())));
    }

    pub(super) fn is_subfolder(&self) -> bool {
        self.prefix.file_name().is_some()
    }

    /// From here on, git works on a copy of the index.
    pub(super) fn use_scratch_index(&mut self) -> Outcome<()> {
        let index = self.scratch.path().join("index");
        // There is none before the first file is staged.
        if let Ok(mut real) = File::open(self.own_folder.join("index")) {
            let mut copy = File::create(&index).map_err(scratch_failure)?;
            io::copy(&mut real, &mut copy).map_err(scratch_failure)?;
            // By this git knows which files may have changed in the moment that it was written.
            let _ = real.metadata().and_then(|it| copy.set_modified(it.modified()?));
        }
        self.set(&[("core.splitIndex", "false")]);
        self.variables.push(("GIT_INDEX_FILE", index.into()));
        Ok(())
    }

    /// From here on, new objects go to a store of this call's own.
    pub(super) fn use_scratch_objects(&mut self) -> Outcome<()> {
        let objects = self.scratch.path().join("objects");
        let real = self.objects.as_os_str().as_encoded_bytes();
        fs::create_dir_all(objects.join("info"))
            .and_then(|()| fs::write(objects.join(ALTERNATES), real))
            .map_err(scratch_failure)?;
        self.variables.push(("GIT_OBJECT_DIRECTORY", objects.into()));
        Ok(())
    }

    /// The names of those that are set up.
    pub(super) fn filters(&self) -> Outcome<BTreeSet<String>> {
        let keys = self.names(&["config", "--null", "--name-only", "--list"])?;
        let keys = keys.into_iter().filter(|key| key.0.starts_with(b"filter."));
        let keys = keys.map(|key| String::from_utf8(key.0)).collect::<Result<Vec<_>, _>>();
        let keys = keys.map_err(|_| "a filter's name in this repository's config is not UTF-8")?;
        Ok(keys.iter().filter_map(|key| filter_named_in(key)).map(Into::into).collect())
    }

    pub(super) fn scratch_file(&self, name: &str, content: &[u8]) -> Outcome<PathBuf> {
        let path = self.scratch.path().join(name);
        fs::write(&path, content).map_err(scratch_failure)?;
        Ok(path)
    }

    /// The start of its output.
    pub(super) fn run(&self, words: &[&str]) -> Outcome<Vec<u8>> {
        self.succeed(words, Stdio::null(), self.window(0))
    }

    /// As [`Self::run`], with `pathspecs` last.
    pub(super) fn run_on(&self, words: &[&str], pathspecs: &[String]) -> Outcome<Vec<u8>> {
        self.run(&joined(words, pathspecs))
    }

    /// Its output from the line `offset`, and the number of the first line that does not fit.
    pub(super) fn page(
        &self,
        words: &[&str],
        pathspecs: &[String],
        offset: Option<usize>,
    ) -> Outcome<(BoundedText, usize)> {
        let first = offset.unwrap_or(1).clamp(1, usize::MAX / 2);
        let output =
            self.succeed(&joined(words, pathspecs), Stdio::null(), self.window(first - 1))?;
        let mut answer = BoundedText::new(self.context);
        let next = answer.push_lines(&output, first);
        Ok((answer, next))
    }

    /// The one line that git answers with, or `None` where its exit code says no.
    pub(super) fn ask(&self, words: &[&str]) -> Outcome<Option<String>> {
        let ended = self.start(words, Stdio::null(), self.window(0))?;
        match ended.code {
            Some(0) => Ok(Some(String::from_utf8_lossy(&ended.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => Err(self.complaint(words[0], &ended)),
        }
    }

    fn root(&self) -> &Path {
        dunce::simplified(&self.worktree.root)
    }

    fn window(&self, skipped_lines: usize) -> Window {
        Window { skipped_lines, bytes: self.context.max_read().max(MIN_OUTPUT_BYTES) }
    }

    pub(super) fn succeed(&self, words: &[&str], input: Stdio, window: Window) -> Outcome<Vec<u8>> {
        let ended = self.start(words, input, window)?;
        if ended.code != Some(0) {
            return Err(self.complaint(words[0], &ended));
        }
        self.keep_errors(&ended.stderr);
        Ok(ended.stdout)
    }

    fn start(&self, words: &[&str], input: Stdio, window: Window) -> Outcome<Ended> {
        let errors = self.scratch.path().join("stderr");
        let mut command = self.command();
        command.args(words).stdin(input).stdout(Stdio::piped());
        command.stderr(File::create(&errors).map_err(scratch_failure)?);
        let (code, stdout) =
            run_to_end(&mut command, window, (words[0] == "add").then_some(&*self.objects))
                .map_err(|error| match error.kind() {
                    io::ErrorKind::NotFound => "git is not on PATH; install it".to_owned(),
                    _ => format!("cannot run 'git': {error}"),
                })?;
        let (mut stderr, limit) = (Vec::new(), self.context.max_error() as u64);
        let read = File::open(&errors).and_then(|file| file.take(limit).read_to_end(&mut stderr));
        read.map_err(scratch_failure)?;
        Ok(Ended { code, stdout, stderr: String::from_utf8_lossy(&stderr).into() })
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        let inherited = std::env::vars_os().map(|(name, _)| name);
        for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"GIT_")) {
            command.env_remove(name);
        }
        // In English, since the gateway looks for "Permission denied".
        command.current_dir(self.root()).arg("--no-pager").env("LANGUAGE", "en");
        command.envs(self.context.git.variables(self.scratch.path()));
        command.envs(self.variables.iter().cloned());
        // Unlike `-c`, these variables take a key that has `=` in it.
        command.env("GIT_CONFIG_COUNT", self.overrides.len().to_string());
        for (index, (key, value)) in self.overrides.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
    }
}

pub(super) fn joined<'a>(words: &[&'a str], pathspecs: &'a [String]) -> Vec<&'a str> {
    words.iter().copied().chain(pathspecs.iter().map(String::as_str)).collect()
}

pub(super) fn scratch_failure(error: io::Error) -> String {
    format!("cannot use the temporary folder '{}': {error}", std::env::temp_dir().display())
}
