//! `questions:ASKER` lists the open approvals, oldest first, each as `ID CALL EXPIRY`.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Script;

use super::{Store, Unavailable};

static OPEN: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local expiry = redis.call('TIME')[1] + ARGV[3]
        redis.call('RPUSH', KEYS[1], string.format('%s %s %d', ARGV[1], ARGV[2], expiry))
        redis.call('LTRIM', KEYS[1], -ARGV[4], -1)
        redis.call('EXPIRE', KEYS[1], ARGV[3])",
    )
});

static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for _, entry in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do
            local id, call, expiry = string.match(entry, '^(%S+) (%S+) (%d+)$')
            if id == ARGV[1] then
                redis.call('LREM', KEYS[1], 1, entry)
                return tonumber(redis.call('TIME')[1]) < tonumber(expiry) and call
            end
        end
        return false",
    )
});

/// One asker's open questions.
pub(crate) struct OpenApprovals<'a> {
    store: &'a Store,
    key: String,
}

impl<'a> OpenApprovals<'a> {
    pub(crate) fn of(store: &'a Store, asker: &str) -> Self {
        Self { store, key: store.key(&format!("questions:{asker}")) }
    }

    /// Keeps only the `most` newest. Neither `id` nor `call` may hold a space.
    pub(crate) async fn open(
        &self,
        id: &str,
        call: &str,
        lasts: Duration,
        most: usize,
    ) -> Result<(), Unavailable> {
        let mut script = OPEN.key(&self.key);
        self.store.script(script.arg(id).arg(call).arg(lasts.as_secs()).arg(most)).await
    }

    /// Gives the digest of the question's call to the first who asks, and to no one else.
    pub(crate) async fn take(&self, id: &str) -> Result<Option<String>, Unavailable> {
        self.store.script(TAKE.key(&self.key).arg(id)).await
    }
}
