//! What of the network a role's processes may reach.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Network {
    #[default]
    Open,
    /// Outgoing TCP to these, and name lookups.
    Ports(Vec<u16>),
    Closed,
}
