//! From a refused path to the narrowest grant that lets a program get on.

pub(crate) mod toolchains;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ignore::gitignore::Gitignore;
use regex::Regex;

use super::grants::writers_parts;
use super::private::{is_meeting_place, is_private};
use super::{Hidden, OWN_PROC, Refusal, Wish, installation, system};
use crate::config::{Config, Version};
use crate::sys::ambient;
use crate::sys::checkout::Checkout;
use crate::sys::paths::real_path;

/// Folders that a build or a test makes.
#[rustfmt::skip]
const OUTPUTS: &[&str] = &[
    ".hypothesis", ".next", ".nyc_output", ".playwright-mcp", ".tox", ".vite", ".vite-temp",
    "build", "coverage", "dist", "htmlcov", "target", "test-results",
];
/// Programs look at these, and do without.
#[rustfmt::skip]
const DISPENSABLE: &[&str] = &[
    "/etc/locale.alias", "/etc/machine-id", "/etc/profile.d", "/proc", "/run/systemd",
    "/sys", "/var/cache/fontconfig", "/var/lib/dbus",
];
const DISPENSABLE_NAMES: [&str; 3] = ["__pycache__", ".pytest_cache", ".rustc_info.json"];
/// Of a process's own entries in `/proc`, those whose refusal is an error to most programs.
const NEEDED_OF_PROC: [&str; 6] = ["cmdline", "fd", "stat", "statm", "status", "task"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Remedy {
    Read(PathBuf),
    Write(PathBuf),
    WriteWorktree,
    /// With the reason why no grant is offered.
    None(&'static str),
}

pub(crate) struct Adviser<'a> {
    /// Resolved.
    worktree: Option<PathBuf>,
    ignored: Gitignore,
    hidden: &'a Hidden,
    gateways_own: Vec<PathBuf>,
    config_file: Option<PathBuf>,
    checkout: Option<Checkout>,
    version: Version,
}

impl<'a> Adviser<'a> {
    pub(crate) fn new(config: &Config, worktree: Option<&Path>, hidden: &'a Hidden) -> Self {
        let mut own = vec![&config.data_dir];
        own.extend(config.auth.key_files.iter().chain(config.audit.iter().map(|it| &it.path)));
        for tenant in config.tenants.values() {
            let roles = tenant.roles.values().filter_map(|role| role.isolated());
            own.extend(roles.flat_map(|it| it.outside.files().chain(&it.env_file)));
            own.extend(&tenant.env_file);
        }
        let gateways_own =
            own.into_iter().chain([&ambient::user_config_dir()]).map(|it| real_path(it)).collect();
        let worktree = worktree.map(real_path);
        let listed = worktree.as_ref().map(|it| it.join(".gitignore")).filter(|it| it.is_file());
        let ignored = listed.map_or_else(Gitignore::empty, |file| Gitignore::new(file).0);
        let config_file = config.path.as_deref().map(real_path);
        let checkout = worktree.as_deref().and_then(Checkout::containing);
        Self {
            worktree,
            ignored,
            hidden,
            gateways_own,
            config_file,
            checkout,
            version: config.version,
        }
    }

    pub(crate) fn remedy(&self, Refusal { path, wish }: &Refusal) -> Remedy {
        let is_needed = |entry: &&str| path.starts_with(Path::new(OWN_PROC).join(entry));
        let is_above = std::env::current_dir().is_ok_and(|it| it.starts_with(path));
        match wish {
            Wish::OwnProc if NEEDED_OF_PROC.iter().any(is_needed) => Remedy::Read(OWN_PROC.into()),
            _ if self.hidden.covers(path) => Remedy::None("`hide` hides it"),
            _ if is_dispensable(path, *wish) => Remedy::None("programs do without it"),
            Wish::Read if is_above => Remedy::None(ABOVE),
            Wish::Read | Wish::OwnProc => self.for_reading(path),
            Wish::Connect => Remedy::None("a local service could do anything for it"),
            Wish::Write | Wish::MakeFile | Wish::MakeFolder | Wish::Remove => {
                self.for_writing(path, *wish)
            }
        }
    }

    pub(crate) fn may_offer(&self, path: &Path) -> bool {
        // The config has no way to write these.
        let is_plain =
            path.to_str().is_some_and(|it| !it.contains(|c: char| c == '{' || c.is_control()));
        is_plain && !is_private(path, &self.gateways_own)
    }

    /// Whether a grant of that one file would serve again next time.
    pub(crate) fn may_offer_alone(&self, Refusal { path, wish }: &Refusal) -> bool {
        let is_config = self.config_file.as_ref() == Some(path);
        matches!(wish, Wish::Write | Wish::MakeFile)
            && !(is_config || self.is_gits(path) || looks_temporary(path))
            && self.may_offer(path)
    }

    /// Whether `path` is in the store of the worktree's repository.
    pub(crate) fn is_gits(&self, path: &Path) -> bool {
        self.checkout.as_ref().is_some_and(|it| path.starts_with(&it.store))
    }

    /// Whether `level = "read-write"` would reach `path`, which is in that store.
    pub(crate) fn is_for_writers(&self, path: &Path) -> bool {
        let parts = self.checkout.iter().flat_map(|it| writers_parts(it, self.version, false));
        parts.chain(self.worktree.clone()).any(|part| path.starts_with(part))
    }

    fn for_reading(&self, path: &Path) -> Remedy {
        let in_settings = path.ancestors().find(|it| it.parent() == Some("/etc".as_ref()));
        let candidates = [installation::containing(path), in_settings, Some(path)];
        let found = candidates.into_iter().flatten().find(|it| self.may_offer(it));
        found.map_or(Remedy::None(PRIVATE), |path| Remedy::Read(path.into()))
    }

    fn for_writing(&self, path: &Path, wish: Wish) -> Remedy {
        if self.is_gits(path) {
            return Remedy::WriteWorktree;
        }
        let worktree = self.worktree.as_deref().filter(|top| path.starts_with(top));
        let Some(worktree) = worktree else {
            let place = place_to_write(path, wish);
            let in_home = place.strip_prefix(real_path(&ambient::home())).ok();
            let is_setting = in_home.is_some_and(|it| {
                it.to_string_lossy().starts_with('.') && !it.starts_with(".cache")
            });
            let is_system =
                place.starts_with("/etc") || system::readable().any(|it| place.starts_with(it));
            let in_a_git_store = place.iter().any(|step| step == ".git");
            return match self.may_offer(place) {
                false => Remedy::None(PRIVATE),
                true if is_meeting_place(place) => Remedy::None("your own programs may use it too"),
                true if is_setting
                    || is_system
                    || in_a_git_store
                    || installation::containing(place).is_some() =>
                {
                    Remedy::None("your own programs run what is there")
                }
                true => Remedy::Write(place.into()),
            };
        };
        let is_ignored = |it: &&Path| self.ignored.matched(it, true).is_ignore();
        let place = place_to_write(path, wish);
        let beneath =
            place.ancestors().take_while(|&it| it != worktree && it.starts_with(worktree));
        let ignored = beneath.filter(is_ignored).last().map(PathBuf::from);
        // A new folder can be granted by itself. Anything else among the sources takes them all.
        let new = Some(place.to_owned()).filter(|it| !it.exists());
        match output_folder(path, worktree).or(ignored).or(new) {
            Some(folder) if self.may_offer(&folder) => Remedy::Write(folder),
            Some(_) => Remedy::None(PRIVATE),
            None => Remedy::WriteWorktree,
        }
    }
}

const PRIVATE: &str = "it may hold keys or your own files";
const ABOVE: &str = "it holds more than this project; a search for settings does without it";

/// The cache or the build's folder in `worktree` that `path` is in.
pub(super) fn output_folder(path: &Path, worktree: &Path) -> Option<PathBuf> {
    let mut folder = worktree.to_owned();
    for name in path.strip_prefix(worktree).ok()? {
        let text = name.to_string_lossy();
        // Cargo makes it under a random name first.
        let is_draft = text.len() == "targetXXXXXX".len() && !folder.join(name).exists();
        if is_draft && text.starts_with("target") && !text.contains('.') {
            return Some(folder.join("target"));
        }
        folder.push(name);
        if OUTPUTS.contains(&&*text) || text.starts_with('.') && text.ends_with("cache") {
            return Some(folder).filter(|it| !it.is_file());
        }
    }
    None
}

/// Next time it would have another name.
pub(super) fn looks_temporary(path: &Path) -> bool {
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            "(?i:tmp[-_.]?|temp[-_.])[[:alnum:]_]{6}",
            "[.]te?mp$",
            "^sed[[:alnum:]]{6}$",
            "[[:alpha:]][0-9]+[[:alpha:]]+[0-9]",
            "[a-z][A-Z][A-Z0-9]",
        ];
        Regex::new(&forms.join("|")).expect("it is valid")
    });
    RANDOM.is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn place_to_write(path: &Path, wish: Wish) -> &Path {
    match wish {
        Wish::Write => path,
        // The gateway makes a missing one, unless it takes it for a file.
        Wish::MakeFolder if !looks_temporary(path) && path.extension().is_none() => path,
        _ => path.parent().unwrap_or(path),
    }
}

/// The cache that `path` is in, if programs do without that.
pub(crate) fn dispensable_cache(path: &Path) -> Option<&Path> {
    let is_cache = |it: &&Path| DISPENSABLE_NAMES.iter().any(|name| it.ends_with(name));
    path.ancestors().find(is_cache)
}

fn is_dispensable(path: &Path, wish: Wish) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    DISPENSABLE.iter().any(|it| path.starts_with(it))
        || dispensable_cache(path).is_some()
        || path.to_string_lossy().contains("/hsperfdata_")
        || name.starts_with("pytest-cache-files-")
        || wish != Wish::Read && path.ends_with(".venv/.lock")
}
