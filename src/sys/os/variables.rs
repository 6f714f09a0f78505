//! What each platform expects of the environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// What programs on this platform need from the environment in order to start.
#[rustfmt::skip]
pub(crate) const PLATFORM_VARIABLES: &[&str] = if cfg!(windows) {
    &[
        "COMMONPROGRAMFILES", "COMSPEC", "NUMBER_OF_PROCESSORS", "OS", "PATHEXT",
        "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)",
        "PROGRAMW6432", "SYSTEMDRIVE", "SYSTEMROOT", "USERNAME", "WINDIR",
    ]
} else {
    &[]
};

pub(crate) const TEMP_VARIABLES: &[&str] =
    if cfg!(windows) { &["TMPDIR", "TEMP", "TMP"] } else { &["TMPDIR"] };

/// The variables that make `home` a program's home.
pub(crate) fn home_variables(home: &Path) -> Vec<(&'static str, PathBuf)> {
    let mut variables = vec![("HOME", home.to_owned())];
    if cfg!(windows) {
        variables.extend([
            ("USERPROFILE", home.to_owned()),
            ("APPDATA", home.join(r"AppData\Roaming")),
            ("LOCALAPPDATA", home.join(r"AppData\Local")),
        ]);
    }
    variables
}

/// One spelling for all names of a variable. On Windows, `Path` is `PATH`.
pub(crate) fn variable_name(name: impl Into<OsString>) -> OsString {
    let mut name = name.into();
    if cfg!(windows) {
        name.make_ascii_uppercase();
    }
    name
}
