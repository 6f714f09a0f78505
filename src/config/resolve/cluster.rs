//! Finds the store that replicas share. Connects to nothing.

use redis::IntoConnectionInfo;

use super::Resolver;
use crate::config::Auth;
use crate::config::Cluster;
use crate::config::file::ClusterTable;
use crate::sys::ambient;

impl Resolver<'_, '_> {
    /// No message quotes the URL, nor a name that may be one.
    pub(super) fn cluster(&mut self, table: &ClusterTable, auth: &mut Auth) -> Option<Cluster> {
        let name = table.redis_url_env.get_ref();
        auth.secret_variables.push(name.clone());
        let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let cluster = if name.is_empty() || !name.bytes().all(is_name) {
            Err("`redis_url_env` takes the name of a variable, such as \"REDIS_URL\"; put the URL in that variable".to_owned())
        } else if let Some(url) = ambient::variable(name) {
            let (url, namespace) = (url.trim(), table.namespace.clone().unwrap_or_default());
            url.into_connection_info().map(|_| Cluster { url: url.into(), namespace }).map_err(|_| {
                format!("{name} holds no Redis URL; write redis://:PASSWORD@HOST:PORT, or rediss:// for TLS, and percent-encode the password")
            })
        } else {
            Err(format!(
                "{name} is not set; set it to the URL of the Redis that the replicas share, or remove [cluster]"
            ))
        };
        cluster.map_err(|why| self.report.add(table.redis_url_env.span(), why)).ok()
    }
}
