//! Paths as a command writes them: with slashes, whatever the platform.

use super::words;

pub(super) fn is_script(program: &str) -> bool {
    let Some((folder, _)) = program.split_once('/') else { return false };
    let name = program.rsplit('/').next().unwrap_or_default();
    let has_extension = |(_, extension)| words::SCRIPT_EXTENSIONS.has(extension);
    words::SCRIPT_FOLDERS.has(folder)
        && !name.is_empty()
        && name.rsplit_once('.').is_none_or(has_extension)
}

/// Follows `path` from `folders`, unless it is absolute or climbs out of them.
pub(super) fn descend(folders: &mut Vec<String>, path: &str) -> bool {
    let is_relative = !path.starts_with('/') && !path.contains([':', '\\']);
    is_relative
        && path.split('/').all(|part| match part {
            "" | "." => true,
            ".." => folders.pop().is_some(),
            _ => {
                folders.push(part.to_owned());
                true
            }
        })
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').find(|part| part.contains(char::is_alphanumeric)).unwrap_or_default()
}
