//! Runs the `git` program with bounded output and only the settings that we choose.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bytesize::ByteSize;
use tempfile::TempDir;

use crate::backends::builtin::workspace::answer::{Answer, with_note};
use crate::backends::builtin::workspace::call::{Context, Outcome};
use crate::backends::builtin::workspace::user_git::filter_named_in;
use crate::backends::builtin::workspace::worktree::Worktree;
use crate::executor::native::Excerpt;
use crate::sys::files;
use crate::sys::paths::{real_path, with_slashes};

const LITERAL: &str = ":(literal)";
const ALTERNATES: &str = "info/alternates";
/// How the lines start in which git says that it passed over something.
const SIGNS_OF_LOSS: [&str; 3] = ["error: ", "warning: could not ", "warning: adding embedded "];
const MAX_NOTED_ERRORS: usize = 3;

/// A commit's id must arrive whole, however low `max_output` is.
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
    pub(super) context: &'a Context,
    pub(super) worktree: Worktree,
    pub(super) is_subfolder: bool,
    /// Holds this checkout's HEAD and index.
    pub(super) own_folder: PathBuf,
    objects: PathBuf,
    scratch: TempDir,
    /// These outrank every config file.
    overrides: Vec<(String, String)>,
    variables: Vec<(&'static str, OsString)>,
    /// What git said of errors that it went on from.
    errors: RefCell<BTreeSet<String>>,
}

/// A path as git lists it, from the top of the worktree. It need not be UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name(pub(super) Vec<u8>);

impl Name {
    pub(super) fn path(&self) -> PathBuf {
        String::from_utf8_lossy(&self.0).into_owned().into()
    }
}

/// A pathspec that means `path`, whatever signs it holds.
pub(super) fn literal(path: &Path) -> String {
    format!("{LITERAL}{}", with_slashes(path))
}

/// Which part of the output to keep.
#[derive(Clone, Copy)]
struct Window {
    skipped_lines: usize,
    bytes: usize,
}

