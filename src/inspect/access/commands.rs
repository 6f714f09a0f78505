//! A `commands` entry as the config writes it. The file may be a caller's own, so the tools that
//! it gives here do not show all that it allows.

use std::collections::BTreeSet;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::config::CommandsFile;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Commands {
    path: String,
    prefix: String,
    strict: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    arguments: bool,
    /// Whether the file's own evidence may stand in for a launcher.
    #[serde(default, skip_serializing_if = "Not::not")]
    any_program: bool,
    launchers: BTreeSet<String>,
    include: BTreeSet<String>,
    exclude: BTreeSet<String>,
}

impl Commands {
    pub(super) fn of(file: &CommandsFile, path: String) -> Self {
        let set = |list: &[String]| list.iter().cloned().collect();
        Self {
            path,
            prefix: file.prefix.clone(),
            strict: file.options.strict,
            arguments: file.options.arguments,
            any_program: !file.options.launchers_only,
            launchers: set(&file.options.launchers),
            include: set(&file.options.include),
            exclude: set(&file.options.exclude),
        }
    }

    /// What this allows beyond the nearest of `others`.
    pub(super) fn beyond(&self, others: &BTreeSet<Self>) -> Vec<String> {
        let same = others.iter().filter(|it| it.source() == self.source());
        same.map(|other| self.looser_than(other)).min_by_key(Vec::len).unwrap_or_default()
    }

    /// The prefix is part of it, since another name may escape a filter.
    pub(super) fn source(&self) -> String {
        match self.prefix.as_str() {
            "" => self.path.clone(),
            prefix => format!("{} (prefix `{prefix}`)", self.path),
        }
    }

    fn looser_than(&self, other: &Self) -> Vec<String> {
        let launchers = self.launchers.difference(&other.launchers);
        let included = self.include.difference(&other.include);
        let unexcluded = other.exclude.difference(&self.exclude);
        launchers
            .map(|it| format!("with the launcher `{it}`"))
            .chain(included.map(|it| format!("including `{it}`")))
            .chain(unexcluded.map(|it| format!("without excluding `{it}`")))
            .chain((other.strict && !self.strict).then(|| "without `strict`".to_owned()))
            .chain((self.arguments && !other.arguments).then(|| "with `arguments`".to_owned()))
            .chain((self.any_program && !other.any_program).then(|| "of any program".to_owned()))
            .map(|how| format!("the commands in {} {how}", self.source()))
            .collect()
    }
}
