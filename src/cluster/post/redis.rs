//! `mailbox:ID` lists its letters. `mailboxes` scores each that is present by the millisecond, on
//! Redis's clock, of its last look.

use std::sync::LazyLock;

use redis::{Cmd, Script};

use super::{Mailbox, PRESENT_FOR};
use crate::cluster::{Store, Unavailable};

const NOW: &str = "local time = redis.call('TIME')
    local now = time[1] * 1000 + math.floor(time[2] / 1000)
    ";

static COLLECT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{NOW}if ARGV[3] == '1' then
            redis.call('ZADD', KEYS[2], string.format('%d', now), ARGV[1])
            redis.call('PEXPIRE', KEYS[2], ARGV[2])
        end
        local letters = redis.call('LRANGE', KEYS[1], 0, -1)
        redis.call('DEL', KEYS[1])
        return letters"
    ))
});

static PRESENT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "{NOW}redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, string.format('%d', now - ARGV[1]))
        return redis.call('ZRANGE', KEYS[1], 0, -1)"
    ))
});

static SEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('RPUSH', KEYS[1], ARGV[1]) == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end",
    )
});

pub(super) async fn collect(
    store: &Store,
    own: Mailbox,
    is_present: bool,
) -> Result<Vec<String>, Unavailable> {
    let mut script = COLLECT.key(letters(store, own));
    script.key(all(store)).arg(own.to_string()).arg(PRESENT_FOR.as_millis()).arg(is_present);
    store.script(&script).await
}

pub(super) async fn present(store: &Store) -> Result<Vec<Mailbox>, Unavailable> {
    let names: Vec<String> =
        store.script(PRESENT.key(all(store)).arg(PRESENT_FOR.as_millis())).await?;
    Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
}

pub(super) async fn send(store: &Store, to: Mailbox, letter: &str) -> Result<(), Unavailable> {
    store.script(SEND.key(letters(store, to)).arg(letter).arg(PRESENT_FOR.as_millis())).await
}

pub(super) async fn leave(store: &Store, own: Mailbox) -> Result<(), Unavailable> {
    store.command(&Cmd::zrem(all(store), own.to_string())).await
}

fn letters(store: &Store, of: Mailbox) -> String {
    store.key(&format!("mailbox:{of}"))
}

fn all(store: &Store) -> String {
    store.key("mailboxes")
}
