//! `rate:NAME` holds the microsecond, by Redis's clock, at which that bucket will be full again.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Script, ScriptInvocation};

use super::{Store, Unavailable};

/// Each bucket has two arguments: what a call costs, and its period.
static CHARGE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local time = redis.call('TIME')
        local now, full_at = time[1] * 1e6 + time[2], {}
        for i, key in ipairs(KEYS) do
            local cost, period = tonumber(ARGV[2 * i - 1]), tonumber(ARGV[2 * i])
            local stored = math.max(tonumber(redis.call('GET', key) or 0), now)
            if stored > now + period then -- A reload has shortened the period.
                stored = now + period
                redis.call('SET', key, string.format('%d', stored), 'KEEPTTL')
            end
            full_at[i] = stored + cost
            local wait = full_at[i] - now - period
            if cost > 0 and wait > 0 then return {i - 1, wait} end
        end
        for i, key in ipairs(KEYS) do
            local lasts = math.max(math.ceil((full_at[i] - now) / 1000), 1)
            redis.call('SET', key, string.format('%d', full_at[i]), 'PX', string.format('%d', lasts))
        end
        return false",
    )
});

pub(crate) struct Bucket {
    pub(crate) name: String,
    /// How long one call takes to come back.
    pub(crate) cost: Duration,
    pub(crate) period: Duration,
}

/// Takes one call from every bucket, or else says which is empty, and for how long.
pub(crate) async fn spend(
    store: &Store,
    buckets: &[Bucket],
) -> Result<Option<(usize, Duration)>, Unavailable> {
    let empty: Option<(usize, u64)> = store.script(&charge(store, buckets, 1)).await?;
    Ok(empty.map(|(index, wait)| (index, Duration::from_micros(wait))))
}

pub(crate) async fn refund(store: &Store, buckets: &[Bucket]) -> Result<(), Unavailable> {
    store.script(&charge(store, buckets, -1)).await
}

fn charge(store: &Store, buckets: &[Bucket], calls: i128) -> ScriptInvocation<'static> {
    let mut script = CHARGE.prepare_invoke();
    for Bucket { name, cost, period } in buckets {
        script.key(store.key(&format!("rate:{name}")));
        script.arg(calls * cost.as_micros().cast_signed()).arg(period.as_micros());
    }
    script
}
