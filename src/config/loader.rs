//! Finds the config that a command line means, and loads it, at start and on each change.

use std::path::{Path, PathBuf};

use super::file::{ConfigFile, MAX_SIZE};
use super::problem::Report;
use super::{Config, Options, Problems, parse, paths, resolve, stock, trust};
use crate::sys::input::Input;
use crate::sys::{ambient, files};

pub(crate) const FILE_NAME: &str = "rappmcp.toml";

#[derive(Debug)]
pub(crate) enum Location {
    /// Named by the user, or in the user's own config folder.
    Chosen(PathBuf),
    /// In the project, where it may be a stranger's.
    Found(PathBuf),
}

impl Location {
    /// Where a project's own config would be.
    pub(crate) fn in_project() -> PathBuf {
        let root = ambient::path_variable("SA_PROJECT_ROOT");
        root.map_or_else(|| ambient::absolute(FILE_NAME.as_ref()), |root| root.join(FILE_NAME))
    }

    fn of(options: &Options) -> Option<Self> {
        if options.no_config {
            return None;
        }
        let named = options.config.as_deref().map(ambient::absolute);
        if let Some(named) = named.or_else(|| ambient::path_variable("RAPPMCP_CONFIG")) {
            return Some(Self::Chosen(named));
        }
        if options.path.is_some() && !options.wants_role {
            return None;
        }
        let of_user = ambient::user_config_dir().join(FILE_NAME);
        [Self::Found(Self::in_project()), Self::Chosen(of_user)]
            .into_iter()
            .find(|location| location.path().is_file())
    }

    fn path(&self) -> &Path {
        let (Self::Chosen(path) | Self::Found(path)) = self;
        path
    }
}

pub(crate) struct Loader {
    location: Option<Location>,
    options: Options,
}

impl Loader {
    pub(crate) fn new(mut options: Options) -> Result<Self, Problems> {
        options.path = options.path.as_deref().map(ambient::absolute);
        if let Some(path) = &options.path
            && let Err(error) = path.metadata()
        {
            let path = path.display();
            return Err(Problems::one(format!(
                "cannot serve {path}: {error}; name an agent file or a folder of them"
            )));
        }
        let locate = |python: PathBuf| {
            if paths::is_bare(&python) { python } else { ambient::absolute(&python) }
        };
        options.python = options.python.map(locate);
        Ok(Self { location: Location::of(&options), options })
    }

    pub(crate) fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn load(&self) -> Result<Config, Problems> {
        let Some(location) = &self.location else { return self.load_without_file() };
        let path = location.path();
        let mut inputs = vec![Input::now(path)];
        let text = files::read_text(path, MAX_SIZE).map_err(|error| {
            Problems::one(format!("cannot read the config {}: {error}", path.display()))
        })?;
        if let Location::Found(_) = location {
            inputs.push(Input::now(trust::records_dir(path)));
            if !trust::covers(path, &text) {
                return Err(untrusted(path));
            }
        }
        let mut report = Report::new(path, &text);
        let file = parse::parse(&text, &mut report).unwrap_or_default();
        if file.roles.is_empty() && report.is_empty() {
            report.add(
                None,
                "it defines no role; add a table such as [roles.reviewer] with `folders`",
            );
        }
        let mut config = resolve::resolve(&file, Some(path), &self.options, &mut report);
        config.inputs.extend(inputs);
        report.finish(config)
    }

    fn load_without_file(&self) -> Result<Config, Problems> {
        let drop_in = self.options.path.is_some() && !self.options.wants_role;
        let file = if drop_in { &ConfigFile::default() } else { &stock::FILE };
        let mut report = Report::new(Path::new("the environment"), "");
        let config = resolve::resolve(file, None, &self.options, &mut report);
        report.finish(config)
    }
}

fn untrusted(path: &Path) -> Problems {
    Problems::one(format!(
        "{} is new or has changed, and a config can run code. Read it, then run `rappmcp trust` \
         in its folder; or name it with --config; or ignore it with --no-config",
        path.display()
    ))
}
