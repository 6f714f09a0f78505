//! Loads the config that a command line means, at start and on each change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::file::{ConfigFile, MAX_SIZE};
use super::lookup::{Location, Lookup};
use super::problem::Report;
use super::{Config, Options, Problems, parse, paths, resolve, stock, trust};
use crate::model::names::TenantName;
use crate::sys::ambient;
use crate::sys::files::Patience;
use crate::sys::input::Input;

/// A config that is sound but for some of its tenants, which must not be served as it has them.
pub(crate) struct Draft {
    pub(crate) config: Config,
    pub(crate) broken_tenants: BTreeMap<TenantName, Problems>,
}

pub(crate) struct Loader {
    lookup: Lookup,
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
        let lookup = Lookup::of(&options).map_err(Problems::one)?;
        lookup.passed_over.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(Self { lookup, options })
    }

    pub(crate) fn location(&self) -> Option<&Location> {
        self.lookup.location.as_ref()
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    /// For a start, which any problem stops.
    pub(crate) fn load(&self) -> Result<Config, Problems> {
        let mut inputs = Vec::new();
        let text = self.read(Patience::WhileWritten, &mut inputs)?;
        let (mut config, report) = self.resolve(&text, Patience::WhileWritten);
        config.inputs.extend(inputs);
        report.finish(config)
    }

    /// Whether it would load if its file held `text`.
    pub(crate) fn check(&self, text: &str) -> Result<(), Problems> {
        self.resolve(text, Patience::Brief).1.finish(())
    }

    /// For a reload, which goes on without the tenants that have a problem. Adds the files that
    /// were read to `inputs`, whatever comes of it.
    pub(crate) fn draft(&self, inputs: &mut Vec<Input>) -> Result<Draft, Problems> {
        let text = self.read(Patience::Brief, inputs)?;
        self.draft_from(&text, inputs)
    }

    /// Likewise from the text that `config` was made from, with the files that it names as they are now.
    pub(crate) fn redraft(
        &self,
        config: &Config,
        inputs: &mut Vec<Input>,
    ) -> Result<Draft, Problems> {
        self.draft_from(config.source.text(), inputs)
    }

    fn draft_from(&self, text: &str, inputs: &mut Vec<Input>) -> Result<Draft, Problems> {
        let (config, mut report) = self.resolve(text, Patience::Brief);
        inputs.extend_from_slice(&config.inputs);
        let broken_tenants = report.take_if_only_of_tenants();
        report.finish(Draft { config, broken_tenants })
    }

    /// Empty when there is no file.
    fn read(&self, patience: Patience, inputs: &mut Vec<Input>) -> Result<String, Problems> {
        let Some(location) = self.location() else { return Ok(String::new()) };
        let path = location.path();
        let text = resolve::read_input(path, inputs, || patience.read_text(path, MAX_SIZE));
        let text = text.map_err(|error| {
            Problems::one(format!("cannot read the config {}: {error}", path.display()))
        })?;
        if let Location::Found(_) = location {
            inputs.push(Input::now(trust::records_dir(path)));
            if !trust::covers(path, &text) {
                return Err(untrusted(path));
            }
        }
        Ok(text)
    }

    fn resolve(&self, text: &str, patience: Patience) -> (Config, Report<'_>) {
        let Some(path) = self.location().map(Location::path) else {
            let drop_in = self.options.path.is_some() && !self.options.wants_role;
            let file = if drop_in { &ConfigFile::default() } else { &stock::FILE };
            let mut report = Report::new(Path::new("the environment"), text);
            return (
                resolve::resolve(file, &self.lookup, &self.options, patience, &mut report),
                report,
            );
        };
        let mut report = Report::new(path, text);
        let file = parse::parse(text, &mut report).unwrap_or_default();
        if file.roles.is_empty() && report.is_empty() {
            report.add(
                None,
                "it defines no role; add a table such as [roles.reviewer] with `folders`",
            );
        }
        (resolve::resolve(&file, &self.lookup, &self.options, patience, &mut report), report)
    }
}

fn untrusted(path: &Path) -> Problems {
    Problems::one(format!(
        "{} is new or has changed, and a config can run code. Read it, then run `rappmcp trust` \
         in its folder; or name it with --config; or ignore it with --no-config",
        path.display()
    ))
}
