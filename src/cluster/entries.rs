//! Plain entries, each of which may expire.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, Script};

use super::{Store, Unavailable};

static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("local value = redis.call('GET', KEYS[1]) redis.call('DEL', KEYS[1]) return value")
});

static RELEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end")
});

impl Store {
    pub(crate) async fn get(&self, name: &str) -> Result<Option<String>, Unavailable> {
        self.command(&Cmd::get(self.key(name))).await
    }

    pub(crate) async fn set(
        &self,
        name: &str,
        value: &str,
        lasts: Option<Duration>,
    ) -> Result<(), Unavailable> {
        let mut set = Cmd::set(self.key(name), value);
        self.command(set.arg(lasts.map(|it| ("EX", it.as_secs())))).await
    }

    /// Gives it to the first who asks, and to no one else.
    pub(crate) async fn take(&self, name: &str) -> Result<Option<String>, Unavailable> {
        self.script(&TAKE.key(self.key(name))).await
    }

    /// Says whether nobody held `name`, which `holder` then does.
    pub(crate) async fn claim(
        &self,
        name: &str,
        holder: &str,
        lasts: Duration,
    ) -> Result<bool, Unavailable> {
        let mut set = Cmd::set(self.key(name), holder);
        self.command(set.arg("NX").arg("EX").arg(lasts.as_secs())).await
    }

    pub(crate) async fn release(&self, name: &str, holder: &str) -> Result<(), Unavailable> {
        self.script(RELEASE.key(self.key(name)).arg(holder)).await
    }
}
