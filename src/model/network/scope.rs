//! Tells public addresses from the rest.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Public,
    /// This machine, or a network that is not routed on the internet.
    Private,
    /// Link-local, multicast or reserved, or a cloud's metadata service.
    Special,
}

impl Scope {
    pub(crate) fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [0 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] => Self::Special,
            // The metadata services of Alibaba Cloud and Azure.
            [100, 100, 100, 200] | [168, 63, 129, 16] => Self::Special,
            [10 | 127, ..] | [100, 64..128, ..] | [172, 16..32, ..] => Self::Private,
            [192, 168, ..] | [198, 18 | 19, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                Self::of_v4((u32::from(high) << 16 | u32::from(low)).into())
            }
            // The metadata services of AWS and Google Cloud, and Teredo's tunnels.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] | [0x2001, 0, ..] => Self::Special,
            [0, 0, 0, 0, 0, 0, 0, 1] | [0xfc00..0xfe00, ..] => Self::Private,
            [0x2000..0x4000, ..] => Self::Public,
            _ => Self::Special,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Scope;

    #[test]
    fn an_address_has_the_same_scope_in_every_form() {
        let cases = [
            (Scope::Public, "8.8.8.8 172.32.0.1 100.128.0.1 203.0.113.9 2606:4700::1"),
            (Scope::Public, "::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1"),
            (Scope::Private, "127.0.0.2 10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 198.19.0.1"),
            (Scope::Private, "::1 fd12::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::1"),
            (Scope::Special, "0.0.0.0 169.254.169.254 168.63.129.16 224.0.0.1 255.255.255.255"),
            (Scope::Special, ":: ::10.0.0.1 fe80::1 ff02::1 fd00:ec2::254 ::ffff:169.254.0.1"),
        ];
        for (scope, addresses) in cases {
            for address in addresses.split(' ') {
                assert_eq!(Scope::of(address.parse().unwrap()), scope, "{address}");
            }
        }
    }
}
