//! What every role may read: what ordinary programs need, and nothing that holds a secret.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sys::shortage;

/// A file that exists but is denied is often fatal to a program.
#[rustfmt::skip]
const EVERYWHERE: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store",
    "/etc/alternatives", "/etc/ca-certificates", "/etc/crypto-policies",
    "/etc/fonts", "/etc/gai.conf", "/etc/gitattributes", "/etc/gitconfig", "/etc/group",
    "/etc/host.conf", "/etc/hosts", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types",
    "/etc/nsswitch.conf", "/etc/os-release", "/etc/passwd", "/etc/pki/ca-trust",
    "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/protocols",
    "/etc/python3", "/etc/resolv.conf", "/etc/services", "/etc/ssl/cert.pem", "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf", "/etc/timezone",
    "/dev/random", "/dev/urandom",
    "/proc/cpuinfo", "/proc/loadavg", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu",
];

/// Shells, editors, browsers and Maven complain or fail without these. They hold no secret as they ship,
/// but an upgrade must not widen a config of version 1.
#[rustfmt::skip]
const SINCE_VERSION_2: &[&str] = &[
    "/etc/bash.bashrc", "/etc/bashrc", "/etc/chromium", "/etc/chromium.d", "/etc/debian_version",
    "/etc/dpkg", "/etc/gnutls", "/etc/groff", "/etc/inputrc", "/etc/locale.alias", "/etc/magic",
    "/etc/man_db.conf", "/etc/manpath.config", "/etc/maven/logging", "/etc/maven/m2.conf",
    "/etc/maven/toolchains.xml", "/etc/perl", "/etc/profile", "/etc/terminfo", "/etc/vim",
    "/etc/zsh", "/var/cache/man", "/var/lib/dpkg",
];

/// These can be written too.
#[cfg(target_os = "linux")]
pub(super) const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

const MAVEN_SETTINGS: &str = "/etc/maven/settings.xml";

pub(super) fn readable() -> impl Iterator<Item = &'static Path> {
    EVERYWHERE.iter().map(Path::new)
}

/// Those that this machine has. Blocks.
pub(super) fn readable_since_version_2() -> Vec<PathBuf> {
    let mut paths: Vec<_> = SINCE_VERSION_2.iter().map(PathBuf::from).collect();
    paths.retain(|path| path.exists());
    // Distributions link from a JDK into a folder that bears its version.
    let settings = fs::read_dir("/etc").inspect_err(shortage::note).into_iter().flatten().flatten();
    let java = settings.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"java"));
    let java = java.map(|it| it.path());
    paths.extend(java.filter(|it| !it.join("management/jmxremote.password").exists()));
    let maven = fs::read_to_string(MAVEN_SETTINGS).inspect_err(shortage::note);
    paths.extend(maven.is_ok_and(|it| !has_credentials(&it)).then(|| MAVEN_SETTINGS.into()));
    paths
}

/// The file as it ships has examples of them, in comments.
fn has_credentials(settings: &str) -> bool {
    let mut parts = settings.split("<!--");
    let first = parts.next().into_iter();
    let mut live = first.chain(parts.map(|part| part.split_once("-->").map_or(part, |it| it.1)));
    let signs = ["<server>", "<password", "<properties", "@"];
    live.any(|text| signs.iter().any(|sign| text.contains(sign)))
}

#[cfg(test)]
mod tests {
    use super::has_credentials;

    #[test]
    fn only_credentials_outside_comments_count() {
        let server = "<server><password>p</password></server>";
        assert!(!has_credentials(&format!("<servers><!-- {server} --></servers>")));
        assert!(has_credentials(&format!("<servers><!-- one -->{server}</servers>")));
        assert!(has_credentials("<mirror><url>https://user:p@example.com</url></mirror>"));
    }
}
