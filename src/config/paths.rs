//! Expands the paths that a config holds.

use std::path::{Path, PathBuf};

use super::template;
use super::values::BACKSLASHES;
use crate::model::names::TenantName;
use crate::sys::ambient;
use crate::sys::probe::Probe;

const WORKTREE: &str = "{worktree}";

/// A path that may depend on the caller's worktree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Place {
    Fixed(PathBuf),
    InWorktree(PathBuf),
}

impl Place {
    pub(crate) fn within(&self, worktree: Option<&Path>) -> Option<PathBuf> {
        match self {
            Self::Fixed(path) => Some(path.clone()),
            Self::InWorktree(rest) => Some(worktree?.join(rest).components().collect()),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Expander<'a> {
    /// The config's folder.
    pub(super) base: &'a Path,
    pub(super) project_root: &'a Path,
    pub(super) tenant: &'a TenantName,
    /// At a reload, which one tenant's dead file system must not stop.
    pub(super) probe: Option<&'a Probe>,
}

impl Expander<'_> {
    pub(super) fn place(&self, text: &str) -> Result<Place, String> {
        match text.strip_prefix(WORKTREE) {
            Some(rest) => Ok(Place::InWorktree(self.expand(rest.trim_start_matches(['/', '\\']))?)),
            None => self.fixed(text).map(Place::Fixed),
        }
    }

    pub(super) fn fixed(&self, text: &str) -> Result<PathBuf, String> {
        if text.trim().is_empty() {
            return Err("the path is empty; write \".\" for the config's own folder".to_owned());
        }
        let path = ambient::relative_to(self.base, &self.expand(text)?);
        let answers = self.probe.map_or(Ok(()), |probe| probe.check(&path));
        answers.map(|()| path).map_err(|silent| silent.to_string())
    }

    /// A bare name is left for the `PATH` lookup.
    pub(super) fn program(&self, text: &str) -> Result<PathBuf, String> {
        if is_bare(Path::new(text)) { Ok(text.into()) } else { self.fixed(text) }
    }

    /// A program's argument, split where the worktree goes. It may be JSON, so other braces stay.
    pub(super) fn argument(&self, text: &str) -> Vec<String> {
        let root = self.project_root.to_string_lossy();
        let expand = |part: &str| {
            let pieces = part.split("{tenant}").map(|it| it.replace("{project_root}", &root));
            pieces.collect::<Vec<_>>().join(self.tenant.as_str())
        };
        let mut parts: Vec<String> = text.split(WORKTREE).map(expand).collect();
        if text.starts_with("~/") {
            parts[0].replace_range(..1, &ambient::home().to_string_lossy());
        }
        parts
    }

    fn expand(&self, text: &str) -> Result<PathBuf, String> {
        // In double quotes, TOML reads the `\r` of `agents\review` as a carriage return.
        if text.contains(char::is_control) {
            return Err(format!("{text:?} holds a control character: {BACKSLASHES}"));
        }
        let expanded = template::fill(text, |name| match name {
            "tenant" => Ok(self.tenant.to_string()),
            "project_root" => Ok(self.project_root.display().to_string()),
            "worktree" => Err(format!(
                "{WORKTREE} can only begin a path, and never one that Python is loaded from or that names a program"
            )),
            _ => Err(format!(
                "{{{name}}} means nothing in a path; use {{tenant}} or {{project_root}}"
            )),
        });
        expanded.map(Into::into)
    }
}

pub(super) fn is_bare(program: &Path) -> bool {
    program.components().count() == 1 && program.is_relative()
}

#[cfg(test)]
mod tests;
