//! What a job's processes may touch. The default confines nothing.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::Network;

/// What ordinary programs read. A file that exists but is denied is often fatal to them.
#[rustfmt::skip]
pub(super) const SYSTEM_READ: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store",
    "/etc/alternatives", "/etc/ca-certificates", "/etc/crypto-policies", "/etc/debian_version",
    "/etc/fonts", "/etc/gai.conf", "/etc/gitattributes", "/etc/gitconfig", "/etc/group",
    "/etc/host.conf", "/etc/hosts", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types",
    "/etc/nsswitch.conf", "/etc/os-release", "/etc/passwd", "/etc/pki/ca-trust",
    "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/protocols",
    "/etc/python3", "/etc/resolv.conf", "/etc/services", "/etc/ssl/cert.pem", "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf", "/etc/timezone",
    "/dev/random", "/dev/urandom",
    "/proc/cpuinfo", "/proc/loadavg", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu",
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Confinement {
    /// With this, the processes also lose their capabilities and their reach over other processes.
    pub(crate) files: Option<Files>,
    pub(crate) network: Network,
    /// Bytes of data for each process.
    pub(crate) memory: Option<u64>,
}

/// Each path grants all that is beneath it, on top of [`SYSTEM_READ`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Files {
    /// Already resolved. One that has become a symbolic link since grants nothing.
    pub(crate) read: Vec<PathBuf>,
    /// Likewise. These can be read too.
    pub(crate) write: Vec<PathBuf>,
    /// Readable folders of programs, which are not expected to change.
    pub(crate) programs: Vec<PathBuf>,
    /// `chmod`, `utime` and the like. The kernel can allow them only everywhere or nowhere.
    pub(crate) changes_metadata: bool,
    /// `/dev/shm`, which `multiprocessing` needs and every process of the machine shares.
    pub(crate) shared_memory: bool,
}

impl Files {
    /// `path` must be resolved.
    pub(crate) fn can_read(&self, path: &Path) -> bool {
        self.readable().any(|grant| path.starts_with(grant))
    }

    pub(crate) fn readable(&self) -> impl Iterator<Item = &Path> {
        let granted = self.read.iter().chain(&self.write).chain(&self.programs);
        granted.map(PathBuf::as_path).chain(SYSTEM_READ.iter().map(Path::new))
    }

    /// `path` must be resolved.
    pub(crate) fn can_write(&self, path: &Path) -> bool {
        self.write.iter().any(|grant| path.starts_with(grant))
    }
}
