//! Finds the config that a command line means, and says which it passes over.

use std::path::{Path, PathBuf};

use super::file::MAX_SIZE;
use super::trust::{self, Trusted};
use super::{Options, Version};
use crate::sys::checkout::Checkout;
use crate::sys::paths::real_path;
use crate::sys::{ambient, files};

pub(crate) const FILE_NAME: &str = "rappmcp.toml";

#[derive(Debug)]
pub(crate) enum Location {
    /// Named by the user, or in the user's own config folder.
    Chosen(PathBuf),
    /// In the project, where it may be a stranger's.
    Found(PathBuf),
}

#[derive(Default)]
pub(super) struct Lookup {
    pub(super) location: Option<Location>,
    /// Set where the config was found above the current folder, or in another checkout.
    pub(super) worktree: Option<PathBuf>,
    pub(super) passed_over: Vec<String>,
}

/// The folder in which a project's own config is looked for, and those that stand in for it.
pub(crate) struct Project {
    here: PathBuf,
    checkout: Option<Checkout>,
}

impl Location {
    pub(super) fn of_user() -> PathBuf {
        ambient::user_config_dir().join(FILE_NAME)
    }

    pub(super) fn path(&self) -> &Path {
        let (Self::Chosen(path) | Self::Found(path)) = self;
        path
    }
}

impl Lookup {
    pub(super) fn of(options: &Options) -> Result<Self, String> {
        let at = |location| Self { location: Some(location), ..Self::default() };
        let named = options.config.as_deref().map(ambient::absolute);
        match named.or_else(|| ambient::path_variable("RAPPMCP_CONFIG")) {
            _ if options.no_config => return Ok(Self::default()),
            Some(named) => return Ok(at(Location::Chosen(named))),
            None if options.path.is_some() && !options.wants_role => return Ok(Self::default()),
            None => {}
        }
        let project = Project::current();
        if project.config().is_file() {
            return Ok(at(Location::Found(project.config())));
        }
        let (deleted, trusted): (Vec<_>, Vec<_>) =
            project.trusted().into_iter().partition(|it| !it.config.is_file());
        let (stand_in, unused) = project.stand_in(&deleted);
        if let Some(config) = stand_in {
            let worktree = project.worktree_under(&config);
            return Ok(Self { worktree, ..at(Location::Found(config)) });
        }
        if let Some(Trusted { config, .. }) = deleted.iter().find(|it| it.version >= Version::Two) {
            return Err(format!(
                "{} was trusted and is gone, and a tool may have deleted it. Put it back, or run \
                 `rappmcp trust --forget` to go on without it",
                config.display()
            ));
        }
        let holds_home = |it: &Trusted| {
            it.config.parent().is_some_and(|it| real_path(&ambient::home()).starts_with(it))
        };
        if let Some(above) = trusted
            .iter()
            .find(|it| it.version >= Version::Two && needs_version_2(&it.config) && !holds_home(it))
        {
            return Err(format!(
                "{} is trusted, but is not at the top of this folder's git checkout, which a tool \
                 may have brought about. Start in its folder, name it with --config, or pass \
                 --no-config",
                above.config.display()
            ));
        }
        let mut unused: Vec<_> =
            unused.into_iter().chain(trusted.into_iter().map(|it| it.config)).collect();
        unused.extend(Some(project.config()).filter(|it| it.symlink_metadata().is_ok()));
        unused.extend(deleted.into_iter().map(|it| it.config));
        unused.sort();
        unused.dedup();
        let location = Some(Location::of_user()).filter(|it| it.is_file()).map(Location::Chosen);
        let passed_over = unused.iter().map(|config| why_unused(config)).collect();
        Ok(Self { location, worktree: None, passed_over })
    }
}

fn why_unused(config: &Path) -> String {
    let why = match version_at(config) {
        None if config.symlink_metadata().is_err() => {
            "it was trusted and is gone; put it back, or run `rappmcp trust --forget`"
        }
        None => "it cannot be read as a file; correct that, or remove it",
        Some(Version::One) => {
            "a config of version 1 is found only from its own folder; start there, name it with \
             --config, or move it to `version = 2`"
        }
        Some(Version::Two) => {
            "it is not at the top of this git checkout; start in its folder, or name it with --config"
        }
    };
    format!("not using {}: {why}", config.display())
}

/// A writer must not get a config passed over by making it look like version 1.
fn needs_version_2(config: &Path) -> bool {
    version_at(config) == Some(Version::Two) || trust::is_altered_version_2(config)
}

fn version_at(config: &Path) -> Option<Version> {
    config
        .is_file()
        .then(|| files::read_text(config, MAX_SIZE).ok())?
        .map(|it| trust::version_in(&it))
}

impl Project {
    pub(crate) fn current() -> Self {
        let root = ambient::path_variable("SA_PROJECT_ROOT");
        let here = root.unwrap_or_else(|| ambient::absolute("".as_ref()));
        Self { checkout: project_checkout(&here), here }
    }

    /// Where its own config would be.
    pub(crate) fn config(&self) -> PathBuf {
        self.here.join(FILE_NAME)
    }

    /// Its own config, or else the one that stands in for it.
    pub(crate) fn nearest_config(&self) -> Option<PathBuf> {
        Some(self.config()).filter(|it| it.is_file()).or_else(|| self.stand_in(&[]).0)
    }

    /// The configs that were trusted here, above here or in a place that stands in.
    pub(crate) fn trusted(&self) -> Vec<Trusted> {
        let (here, others) = (real_path(&self.here), self.other_places());
        let is_above = |config: &Path| config.parent().is_some_and(|it| here.starts_with(it));
        trust::all().filter(|it| is_above(&it.config) || others.contains(&it.config)).collect()
    }

    fn other_places(&self) -> Vec<PathBuf> {
        let Some(checkout) = &self.checkout else { return Vec::new() };
        let twin = checkout.in_main(&real_path(&self.here));
        let twin = (twin != checkout.main_top()).then_some(&*twin);
        let folders = twin.into_iter().chain([&*checkout.top, checkout.main_top()]);
        folders.map(|folder| folder.join(FILE_NAME)).collect()
    }

    /// The first of the other places that has a config: as the first value if it may be used.
    fn stand_in(&self, deleted: &[Trusted]) -> (Option<PathBuf>, Option<PathBuf>) {
        let Some(config) = self.other_places().into_iter().find(|it| it.is_file()) else {
            return (None, None);
        };
        let is_nearer = |it: &Trusted| {
            it.version >= Version::Two
                && self.checkout.iter().any(|own| it.config.starts_with(&own.top))
        };
        if needs_version_2(&config) && !deleted.iter().any(is_nearer) {
            (Some(config), None)
        } else {
            (None, Some(config))
        }
    }

    /// The folder of the caller's checkout that stands where `config` does.
    fn worktree_under(&self, config: &Path) -> Option<PathBuf> {
        let own = project_checkout(&ambient::absolute("".as_ref()))?;
        let is_at_top =
            |it: &Checkout| [&*it.top, it.main_top()].contains(&config.parent().unwrap_or(config));
        self.checkout.as_ref().filter(|it| it.store == own.store && is_at_top(it)).map(|_| own.top)
    }
}

/// A home folder kept in git is not the project of all that lies in it.
fn project_checkout(folder: &Path) -> Option<Checkout> {
    Checkout::containing(folder).filter(|it| !real_path(&ambient::home()).starts_with(&it.top))
}
