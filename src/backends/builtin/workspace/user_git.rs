//! The part of the user's git set-up that a call needs although its HOME is private.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::sys::files;
use crate::sys::git::ask_git;
use crate::sys::input::Input;
use crate::sys::sync::lock;

const IDENTITY_VARIABLES: [&str; 5] =
    ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"];

/// Who commits, and what decides which bytes are committed. Credentials stay behind.
const CARRIED: &str = "^((user|author|committer)\\.(name|email)|user\\.useconfigonly\
    |core\\.(autocrlf|eol|safecrlf|excludesfile|attributesfile)|safe\\.directory|filter\\..*\
    |include(if)?\\..*|core\\.repositoryformatversion)$";
/// These two are listed but not carried. Every repository has this, so it shows that git answered.
const SIGN_OF_LIFE: &str = "core.repositoryformatversion";
const INCLUDE: &str = "include";
/// For a config file in a place that is not watched.
const REMEMBER_FOR: Duration = Duration::from_secs(60);

/// The settings that name a file, each with that file's default name.
const FILE_SETTINGS: [(&str, &str); 2] =
    [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")];

const MAX_READ: ByteSize = ByteSize::mib(1);

const CONFIG_NAME: &str = "config";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct UserGit {
    variables: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    /// The filters that stay behind, since their programs may be anywhere.
    other_filters: Vec<String>,
    /// The content of each of `FILE_SETTINGS`.
    files: [String; 2],
}

impl UserGit {
    /// May block while one `git config` runs. The repository's own settings are left for the call.
    pub(crate) fn of_this_user(worktree: &Path) -> Self {
        static KNOWN: Mutex<Option<(UserGit, Vec<Input>, Instant)>> = Mutex::new(None);
        let known = lock(&KNOWN).clone();
        if let Some((git, inputs, at)) = known
            && at.elapsed() < REMEMBER_FOR
            && !inputs.iter().any(Input::has_changed)
        {
            return git;
        }
        let mut inputs: Vec<_> = config_files().map(Input::now).collect();
        let listing = list_settings(worktree).unwrap_or_default();
        let mut settings = users_settings(&listing);
        // What is included may be anywhere, and may depend on the repository.
        let includes = settings.extract_if(.., |(key, _)| key.starts_with(INCLUDE)).count() > 0;
        settings.retain(|(key, _)| key != SIGN_OF_LIFE);
        let git = Self::with(settings, &mut inputs);
        let holds = !includes && listing.contains(SIGN_OF_LIFE);
        *lock(&KNOWN) = holds.then(|| (git.clone(), inputs, Instant::now()));
        git
    }

    /// Adds the files that it reads to `inputs`.
    fn with(mut settings: Vec<(String, String)>, inputs: &mut Vec<Input>) -> Self {
        let variable = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
        let variables = IDENTITY_VARIABLES.into_iter().filter_map(variable).collect();
        let files = FILE_SETTINGS.map(|(key, default_name)| {
            let named = settings.extract_if(.., |(name, _)| name == key).last();
            let path = locate(named.map(|(_, path)| path), default_name);
            inputs.extend(path.iter().map(Input::now));
            let path = path.filter(|path| path.is_file());
            let bytes = path.and_then(|path| files::read_at_most(&path, MAX_READ).ok());
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        });
        let is_other = |key: &str| key.starts_with("filter.") && !key.starts_with("filter.lfs.");
        let others = settings.extract_if(.., |(key, _)| is_other(key));
        let other_filters =
            others.filter_map(|(key, _)| Some(filter_named_in(&key)?.into())).collect();
        Self { variables, settings, other_filters, files }
    }

    pub(super) fn has_filter(&self, name: &str) -> bool {
        self.other_filters.iter().any(|other| other == name)
    }

    /// An identity that outranks the repository's, and nothing else.
    pub(crate) fn named(name: &str, email: &str) -> Self {
        let pairs = IDENTITY_VARIABLES.into_iter().zip([name, email, name, email]);
        let variables = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Self { variables, ..Self::default() }
    }

    /// Writes a global config into `folder`, so that the repository's own still outranks it.
    pub(super) fn write_config(&self, folder: &Path) -> io::Result<()> {
        let mut config: String =
            self.settings.iter().map(|(key, value)| entry(key, value)).collect();
        for ((key, name), content) in FILE_SETTINGS.iter().zip(&self.files) {
            let path = folder.join(name);
            fs::write(&path, content)?;
            config += &entry(key, &path.to_string_lossy());
        }
        fs::write(folder.join(CONFIG_NAME), config)
    }

    /// The environment of a git that uses the config written into `folder`.
    pub(super) fn variables(&self, folder: &Path) -> impl Iterator<Item = (&str, OsString)> {
        let identity = self.variables.iter().map(|(name, value)| (name.as_str(), value.into()));
        identity.chain([("GIT_CONFIG_GLOBAL", folder.join(CONFIG_NAME).into())])
    }
}

/// The NAME of a key such as `filter.NAME.clean`, if git then uses that filter.
pub(super) fn filter_named_in(key: &str) -> Option<&str> {
    let (name, setting) = key.strip_prefix("filter.")?.rsplit_once('.')?;
    matches!(setting, "clean" | "smudge" | "process" | "required").then_some(name)
}

/// Runs in the worktree, since `includeIf` lets an identity depend on the repository.
fn list_settings(worktree: &Path) -> Option<String> {
    ask_git(worktree, &["config", "--null", "--show-scope", "--get-regexp", CARRIED], MAX_READ)
}

/// Drops the repository's settings, which must not choose a file for the gateway to read.
fn users_settings(listing: &str) -> Vec<(String, String)> {
    let fields: Vec<&str> = listing.split('\0').collect();
    let (entries, _) = fields.as_chunks();
    entries
        .iter()
        .filter(|[scope, _]| matches!(*scope, "system" | "global" | "command"))
        .map(|[_, setting]| setting.split_once('\n').unwrap_or((setting, "true")))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

fn config_files() -> impl Iterator<Item = PathBuf> {
    let named =
        ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].map(|it| env::var_os(it).map(Into::into));
    let in_home = env::home_dir().map(|home| home.join(".gitconfig"));
    let usual = [in_home, locate(None, CONFIG_NAME), Some("/etc/gitconfig".into())];
    named.into_iter().chain(usual).flatten()
}

fn locate(named: Option<String>, default_name: &str) -> Option<PathBuf> {
    let path = match named {
        Some(named) => match named.strip_prefix("~/") {
            Some(rest) => env::home_dir()?.join(rest),
            None => named.into(),
        },
        None => {
            let chosen = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
            let folder =
                chosen.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".config")));
            folder?.join("git").join(default_name)
        }
    };
    // A relative path would name a file in the worktree, which a caller may have replaced.
    path.is_absolute().then_some(path)
}

/// One setting in the syntax of a config file.
fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    };
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let section = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => section.to_owned(),
    };
    format!("[{section}]\n{name} = {}\n", quoted(value))
}
