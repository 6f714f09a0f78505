//! Which files a folder serves.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::backends::{Cause, Diagnostic};
use crate::config::Folder;
use crate::sys::os;

const MAX_FILES: usize = 10_000;

#[derive(Default)]
pub(crate) struct FoundFiles {
    /// In the order in which they claim names.
    pub(crate) files: Vec<PathBuf>,
    /// Where a change could alter this listing.
    pub(crate) dirs: Vec<PathBuf>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The gateway ran out of descriptors, so a file that is missing here may well be there.
    pub(crate) is_cut_short: bool,
}

/// `path` is a folder, or a file that serves only itself.
pub(crate) fn list(path: &Path, recursive: bool) -> FoundFiles {
    walk(path, recursive, is_served)
}

/// Whether `folder` serves nothing only because it is not `recursive`.
pub(crate) fn has_agents_only_in_subfolders(folder: &Folder) -> bool {
    let has_agents = |recursive| !list(&folder.path, recursive).files.is_empty();
    !folder.recursive && !has_agents(false) && has_agents(true)
}

/// Every Python file that could be imported from `root`.
pub(super) fn python_files(root: &Path) -> FoundFiles {
    walk(root, true, is_python)
}

impl FoundFiles {
    pub(super) fn refuse_all(&mut self, diagnostic: Diagnostic) {
        self.files.clear();
        self.diagnostics = vec![diagnostic];
    }
}

fn walk(path: &Path, recursive: bool, wanted: fn(&Path) -> bool) -> FoundFiles {
    // The parent sees the folder itself come, go or be repointed.
    let mut listing = FoundFiles {
        dirs: path.parent().map(Into::into).into_iter().collect(),
        ..FoundFiles::default()
    };
    if path.is_file() {
        listing.files.push(path.to_owned());
        return listing;
    }
    if !path.exists() {
        return listing;
    }
    // A sorted walk would hold all of a folder in memory before the limit could apply.
    let walk = WalkDir::new(path).follow_links(true);
    let entries = walk.into_iter().filter_entry(|entry| {
        entry.depth() == 0
            || !is_hidden(entry)
                && (!entry.file_type().is_dir() || recursive && holds_agents(entry))
    });
    for (count, entry) in entries.enumerate() {
        if count > MAX_FILES {
            let reason = format!("holds more than {MAX_FILES} files; serve a smaller folder");
            listing.refuse_all(Diagnostic::new(Cause::BadFile, path, reason));
            break;
        }
        match entry {
            Ok(entry) if entry.file_type().is_dir() => listing.dirs.push(entry.into_path()),
            Ok(entry) if entry.file_type().is_file() && wanted(entry.path()) => {
                listing.files.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => {
                listing.is_cut_short |= error.io_error().is_some_and(os::is_out_of_descriptors);
                let at = error.path().unwrap_or(path);
                if at.is_dir() || wanted(at) {
                    // walkdir's own words leave out the cause.
                    let why = error.io_error().map_or(error.to_string(), ToString::to_string);
                    listing.diagnostics.push(Diagnostic::new(Cause::BadFile, at, why));
                }
            }
        }
    }
    listing.files.sort();
    listing.dirs.sort();
    listing.diagnostics.sort_by(|a, b| a.path.cmp(&b.path));
    listing
}

/// The Python files in the same folder as `file` that are not served themselves.
pub(super) fn helpers_beside(file: &Path) -> Vec<PathBuf> {
    let entries = file.parent().and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
    let is_helper = |path: &PathBuf| is_python(path) && !is_served(path);
    entries.take(MAX_FILES).map(|entry| entry.path()).filter(is_helper).collect()
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "py")
}

pub(super) fn is_served(path: &Path) -> bool {
    is_agent_file(path) || is_tools_module(path)
}

pub(super) fn is_agent_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with("_agent.py") && name != "basic_agent.py" && !name.starts_with('.')
}

pub(super) fn is_tools_module(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.ends_with("_tools.py") || name == "tools.py") && !name.starts_with('.')
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn holds_agents(dir: &DirEntry) -> bool {
    let is_environment =
        ["pyvenv.cfg", "conda-meta"].iter().any(|mark| dir.path().join(mark).exists());
    !is_environment && dir.file_name() != "__pycache__"
}