struct Ended {
    code: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl<'a> Git<'a> {
    /// A git that runs the repository's hooks and filters, as the user's own would.
    pub(super) fn for_writing(context: &'a Context) -> Outcome<Self> {
        let worktree = Worktree::open(context)?;
        let scratch = TempDir::new().map_err(scratch_failure)?;
        context.git.write_config(scratch.path()).map_err(scratch_failure)?;
        let (is_subfolder, own_folder, objects, overrides, variables, errors) = Default::default();
        let mut git = Self {
            context,
            worktree,
            is_subfolder,
            own_folder,
            objects,
            scratch,
            overrides,
            variables,
            errors,
        };
        git.set(ALWAYS);
        let places = ["--absolute-git-dir", "--git-path", "objects", "--show-prefix"];
        let places = git.run(&[&["rev-parse"][..], &places].concat())?;
        let places = String::from_utf8_lossy(&places);
        let mut places = places.lines();
        [git.own_folder, git.objects] =
            [(); 2].map(|()| git.root().join(places.next().unwrap_or_default()));
        git.is_subfolder = places.any(|prefix| !prefix.is_empty());
        Ok(git)
    }

    /// A git that writes nothing and runs no configured program.
    pub(super) fn for_reading(context: &'a Context) -> Outcome<Self> {
        let mut git = Self::for_writing(context)?;
        git.variables.extend(READING_VARIABLES.iter().map(|&(name, value)| (name, value.into())));
        git.set(WHEN_READING);
        // No option turns filters off, so each is emptied by name.
        for filter in git.filters()? {
            let parts = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
            let emptied =
                parts.map(|(key, value)| (format!("filter.{filter}.{key}"), value.into()));
            git.overrides.extend(emptied);
        }
        Ok(git)
    }

    pub(super) fn set(&mut self, settings: &[(&str, &str)]) {
        self.overrides.extend(settings.iter().map(|&(key, value)| (key.into(), value.into())));
    }

    /// From here on, what git adds goes to a copy of the index and to a store of this call's own.
    pub(super) fn use_scratch_index(&mut self) -> Outcome<()> {
        let [index, objects] = ["index", "objects"].map(|name| self.scratch.path().join(name));
        let copy = || {
            fs::create_dir_all(objects.join("info"))?;
            fs::write(objects.join(ALTERNATES), self.objects.as_os_str().as_encoded_bytes())?;
            // There is none before the first file is staged.
            let Ok(mut real) = File::open(self.own_folder.join("index")) else { return Ok(()) };
            let mut copy = File::create(&index)?;
            io::copy(&mut real, &mut copy)?;
            // By this git knows which files may have changed in the moment that it was written.
            let _ = copy.set_modified(real.metadata()?.modified()?);
            Ok(())
        };
        copy().map_err(scratch_failure)?;
        self.set(&[("core.splitIndex", "false")]);
        self.variables.push(("GIT_INDEX_FILE", index.into()));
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

    /// For those of `names` that have it.
    pub(super) fn attribute(
        &self,
        attribute: &str,
        names: &[Name],
    ) -> Outcome<BTreeMap<Name, String>> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let input = File::open(self.list_file("", names)?).map_err(scratch_failure)?;
        let words = ["check-attr", "-z", "--stdin", attribute];
        let fields = split_whole(self.succeed(&words, input.into(), Window::WHOLE_LIST)?)?;
        let found = fields.as_chunks().0.iter().filter(|[_, _, value]| value.0 != b"unspecified");
        Ok(found
            .map(|[name, _, it]| (name.clone(), String::from_utf8_lossy(&it.0).into()))
            .collect())
    }

    /// Pathspecs for `path`, or else for the worktree. None where that is the whole checkout, since
    /// one hides merges from a log.
    pub(super) fn scope(&self, path: Option<&str>) -> Outcome<Vec<String>> {
        let path = self.worktree.resolve(path.unwrap_or_default())?;
        Ok(Vec::from_iter(
            (self.is_subfolder || path.file_name().is_some()).then(|| literal(&path)),
        ))
    }

    pub(super) fn scratch_file(&self, name: &str, content: &[u8]) -> Outcome<PathBuf> {
        let path = self.scratch.path().join(name);
        fs::write(&path, content).map_err(scratch_failure)?;
        Ok(path)
    }

    fn list_file(&self, prefix: &str, names: &[Name]) -> Outcome<PathBuf> {
        let entries = names.iter().flat_map(|name| [prefix.as_bytes(), &name.0, b"\0"]);
        self.scratch_file("list", &entries.collect::<Vec<_>>().concat())
    }

    /// The start of its output.
    pub(super) fn run(&self, words: &[&str]) -> Outcome<Vec<u8>> {
        self.succeed(words, Stdio::null(), self.window(0))
    }

    /// As [`Self::run`], with `pathspecs` last.
    pub(super) fn run_on(&self, words: &[&str], pathspecs: &[String]) -> Outcome<Vec<u8>> {
        self.run(&joined(words, pathspecs))
    }

    /// Likewise for `names`, which may be too many for a command line. There must be one.
    pub(super) fn run_on_listed(&self, words: &[&str], names: &[Name]) -> Outcome<Vec<u8>> {
        let list = format!("--pathspec-from-file={}", self.list_file(LITERAL, names)?.display());
        self.run(&[words, &[&list, "--pathspec-file-nul"]].concat())
    }

    /// Its output from the line `offset`, and the number of the first line that does not fit.
    pub(super) fn page(
        &self,
        words: &[&str],
        pathspecs: &[String],
        offset: Option<usize>,
    ) -> Outcome<(Answer, usize)> {
        let first = offset.unwrap_or(1).clamp(1, usize::MAX / 2);
        let output =
            self.succeed(&joined(words, pathspecs), Stdio::null(), self.window(first - 1))?;
        let mut answer = Answer::new(self.context);
        let next = answer.push_lines(&output, first);
        Ok((answer, next))
    }

    /// All that it lists, each ended by a NUL, or an error.
    pub(super) fn names(&self, words: &[&str]) -> Outcome<Vec<Name>> {
        split_whole(self.succeed(words, Stdio::null(), Window::WHOLE_LIST)?)
    }

    pub(super) fn names_in(&self, words: &[&str], pathspecs: &[String]) -> Outcome<Vec<Name>> {
        self.names(&joined(words, pathspecs))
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

    /// Adds the errors that git went on from, since its answer may lack something.
    pub(super) fn noted(&self, text: Excerpt) -> Excerpt {
        let errors = self.errors.take().into_iter().take(MAX_NOTED_ERRORS);
        let note = errors.collect::<Vec<_>>().join("; ");
        match note.is_empty() {
            true => text,
            false => with_note(text, &format!("git said: {note}{}", self.unreadable_alternates())),
        }
    }

    /// A sentence for each store that this clone borrows from and the role cannot read. A writer
    /// can name any folder there, so they are not granted by themselves.
    pub(super) fn unreadable_alternates(&self) -> String {
        let listed = files::read_text(&self.objects.join(ALTERNATES), ByteSize::kib(8));
        let listed = listed.iter().flat_map(|it| it.lines()).filter(|it| !it.starts_with('#'));
        let stores = listed.map(|store| real_path(&self.objects.join(store)));
        let is_closed = |store: &PathBuf| store.is_dir() && store.read_dir().is_err();
        let advice =
            |store| format!("\nThis clone borrows its objects; the role's `read` needs {store:?}.");
        stores.filter(is_closed).map(advice).collect()
    }

    /// For after a commit. Git drops these under a lock in the shared store, which a linked worktree
    /// may not make, and then gives the next commit the picked one's author.
    pub(super) fn end_picking(&self) {
        if self.errors.borrow_mut().extract_if(.., |it| it.contains("packed-refs.lock")).count() > 0
        {
            for name in ["CHERRY_PICK_HEAD", "REVERT_HEAD", "AUTO_MERGE"] {
                let _ = fs::remove_file(self.own_folder.join(name));
            }
        }
    }

    fn root(&self) -> &Path {
        dunce::simplified(&self.worktree.root)
    }

    fn window(&self, skipped_lines: usize) -> Window {
        Window { skipped_lines, bytes: self.context.max_read().max(MIN_OUTPUT_BYTES) }
    }

    fn succeed(&self, words: &[&str], input: Stdio, window: Window) -> Outcome<Vec<u8>> {
        let ended = self.start(words, input, window)?;
        if ended.code != Some(0) {
            return Err(self.complaint(words[0], &ended));
        }
        let errors =
            ended.stderr.lines().filter(|it| SIGNS_OF_LOSS.iter().any(|sign| it.starts_with(sign)));
        // Git also says that it cannot read what is hidden.
        let errors =
            errors.filter(|it| self.context.hide.is_empty() || !it.ends_with("Permission denied"));
        self.errors.borrow_mut().extend(errors.take(MAX_NOTED_ERRORS).map(Into::into));
        Ok(ended.stdout)
    }

    fn start(&self, words: &[&str], input: Stdio, window: Window) -> Outcome<Ended> {
        let errors = self.scratch.path().join("stderr");
        let mut command = self.command();
        command.args(words).stdin(input).stdout(Stdio::piped());
        command.stderr(File::create(&errors).map_err(scratch_failure)?);
        let (code, stdout) =
            run_to_end(&mut command, window).map_err(|error| match error.kind() {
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

    fn complaint(&self, subcommand: &str, Ended { stdout, stderr, .. }: &Ended) -> String {
        let said = format!("git {subcommand} failed: {stderr}{}", String::from_utf8_lossy(stdout));
        format!("{}{}", said.trim_end(), self.unreadable_alternates())
    }
}

impl Window {
    const WHOLE_LIST: Self = Self { skipped_lines: 0, bytes: MAX_LIST_BYTES };
}

/// Drops what is outside the window, so that git still ends in its own way.
fn run_to_end(command: &mut Command, window: Window) -> io::Result<(Option<i32>, Vec<u8>)> {
    let mut child = command.spawn()?;
    let mut stdout = Vec::new();
    if let Some(mut pipe) = child.stdout.take().map(BufReader::new) {
        let mut left = window.skipped_lines;
        while left > 0 && pipe.skip_until(b'\n')? > 0 {
            left -= 1;
        }
        pipe.by_ref().take(window.bytes as u64 + 1).read_to_end(&mut stdout)?;
        io::copy(&mut pipe, &mut io::sink())?;
    }
    Ok((child.wait()?.code(), stdout))
}

fn split_whole(list: Vec<u8>) -> Outcome<Vec<Name>> {
    if list.len() > MAX_LIST_BYTES {
        return Err("git lists too many files".into());
    }
    let entries = list.split_inclusive(|&byte| byte == 0).filter_map(|it| it.strip_suffix(b"\0"));
    Ok(entries.map(|entry| Name(entry.into())).collect())
}

fn joined<'a>(words: &[&'a str], pathspecs: &'a [String]) -> Vec<&'a str> {
    words.iter().copied().chain(pathspecs.iter().map(String::as_str)).collect()
}

fn scratch_failure(error: io::Error) -> String {
    format!("cannot use the temporary folder '{}': {error}", std::env::temp_dir().display())
}
