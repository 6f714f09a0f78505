//! The environment of a process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

use crate::sys::os;

/// Environment variables. Any value may be a secret, so only the names print.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<(OsString, OsString)>", into = "Vec<(OsString, OsString)>")]
pub(crate) struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    pub(crate) fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(os::variable_name(name), value.into());
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(&os::variable_name(name))
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.remove(&os::variable_name(name));
    }

    /// Puts `folders` ahead of the others in `PATH`.
    pub(crate) fn search_first(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        let rest = self.get("PATH").into_iter().flat_map(env::split_paths);
        let joined = env::join_paths(folders.into_iter().chain(rest));
        self.extend(joined.map(|path| ("PATH", path)));
    }

    /// In every value.
    pub(crate) fn replace(&mut self, old: &str, new: &str) {
        for value in self.0.values_mut() {
            let text = value.to_string_lossy();
            if text.contains(old) {
                *value = text.replace(old, new).into();
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }
}

impl<N: Into<OsString>, V: Into<OsString>> Extend<(N, V)> for Variables {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        for (name, value) in pairs {
            self.set(name, value);
        }
    }
}

impl From<Vec<(OsString, OsString)>> for Variables {
    fn from(pairs: Vec<(OsString, OsString)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (os::variable_name(name), value)).collect())
    }
}

impl From<Variables> for Vec<(OsString, OsString)> {
    fn from(variables: Variables) -> Self {
        variables.0.into_iter().collect()
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
