//! The patterns of `hide`, which are written as in a `.gitignore`.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::sys::os::NAMES_IGNORE_CASE;

const MAX_PATTERN_BYTES: usize = 4096;

/// A role's own list, and each that it inherits. A `!` takes back only from its own list, so an
/// heir cannot show what its parent hides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct HideLists(pub(crate) Vec<Vec<String>>);

/// Takes paths from the top of the worktree.
pub(crate) struct HideMatcher(Vec<Gitignore>);

impl HideLists {
    /// Refuses also what git would take, but as a pattern that matches nothing. People take the
    /// `familiar` folders for the start of a whole path.
    pub(crate) fn check(pattern: &str, familiar: &[&Path]) -> Result<(), String> {
        let body = pattern.strip_prefix('!').unwrap_or(pattern);
        let why = if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("a pattern can be {MAX_PATTERN_BYTES} bytes long at most"));
        } else if body.trim_matches(['/', ' ']).is_empty() {
            "names nothing; write a name such as \".env\", or \"*\" for everything"
        } else if pattern.contains(char::is_control) {
            "holds a control character; give each pattern a string of its own, with forward slashes"
        } else if pattern.starts_with('#') {
            "would be a comment; for a name that starts with #, write '\\#'"
        } else if body.starts_with(' ') {
            "starts with a space; remove it, or write '\\ ' if the name has one"
        } else if body.starts_with("~/") || body.split('/').any(|step| step == "..") {
            "leads out of the worktree, where a role reads only what it is granted; remove it"
        } else if familiar.iter().any(|it| it.parent().is_some() && is_beneath(body, it)) {
            "is a whole path, but patterns start at the worktree; write the part after that, or, \
             if the worktree has such folders, leave out the first slash"
        } else if body.starts_with("{worktree}") || body.split('/').any(|step| step == ".") {
            "would match nothing; patterns start at the worktree, and \"/name\" means only its top"
        } else {
            let built = list([pattern]).map(drop);
            return built.map_err(|error| format!("{error}; correct it, or escape that with '\\'"));
        };
        Err(format!("{pattern:?} {why}"))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn matcher(&self) -> Result<HideMatcher, ignore::Error> {
        let lists = self.0.iter().map(|patterns| list(patterns.iter().map(String::as_str)));
        lists.collect::<Result<_, _>>().map(HideMatcher)
    }
}

impl HideMatcher {
    /// Whether a pattern names it, whatever holds for the folders above.
    pub(crate) fn names(&self, path: &Path, is_folder: bool) -> bool {
        self.0.iter().any(|list| list.matched(path, is_folder).is_ignore())
    }

    /// As in git, nothing can be taken back out of a hidden folder.
    pub(crate) fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let mut steps = path.ancestors().filter(|step| step.file_name().is_some());
        steps.any(|step| self.names(step, is_folder || step != path))
    }
}

fn is_beneath(pattern: &str, folder: &Path) -> bool {
    Path::new(pattern).parent().is_some_and(|above| above.starts_with(folder))
}

fn list<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Gitignore, ignore::Error> {
    let mut list = GitignoreBuilder::new(".");
    list.allow_unclosed_class(false).case_insensitive(NAMES_IGNORE_CASE)?;
    for pattern in patterns {
        list.add_line(None, pattern)?;
    }
    list.build()
}
