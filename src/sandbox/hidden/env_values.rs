//! The values in hidden env files, which a writer's code can read but should not pass on.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::config::env_file;
use crate::model::Secrets;
use crate::sys::files;
use crate::sys::os::Stamp;

/// Each costs every result some time.
const MAX_VALUES: usize = 1000;
pub(super) const MAX_FILES: usize = 256;
/// Of all values together. Each is kept in a dozen spellings.
const MAX_BYTES: usize = 1 << 20;
const SECRET_NAMES: [&str; 8] =
    ["KEY", "TOKEN", "SECRET", "PASS", "PWD", "CRED", "PRIVATE", "SALT"];

#[derive(Default)]
pub(super) struct EnvValues {
    /// A file with no stamp is read every time.
    read: Vec<(PathBuf, Option<Stamp>)>,
    pub(super) secrets: Secrets,
}

impl EnvValues {
    /// Says whether it read them again.
    pub(super) fn refresh(&mut self, files: &[PathBuf]) -> bool {
        let stamped = |file: &PathBuf| (file.clone(), Stamp::of(file).filter(Stamp::is_settled));
        let now: Vec<_> = files.iter().map(stamped).collect();
        if now == self.read && now.iter().all(|(_, stamp)| stamp.is_some()) {
            return false;
        }
        let regular = now.iter().map(|(file, _)| file).filter(|file| file.is_file());
        let contents = regular.filter_map(|it| files::read_at_most(it, env_file::MAX_SIZE).ok());
        let all =
            contents.flat_map(|bytes| env_file::assignments(&String::from_utf8_lossy(&bytes)));
        let mut room = MAX_BYTES;
        let fits = |(_, value): &(String, String)| {
            room.checked_sub(value.len()).inspect(|&left| room = left).is_some()
        };
        let values: Vec<_> = all.filter(is_worth_masking).filter(fits).take(MAX_VALUES).collect();
        self.secrets = Secrets::redacting(values.iter().map(|(_, value)| &**value), [], []);
        self.read = now;
        true
    }
}

pub(super) fn is_env_file(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

/// Masking `true`, `3000` or `development` would garble every result.
fn is_worth_masking((name, value): &(String, String)) -> bool {
    let name = name.to_uppercase();
    let is_word = value.len() < 16 && value.chars().all(|it| it.is_ascii_lowercase());
    let is_number = value.chars().all(|it| it.is_ascii_digit() || it == '.');
    match SECRET_NAMES.iter().any(|part| name.contains(part)) {
        true => value.len() >= 6,
        false => value.len() >= 8 && !is_word && !is_number,
    }
}
