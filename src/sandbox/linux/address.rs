//! Reads the bytes of a socket's address, as a program gave them.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::libc;

/// `None` for another family.
pub(super) fn ip_in(bytes: &[u8]) -> Result<Option<SocketAddr>, Errno> {
    let part = |at: usize| bytes.get(at..).unwrap_or_default();
    let host = match u16::from_ne_bytes(*bytes.first_chunk().ok_or(Errno::EINVAL)?).into() {
        libc::AF_INET => part(4).first_chunk().map(|it| Ipv4Addr::from_octets(*it).into()),
        libc::AF_INET6 => part(8).first_chunk().map(|it| Ipv6Addr::from_octets(*it).into()),
        _ => return Ok(None),
    };
    let (host, port) = host.zip(part(2).first_chunk()).ok_or(Errno::EINVAL)?;
    Ok(Some(SocketAddr::new(host, u16::from_be_bytes(*port))))
}

/// `None` for another family, and for an abstract name.
pub(super) fn path_in(bytes: &[u8]) -> Option<&Path> {
    let (family, rest) = bytes.split_first_chunk()?;
    let path = rest.split(|&byte| byte == 0).next().filter(|path| !path.is_empty())?;
    (i32::from(u16::from_ne_bytes(*family)) == libc::AF_UNIX)
        .then(|| OsStr::from_bytes(path).as_ref())
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
