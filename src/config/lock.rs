//! `rappmcp.lock`: the code and the tool definitions that someone has reviewed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::sys::files;
use crate::sys::paths::with_slashes;

const FILE_NAME: &str = "rappmcp.lock";
const VERSION: u32 = 1;
const MAX_SIZE: ByteSize = ByteSize::mib(64);
const HEADER: &str =
    "# Written by `rappmcp lock`. With `locked = true`, only what is listed here is served.\n";

/// Digests by path within a folder, written with `/` on every platform.
pub(crate) type Digests = BTreeMap<String, String>;
/// For each set of requirements, the version and the hashes of every package that it takes.
pub(crate) type Pins = BTreeMap<String, Vec<String>>;

#[derive(Debug, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lock {
    version: u32,
    /// By path from the lock's own folder.
    #[serde(default)]
    folders: BTreeMap<String, Digests>,
    /// One name may stand for several tools, in different roles or tenants.
    #[serde(default)]
    tools: BTreeMap<String, BTreeSet<LockedTool>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    packages: Pins,
    #[serde(skip)]
    dir: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockedTool {
    pub(crate) definition_sha256: String,
    pub(crate) source_sha256: String,
}

impl Lock {
    pub(crate) fn path_beside(config: &Path) -> PathBuf {
        config.with_file_name(FILE_NAME)
    }

    pub(crate) fn empty(path: &Path) -> Self {
        let dir = path.parent().unwrap_or(path).to_owned();
        let (folders, tools, packages) = Default::default();
        Self { version: VERSION, folders, tools, packages, dir }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let unusable = |why: &dyn std::fmt::Display| {
            format!(
                "cannot use {}: {why}; review the tools, then run `rappmcp lock`",
                path.display()
            )
        };
        let text = files::read_text(path, MAX_SIZE).map_err(|error| unusable(&error))?;
        let lock: Self = toml::from_str(&text).map_err(|error| unusable(&error.message()))?;
        if lock.version != VERSION {
            return Err(unusable(&format_args!("this rappmcp reads version {VERSION} only")));
        }
        Ok(Self { dir: Self::empty(path).dir, ..lock })
    }

    pub(crate) fn to_toml(&self) -> Result<String, toml::ser::Error> {
        Ok(format!("{HEADER}{}", toml::to_string_pretty(self)?))
    }

    /// Empty for a folder that is not listed.
    pub(crate) fn folder(&self, root: &Path) -> Digests {
        self.folders.get(&self.key(root)).cloned().unwrap_or_default()
    }

    pub(crate) fn add_folder(&mut self, root: &Path, digests: Digests) {
        self.folders.entry(self.key(root)).or_default().extend(digests);
    }

    pub(crate) fn pins(&self) -> Pins {
        self.packages.clone()
    }

    pub(crate) fn add_pins(&mut self, requirements: &str, pins: Vec<String>) {
        self.packages.entry(requirements.to_owned()).or_insert(pins);
    }

    /// Whether one of `files` is known to define the tool `name`.
    pub(crate) fn has_name_in(&self, name: &str, files: &Digests) -> bool {
        let mut versions = self.tools.get(name).into_iter().flatten();
        versions.any(|tool| files.values().any(|digest| *digest == tool.source_sha256))
    }

    pub(crate) fn has_tool(&self, name: &str, tool: &LockedTool) -> bool {
        self.tools.get(name).is_some_and(|versions| versions.contains(tool))
    }

    /// The tools that came from one file or server.
    pub(crate) fn tools_from(&self, source_sha256: &str) -> Vec<(&str, &LockedTool)> {
        let all =
            self.tools.iter().flat_map(|(name, tools)| tools.iter().map(move |it| (&**name, it)));
        all.filter(|(_, tool)| tool.source_sha256 == source_sha256).collect()
    }

    pub(crate) fn add_tool(&mut self, name: &str, tool: LockedTool) {
        self.tools.entry(name.to_owned()).or_default().insert(tool);
    }

    /// How many files and how many tools.
    pub(crate) fn size(&self) -> (usize, usize) {
        (
            self.folders.values().map(BTreeMap::len).sum(),
            self.tools.values().map(BTreeSet::len).sum(),
        )
    }

    /// Relative where it can be, so that the lock holds in every checkout.
    fn key(&self, root: &Path) -> String {
        let key = with_slashes(root.strip_prefix(&self.dir).unwrap_or(root));
        if key.is_empty() { ".".to_owned() } else { key }
    }
}
