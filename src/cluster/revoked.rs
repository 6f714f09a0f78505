//! `revoked` is a hash from a token's or a subject's digest to its record, with two more fields: `since`, the
//! millisecond at which it was made, and `stamp`, which every addition changes.
//!
//! Being one key, it is lost whole or not at all, so a loss cannot go unnoticed.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, Script};

use super::{Store, Unavailable};

/// How often each replica compares the hash with its files.
pub(crate) const COMPARE_EVERY: Duration = Duration::from_millis(500);
/// A new hash is not believed until every replica has had time to put back what it holds.
const REFILL_TIME: Duration = Duration::from_secs(2);

/// Makes the hash if it is missing, and keeps it for as long as it is in use.
const PRELUDE: &str = "local time, key = redis.call('TIME'), KEYS[1]
    local now = time[1] * 1000 + math.floor(time[2] / 1000)
    if redis.call('HEXISTS', key, 'since') == 0 then
        redis.call('HSET', key, 'since', string.format('%d', now), 'stamp', time[1] .. time[2])
    end
    if redis.call('TTL', key) < 86400 then redis.call('EXPIRE', key, 2 * 86400) end
    ";

static LOOK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{PRELUDE}local found = {{}}
        for i, digest in ipairs(ARGV) do found[i] = redis.call('HEXISTS', key, digest) end
        return {{found, math.abs(now - redis.call('HGET', key, 'since')), redis.call('HGET', key, 'stamp')}}"
    ))
});

static ADD: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{PRELUDE}redis.call('HSET', key, 'stamp', ARGV[1], unpack(ARGV, 3))
        if redis.call('TTL', key) < tonumber(ARGV[2]) then redis.call('EXPIRE', key, ARGV[2]) end"
    ))
});

pub(crate) struct Entry {
    pub(crate) digest: String,
    pub(crate) record: Vec<u8>,
}

pub(crate) async fn contains(store: &Store, digests: &[String]) -> Result<Vec<bool>, Unavailable> {
    for _ in 0..2 {
        let (found, age, _) = look(store, digests).await?;
        if age >= REFILL_TIME || !found.contains(&false) {
            return Ok(found);
        }
        tokio::time::sleep(REFILL_TIME - age + Duration::from_millis(50)).await;
    }
    Err(Unavailable("keeps losing the revocations; set `maxmemory-policy noeviction`".to_owned()))
}

/// Differs from the last one whenever the hash has gained an entry, or been lost.
pub(crate) async fn stamp(store: &Store) -> Result<String, Unavailable> {
    Ok(look(store, &[]).await?.2)
}

/// The hash then lasts for at least `seconds`.
pub(crate) async fn add(store: &Store, entries: &[Entry], seconds: u32) -> Result<(), Unavailable> {
    let mut script = ADD.key(key(store));
    script.arg(uuid::Uuid::new_v4().to_string()).arg(seconds);
    for entry in entries {
        script.arg(&entry.digest).arg(&entry.record);
    }
    store.script(&script).await
}

/// With the names of its two other fields.
pub(crate) async fn digests(store: &Store) -> Result<HashSet<String>, Unavailable> {
    store.command(&Cmd::hkeys(key(store))).await
}

pub(crate) async fn entries(store: &Store, digests: &[String]) -> Result<Vec<Entry>, Unavailable> {
    let records: Vec<Option<Vec<u8>>> =
        store.command(redis::cmd("HMGET").arg(key(store)).arg(digests)).await?;
    let pairs = digests.iter().cloned().zip(records);
    Ok(pairs.filter_map(|(digest, record)| Some(Entry { digest, record: record? })).collect())
}

pub(crate) async fn remove(store: &Store, digests: &[String]) -> Result<(), Unavailable> {
    store.command(&Cmd::hdel(key(store), digests)).await
}

async fn look(
    store: &Store,
    digests: &[String],
) -> Result<(Vec<bool>, Duration, String), Unavailable> {
    let (found, age, stamp) = store.script(LOOK.key(key(store)).arg(digests)).await?;
    Ok((found, Duration::from_millis(age), stamp))
}

fn key(store: &Store) -> String {
    store.key("revoked")
}
