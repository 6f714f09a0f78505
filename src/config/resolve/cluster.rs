//! Finds the store that replicas share. Connects to nothing.

use std::sync::Arc;

use super::Resolver;
use crate::ambient;
use crate::cluster::Store;
use crate::config::Auth;
use crate::config::file::ClusterTable;

impl Resolver<'_, '_> {
    /// No message quotes the URL, nor a name that may be one.
    pub(super) fn cluster(&mut self, table: &ClusterTable, auth: &mut Auth) -> Option<Arc<Store>> {
        let name = table.redis_url_env.get_ref();
        auth.secret_variables.push(name.clone());
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let store = if name.is_empty() || !name.bytes().all(is_name) {
            Err("`redis_url_env` takes the name of a variable, such as \"REDIS_URL\"; put the URL in that variable".to_owned())
        } else if let Some(url) = ambient::variable(name) {
            Store::new(url.trim(), table.namespace.clone().unwrap_or_default()).ok_or_else(|| {
                format!("{name} holds no Redis URL; write redis://:PASSWORD@HOST:PORT, or rediss:// for TLS, and percent-encode the password")
            })
        } else {
            Err(format!(
                "{name} is not set; set it to the URL of the Redis that the replicas share, or remove [cluster]"
            ))
        };
        store.map(Arc::new).map_err(|why| self.report.add(table.redis_url_env.span(), why)).ok()
    }
}
