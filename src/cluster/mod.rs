//! The store that replicas share: Redis or Valkey. Knows nothing of callers, tokens or tools.
//!
//! Keys and values are a stored format, which replicas of different releases read at once.

mod entries;
pub(crate) mod post;
pub(crate) mod questions;
pub(crate) mod rates;
pub(crate) mod revoked;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult,
    ScriptInvocation,
};
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::config::{Cluster, Config};
use crate::model::{Subject, TenantRole};
use crate::sys::digest::json_sha256;
use crate::sys::sync::lock;

const KEY_PREFIX: &str = "rappmcp:v1";
/// For one operation, with the connecting that it needs.
const TIMEOUT: Duration = Duration::from_secs(1);

/// Holds none of the library's or the server's own text, which can quote parts of the URL.
#[derive(Debug, thiserror::Error)]
#[error("the cluster's Redis {0}")]
pub(crate) struct Unavailable(String);

/// Keeps the store that the latest config names, and so its connection.
#[derive(Clone, Default)]
pub(crate) struct CurrentStore(Arc<Mutex<Option<Arc<Store>>>>);

impl CurrentStore {
    /// `None` for a config with no `[cluster]`.
    pub(crate) fn of(&self, config: &Config) -> Option<Arc<Store>> {
        let (named, mut current) = (config.cluster.as_ref()?, lock(&self.0));
        current.take_if(|store| {
            store.settings.url.expose_secret() != named.url.expose_secret()
                || store.settings.namespace != named.namespace
        });
        let new = || Arc::new(Store { settings: named.clone(), connection: Mutex::default() });
        Some(current.get_or_insert_with(new).clone())
    }
}

/// Connects on first use, and again after any failure.
pub(crate) struct Store {
    settings: Cluster,
    /// The library's own manager would keep a connection that has gone silent.
    connection: Mutex<Arc<OnceCell<MultiplexedConnection>>>,
}

impl Store {
    /// Writes, since a Redis that is full or read-only still answers a ping.
    pub(crate) async fn probe(&self) -> Result<(), Unavailable> {
        self.command(&Cmd::set_ex(self.key("probe"), 1, 10)).await
    }

    fn key(&self, name: &str) -> String {
        format!("{KEY_PREFIX}:{}:{name}", self.settings.namespace.as_str())
    }

    async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Unavailable> {
        self.attempt(|mut connection| async move { command.query_async(&mut connection).await })
            .await
    }

    async fn script<T: FromRedisValue>(
        &self,
        script: &ScriptInvocation<'_>,
    ) -> Result<T, Unavailable> {
        self.attempt(|mut connection| async move { script.invoke_async(&mut connection).await })
            .await
    }

    /// Never tries twice: an operation that failed may still have been carried out.
    async fn attempt<T, F: Future<Output = RedisResult<T>>>(
        &self,
        operation: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, Unavailable> {
        let used = lock(&self.connection).clone();
        let run = async { operation(used.get_or_try_init(|| self.connect()).await?.clone()).await };
        let why = match tokio::time::timeout(TIMEOUT, Box::pin(run)).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => describe(&error),
            Err(_) => format!("did not answer in {} s", TIMEOUT.as_secs()),
        };
        let mut current = lock(&self.connection);
        if Arc::ptr_eq(&current, &used) {
            *current = Arc::default();
        }
        Err(Unavailable(why))
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let untimed =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Client::open(self.settings.url.expose_secret())?
            .get_multiplexed_async_connection_with_config(&untimed)
            .await
    }
}

/// How keys name one subject within `tenant_role`, whatever characters its name holds.
pub(crate) fn key_of(tenant_role: &TenantRole, subject: &Subject) -> String {
    format!("{tenant_role}:{}", json_sha256(json!([subject.issuer, subject.name])))
}

fn describe(error: &RedisError) -> String {
    match error.code() {
        _ if error.kind() == ErrorKind::AuthenticationFailed => {
            "refused the user or password".to_owned()
        }
        Some(code) => format!("answered with the error {code}"),
        None if error.is_connection_refusal() => "refused the connection".to_owned(),
        None if error.is_connection_dropped() => "closed the connection".to_owned(),
        None if error.is_io_error() => {
            "cannot be reached at that address, or its certificate is not trusted".to_owned()
        }
        None => format!("cannot be used ({})", error.category()),
    }
}
