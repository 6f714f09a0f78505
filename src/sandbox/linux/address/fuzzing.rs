//! The broker reads an address as the kernel's own types lay it out, and `*` reaches no inner one.

use std::ffi::CStr;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;

use nix::libc;
use socket2::{SockAddr, SockAddrStorage};

use super::{ip_in, path_in};
use crate::model::network::{Destination, HostList, Scope};
use crate::sys::fuzzing::Check;

const ROOM: usize = size_of::<libc::sockaddr_storage>();
/// The kernel takes an IPv6 address without its scope, as RFC 2133 had it.
const SHORTEST_IPV6: usize = 24;

impl Check {
    pub(crate) fn socket_address(bytes: &[u8]) {
        let (bytes, mut storage) = (&bytes[..bytes.len().min(ROOM)], SockAddrStorage::zeroed());
        // SAFETY: any bytes are a storage, and it has room for every family.
        let theirs = unsafe {
            storage.view_as::<[u8; ROOM]>()[..bytes.len()].copy_from_slice(bytes);
            SockAddr::new(storage, ROOM as libc::socklen_t)
        };
        let ended = [bytes.get(2..).unwrap_or_default(), b"\0"].concat();
        let path = CStr::from_bytes_until_nul(&ended).unwrap().to_bytes();
        let path = Some(path).filter(|it| theirs.is_unix() && !it.is_empty());
        assert_eq!(path_in(bytes).map(|it| it.as_os_str().as_bytes()), path);

        let expected = theirs.as_socket().map(|it| SocketAddr::new(it.ip(), it.port()));
        let needed = match expected {
            Some(SocketAddr::V4(_)) => size_of::<libc::sockaddr_in>(),
            Some(SocketAddr::V6(_)) => SHORTEST_IPV6,
            None => size_of::<libc::sa_family_t>(),
        };
        match ip_in(bytes) {
            Ok(read) => assert_eq!(read, expected),
            Err(_) => return assert!(bytes.len() < needed),
        }
        expected.into_iter().for_each(check_reach);
    }
}

fn check_reach(address: SocketAddr) {
    let to = Destination::from(address);
    Check::host(&to.host);
    let Ok(any_host) = format!("*:{}", to.port).parse() else { return };
    let list = HostList { hosts: vec![any_host], ..HostList::default() };
    assert_eq!(list.allows(&to), list.may_dial(address));
    assert!(!(list.allows(&to) && is_inner(address.ip())), "`*` allows {address}");
    if let IpAddr::V4(address) = address.ip() {
        let [a, b, c, d] = address.octets();
        let forms = [
            format!("::ffff:{address}"),
            format!("64:ff9b::{address}"),
            format!("2002:{a:x}{b:02x}:{c:x}{d:02x}::1"),
        ];
        for form in forms {
            assert_eq!(Scope::of(form.parse().unwrap()), Scope::of(address.into()), "{form}");
        }
    }
}

/// As the standard library has it.
fn is_inner(address: IpAddr) -> bool {
    let is_inner_v4 = |it: Ipv4Addr| {
        it.is_private() || it.is_link_local() || it.is_broadcast() || it.is_loopback()
    };
    address.is_unspecified()
        || address.is_loopback()
        || address.is_multicast()
        || match address {
            IpAddr::V4(it) => is_inner_v4(it),
            IpAddr::V6(it) => {
                it.is_unique_local()
                    || it.is_unicast_link_local()
                    || it.to_ipv4().is_some_and(is_inner_v4)
            }
        }
}
