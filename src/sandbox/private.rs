//! Tells by names and places which files are likely to hold keys.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bytesize::ByteSize;
use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::grants::holds_home;
use crate::sys::paths::real_path;
use crate::sys::{ambient, files, os};

#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    ".aws", ".azure", ".bash_history", ".cache/huggingface/token", ".claude", ".claude.json",
    ".codex", ".config/chromium", ".config/gcloud", ".config/gh", ".config/google-chrome",
    ".config/rappmcp", ".docker", ".gnupg", ".gradle/gradle.properties", ".kube",
    ".local/share/keyrings", ".m2/settings-security.xml", ".m2/settings.xml", ".mozilla",
    ".password-store", ".rappmcp", ".ssh", ".terraform.d", ".vault-token", ".zsh_history",
    ".cargo/credentials", ".cargo/credentials.toml", ".git-credentials", ".netrc", ".npmrc", ".pypirc",
    ".boto", ".cache/git", ".config/containers/auth.json", ".config/doctl", ".config/github-copilot",
    ".config/glab-cli", ".config/hub", ".config/op", ".config/rclone", ".gemini",
    ".local/share/opencode", ".my.cnf", ".oci", ".s3cfg",
];
/// In the home. A project in one of them may be granted, but not the whole.
#[rustfmt::skip]
const PERSONAL: &[&str] = &[
    "Desktop", "Documents", "Downloads", "Dropbox", "Mail", "Music", "OneDrive", "Pictures", "Videos",
];
/// Among them are the folders with other programs' sockets, and the user's other terminals.
#[rustfmt::skip]
const IN_SYSTEM: &[&str] = &[
    "/dev/pts", "/etc/gshadow", "/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/proc", "/run",
];
const SHARED: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/dev"];
#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".git-credentials", ".netrc", ".pgpass", ".pypirc", "credentials", "credentials.json",
    "credentials.toml", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa", "secrets.json",
    "secrets.toml", "secrets.yaml", "secrets.yml", "auth.json", "token.json",
];
const ENDINGS: [&str; 7] = [".jks", ".kdbx", ".key", ".p12", ".pfx", ".tfstate", ".tfvars"];
const EXAMPLES: [&str; 5] = [".defaults", ".dist", ".example", ".sample", ".template"];
/// Files of these kinds hold a key only if they say so.
const SIGNS: [(&str, &str); 8] = [
    (".env", "KEY"),
    (".env", "PASS"),
    (".env", "SECRET"),
    (".env", "TOKEN"),
    (".pem", "PRIVATE KEY"),
    (".npmrc", "_auth"),
    ("config.toml", "token ="),
    ("settings.xml", "<server>"),
];
/// Other people's code, whose tests are full of sample keys.
const VENDORED: [&str; 6] = [".git", ".venv", "node_modules", "site-packages", "target", "vendor"];
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 20_000;

pub(crate) fn is_likely_secret(file: &Path) -> bool {
    let Some(name) = file.file_name() else { return false };
    let text = name.to_string_lossy();
    let ends_with_any = |endings: &[&str]| endings.iter().any(|it| text.ends_with(it));
    let by_name = text.starts_with(".env") && !ends_with_any(&EXAMPLES)
        || NAMES.contains(&&*text)
        || ends_with_any(&ENDINGS);
    let mut signs = SIGNS.iter().filter(|(ending, _)| text.ends_with(ending)).peekable();
    if !by_name && signs.peek().is_none() || !file.is_file() {
        return false;
    }
    let content = || files::read_text(file, ByteSize::kib(64));
    by_name || content().is_ok_and(|content| signs.any(|(_, sign)| content.contains(sign)))
}

/// Those at `top`, or a few levels beneath it.
pub(crate) fn likely_secrets(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    first_levels(top).map(DirEntry::into_path).filter(|it| is_likely_secret(it))
}

fn first_levels(top: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let walk = WalkDir::new(top).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    let own = walk
        .filter_entry(|it| it.depth() == 0 || !VENDORED.iter().any(|&name| it.file_name() == name));
    own.take(MAX_ENTRIES).flatten()
}

/// Where the user's own programs keep their keys, resolved.
pub(crate) fn key_stores() -> impl Iterator<Item = PathBuf> {
    let home = ambient::home();
    IN_HOME.iter().map(move |it| real_path(&home.join(it)))
}

/// Whether a grant of the resolved `path` would give away the user's home, anybody's keys, or
/// another program's socket.
pub(super) fn is_private(path: &Path, gateways_own: &[PathBuf]) -> bool {
    let known = key_stores().chain(IN_SYSTEM.iter().map(PathBuf::from));
    let overlaps = |it: &Path| it.starts_with(path) || path.starts_with(it);
    let home = real_path(&ambient::home());
    holds_home(path)
        || PERSONAL.iter().any(|name| real_path(&home.join(name)) == path)
        || SHARED.iter().any(|shared| Path::new(shared).starts_with(path))
        || known.chain(gateways_own.iter().cloned()).any(|it| overlaps(&it))
        || first_levels(path).any(|it| {
            is_likely_secret(it.path())
                || it.path().metadata().is_ok_and(|it| os::is_socket(it.file_type()))
                || is_setting(it.path(), &home) && sets_a_key(it.path())
        })
}

/// Programs meet there under names that they agree on, whether or not one is running now.
pub(super) fn is_meeting_place(path: &Path) -> bool {
    path.parent().is_some_and(|above| SHARED.iter().any(|&it| real_path(it.as_ref()) == above))
}

/// As `~/.NAME`, `~/.NAME/FILE` or anything in `~/.config`. What lies deeper is installed code.
fn is_setting(file: &Path, home: &Path) -> bool {
    file.strip_prefix(home).is_ok_and(|it| {
        it.starts_with(".config") || it.to_string_lossy().starts_with('.') && it.iter().count() <= 2
    })
}

fn sets_a_key(file: &Path) -> bool {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let form =
            r#"(?i)(token|secret|passw(or)?d|(api|access)[-_]?key|auth)"? *[:=] *["']?[\w+/-]{6}"#;
        Regex::new(form).expect("it is valid")
    });
    let read = || files::read_text(file, ByteSize::kib(64));
    file.is_file() && read().is_ok_and(|text| ASSIGNMENT.is_match(&text))
}
