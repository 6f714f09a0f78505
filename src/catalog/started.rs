//! Finds the upstream servers that roles have started, in order to ask how they are.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::backends::upstream::{Health, Upstream};
use crate::config::{Config, Server};
use crate::model::TenantRole;
use crate::model::names::ServerName;
use crate::sys::sync::lock;

#[derive(Default)]
pub(super) struct Started(Mutex<HashMap<(TenantRole, ServerName), Weak<Upstream>>>);

pub(crate) struct ServerHealth {
    pub(crate) tenant_role: TenantRole,
    pub(crate) server: Arc<Server>,
    pub(crate) health: Health,
}

impl Started {
    pub(super) fn note(&self, tenant_role: &TenantRole, upstream: &Arc<Upstream>) {
        let mut all = lock(&self.0);
        all.retain(|_, upstream| upstream.strong_count() > 0);
        all.insert((tenant_role.clone(), upstream.server().name.clone()), Arc::downgrade(upstream));
    }

    /// Each server of each role, started or not.
    pub(super) fn health(&self, config: &Config) -> Vec<ServerHealth> {
        let mut found = Vec::new();
        for tenant_role in config.tenant_roles() {
            let role = config.tenant_role(&tenant_role).map(|(_, role)| role);
            for server in role.iter().flat_map(|role| &role.servers).map(|it| it.get_ref().clone())
            {
                let key = (tenant_role.clone(), server.name.clone());
                let upstream = lock(&self.0).get(&key).and_then(Weak::upgrade);
                let health = upstream.map(|it| it.health()).unwrap_or_default();
                found.push(ServerHealth { tenant_role: key.0, server, health });
            }
        }
        found
    }
}
