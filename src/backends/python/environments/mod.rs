//! The environments that `rappmcp sync` builds, and which of them a file runs in.
//!
//! An environment is named by its pins and its interpreter, so equal ones are one. Each project has
//! a record of which it uses for each set of requirements.

pub(crate) mod build;
mod requirements;

use std::path::PathBuf;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub(crate) use self::requirements::Requirements;
use crate::config::{Config, Folder, trust};
use crate::model::Python;
use crate::sys::digest::sha256;
use crate::sys::files;
use crate::sys::input::Input;

const RECORD_VERSION: u32 = 1;
const MAX_RECORD: ByteSize = ByteSize::mib(16);
const NAME_LENGTH: usize = 24;

/// Those of one project.
#[derive(Clone)]
pub(crate) struct Environments {
    folder: PathBuf,
    config: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Its folder's name.
    name: String,
    /// The interpreter that it was made from.
    base: PathBuf,
    pins: Vec<String>,
}

/// What a file runs in.
#[derive(Serialize, Deserialize)]
pub(super) struct Placement {
    pub(super) python: Python,
    /// Whether its header has asked for an environment that it does not get.
    pub(super) is_unsynced: bool,
}

impl Environments {
    pub(crate) fn of(config: &Config) -> Self {
        Self { folder: config.environments_dir(), config: config.path.clone() }
    }

    /// Also gives the files whose change could change that. Fails with the fix for a file that
    /// must not run without its environment. Blocks.
    pub(super) fn place(
        &self,
        folder: &Folder,
        source: &str,
    ) -> (Result<Placement, &'static str>, Vec<Input>) {
        let as_before = |is_unsynced| Ok(Placement { python: folder.python.clone(), is_unsynced });
        // `sync` reports a header that makes no sense. To Python it is a comment.
        let needs = Requirements::of_file(folder, source);
        let is_wrong = needs.is_err();
        let Some(needs) = needs.unwrap_or_else(|_| Requirements::of_folder(folder)) else {
            return (as_before(is_wrong), Vec::new());
        };
        let mut inputs = vec![Input::now(self.record_path(&needs, &folder.python))];
        let record = self.record(&needs, &folder.python);
        inputs.extend(record.iter().map(|it| Input::now(self.mark_of(&it.name))));
        let record = record.filter(|it| self.is_whole(&it.name));
        let pinned = folder.pins.as_ref().map(|pins| pins.get(&needs.to_string()));
        let placement = match (record, pinned) {
            (Some(record), None) => Ok(self.within(record, folder)),
            (Some(record), Some(Some(pins))) if record.pins == *pins => {
                Ok(self.within(record, folder))
            }
            (Some(_), Some(Some(_))) => Err(
                "has other packages than rappmcp.lock pins; run `rappmcp sync` to install those, \
                 or `rappmcp lock` to pin these",
            ),
            (Some(_), Some(None)) => {
                Err("has packages that rappmcp.lock lacks; run `rappmcp lock`")
            }
            (None, Some(Some(_))) => {
                Err("needs the packages that rappmcp.lock pins; run `rappmcp sync`")
            }
            (None, _) if folder.dependencies.is_empty() => as_before(true),
            (None, _) => Err("lacks its `dependencies`; run `rappmcp sync`"),
        };
        (placement, inputs)
    }

    /// Those of the environment that the project uses now.
    pub(crate) fn pins(&self, needs: &Requirements, python: &Python) -> Option<Vec<String>> {
        Some(self.record(needs, python)?.pins)
    }

    fn within(&self, record: Record, folder: &Folder) -> Placement {
        let (environment, preload) =
            (Some(self.folder.join(record.name)), folder.python.preload.clone());
        Placement {
            python: Python { program: record.base, environment, preload },
            is_unsynced: false,
        }
    }

    fn record(&self, needs: &Requirements, python: &Python) -> Option<Record> {
        let bytes = files::read_at_most(&self.record_path(needs, python), MAX_RECORD).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|it: &Record| it.version == RECORD_VERSION)
    }

    /// The same from each checkout of a repository.
    fn record_path(&self, needs: &Requirements, python: &Python) -> PathBuf {
        let project = self.config.as_deref().map(trust::place_in_repository);
        let program = python.program.to_string_lossy();
        let name = sha256(
            serde_json::json!([
                project.map(|it| it.display().to_string()),
                needs.to_string(),
                program
            ])
            .to_string(),
        );
        self.folder.join("records").join(&name[..NAME_LENGTH]).with_extension("json")
    }

    /// Beside the environment, where the code that its build runs cannot write.
    fn mark_of(&self, name: &str) -> PathBuf {
        self.folder.join(name).with_extension("built")
    }

    fn is_whole(&self, name: &str) -> bool {
        self.mark_of(name).exists() && self.folder.join(name).is_dir()
    }
}
