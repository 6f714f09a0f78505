//! The many spellings of one path: through links, in another case or in another Unicode form.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use icu_normalizer::ComposingNormalizer;

/// As many as Linux follows in one path.
const MAX_LINKS: u8 = 40;

/// One spelling for all that some file system takes for the same name: any case, and on Windows
/// also `name.` and `name::$DATA`.
fn plain_name(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']).to_lowercase()
}

pub(super) fn plain_path(path: &Path) -> PathBuf {
    path.iter().map(plain_name).collect()
}

/// `GIT~1` is its short name on Windows.
pub(super) fn is_dot_git(name: &OsStr) -> bool {
    matches!(plain_name(name).as_str(), ".git" | "git~1")
}

/// Like `canonicalize`, for a path whose end, or whose link's target, may not exist yet.
pub(super) fn where_it_leads(path: &Path) -> io::Result<PathBuf> {
    follow(path, MAX_LINKS)
}

fn follow(path: &Path, links_left: u8) -> io::Result<PathBuf> {
    let missing = match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(missing);
    };
    let parent = follow(parent, links_left)?;
    let entry = entry_in(&parent, name);
    match (entry.read_link(), links_left.checked_sub(1)) {
        (Ok(target), Some(links_left)) => follow(&parent.join(target), links_left),
        (Ok(_), None) => Err(missing),
        (Err(_), _) => Ok(entry),
    }
}

/// As [`where_it_leads`], but a link at its end stays.
pub(super) fn real_entry(path: &Path) -> io::Result<PathBuf> {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) => Ok(entry_in(&where_it_leads(parent)?, name)),
        None => where_it_leads(path),
    }
}

pub(super) fn composed(text: &str) -> String {
    ComposingNormalizer::new_nfc().normalize(text).into_owned()
}

/// A name that was made on macOS may spell `é` as `e` and an accent, which nobody types.
fn entry_in(folder: &Path, name: &OsStr) -> PathBuf {
    let composed = |name: &OsStr| name.to_str().map(composed);
    let twin = || {
        let wanted = composed(name)?;
        let mut names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
        names.find(|it| composed(it).is_some_and(|it| it == wanted))
    };
    let is_in_doubt = !name.is_ascii() && folder.join(name).symlink_metadata().is_err();
    folder.join(is_in_doubt.then(twin).flatten().as_deref().unwrap_or(name))
}
