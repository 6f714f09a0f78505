//! Carries the connections of processes that have a host list, and puts keys into their requests.
//!
//! The broker hands each connection over, with where it was aimed. Nothing here trusts its bytes.

mod authority;
mod connection;
mod dial;
mod dns;
mod greeting;
mod host_connection;
mod keys;
mod masking;
mod names;
mod outer_proxy;
mod own_servers;
mod proxy;
mod relay;
mod resolver;
mod serving;
mod session;
mod shared;
mod system_names;
mod tls;
mod trust_file;
mod websocket;

pub(super) use self::connection::{Broken, carry};
pub(super) use self::dns::{DNS_PORT, answer_datagrams, answer_stream};
pub(super) use self::names::Names;
pub(super) use self::own_servers::OwnPorts;
pub(super) use self::proxy::{
    PROXY_ADDRESS, serve as serve_as_proxy, variables as proxy_variables,
};
pub(super) use self::session::{Passage, Session};
pub(super) use self::shared::Egress;
