//! Paths as git lists them, and as it is given them.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::command::{Git, joined, scratch_failure};
use super::process::Window;
use crate::backends::builtin::workspace::call::Outcome;
use crate::sys::paths::with_slashes;

const LITERAL: &str = ":(literal)";
/// For a list of files that is of use only whole.
const MAX_LIST_BYTES: usize = 256 << 20;
const WHOLE_LIST: Window = Window { skipped_lines: 0, bytes: MAX_LIST_BYTES };

/// A path as git lists it, from the top of the worktree. It need not be UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name(pub(super) Vec<u8>);

impl Name {
    pub(super) fn path(&self) -> PathBuf {
        String::from_utf8_lossy(&self.0).into_owned().into()
    }
}

/// A pathspec that means `path`, whatever signs it holds.
pub(super) fn literal(path: &Path) -> String {
    format!("{LITERAL}{}", with_slashes(path))
}

impl Git<'_> {
    /// To git a link is a file of its own, which may once have been a plain one.
    pub(super) fn resolve_to_read(&self, given: &str) -> Outcome<PathBuf> {
        self.worktree.resolve(given)?;
        let path = self.worktree.resolve_name(given)?;
        path.parent().map_or(Ok(()), |folder| self.refuse_submodule(folder)).map(|()| path)
    }

    /// Git would pass over a file that is flagged, and report success.
    pub(super) fn resolve_to_change(&self, given: &str) -> Outcome<PathBuf> {
        let path = self.worktree.resolve_name(given)?;
        path.parent().map_or(Ok(()), |folder| self.refuse_submodule(folder))?;
        let is_file = self.worktree.dir.is_file(&path);
        let listed = is_file.then(|| self.run(&["ls-files", "-v", "--", &literal(&path)]));
        match listed.transpose()?.unwrap_or_default().first() {
            Some(b'S' | b'a'..=b'z') => Err(format!(
                "git is told to ignore changes to {given:?}; the user must undo `git update-index \
                 --assume-unchanged` or `--skip-worktree`"
            )),
            _ => Ok(path),
        }
    }

    pub(super) fn refuse_submodule(&self, path: &Path) -> Outcome<()> {
        let mut steps = path.ancestors().filter(|step| step.file_name().is_some());
        match steps.find(|step| self.worktree.dir.symlink_metadata(step.join(".git")).is_ok()) {
            Some(top) => Err(format!(
                "{} is a submodule or another repository, whose files the git tools do not reach",
                top.display()
            )),
            None => Ok(()),
        }
    }

    /// For those of `names` that have it.
    pub(super) fn attribute(
        &self,
        attribute: &str,
        names: &[Name],
    ) -> Outcome<BTreeMap<Name, String>> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let input = File::open(self.list_file("", names)?).map_err(scratch_failure)?;
        let words = ["check-attr", "-z", "--stdin", attribute];
        let fields = split_whole(self.succeed(&words, input.into(), WHOLE_LIST)?)?;
        let found = fields.as_chunks().0.iter().filter(|[_, _, value]| value.0 != b"unspecified");
        Ok(found
            .map(|[name, _, it]| (name.clone(), String::from_utf8_lossy(&it.0).into()))
            .collect())
    }

    /// Pathspecs for `path`, or else for the worktree. None where that is the whole checkout, since
    /// one hides merges from a log.
    pub(super) fn scope(&self, path: Option<&str>) -> Outcome<Vec<String>> {
        let path = self.resolve_to_read(path.unwrap_or_default())?;
        Ok(Vec::from_iter(
            (self.is_subfolder() || path.file_name().is_some()).then(|| literal(&path)),
        ))
    }

    fn list_file(&self, prefix: &str, names: &[Name]) -> Outcome<PathBuf> {
        let entries = names.iter().flat_map(|name| [prefix.as_bytes(), &name.0, b"\0"]);
        self.scratch_file("list", &entries.collect::<Vec<_>>().concat())
    }

    /// Likewise for `names`, which may be too many for a command line. There must be one.
    pub(super) fn run_on_listed(&self, words: &[&str], names: &[Name]) -> Outcome<Vec<u8>> {
        let list = format!("--pathspec-from-file={}", self.list_file(LITERAL, names)?.display());
        self.run(&[words, &[&list, "--pathspec-file-nul"]].concat())
    }

    /// All that it lists, each ended by a NUL, or an error.
    pub(super) fn names(&self, words: &[&str]) -> Outcome<Vec<Name>> {
        split_whole(self.succeed(words, Stdio::null(), WHOLE_LIST)?)
    }

    pub(super) fn names_in(&self, words: &[&str], pathspecs: &[String]) -> Outcome<Vec<Name>> {
        self.names(&joined(words, pathspecs))
    }
}

fn split_whole(list: Vec<u8>) -> Outcome<Vec<Name>> {
    if list.len() > MAX_LIST_BYTES {
        return Err("git lists too many files".into());
    }
    let entries = list.split_inclusive(|&byte| byte == 0).filter_map(|it| it.strip_suffix(b"\0"));
    Ok(entries.map(|entry| Name(entry.into())).collect())
}
