//! So many a minute for each tenant, and none twice.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::sync::lock;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct PerMinute(Mutex<HashMap<String, HashMap<String, Instant>>>);

impl PerMinute {
    /// Whether `key` is new in this minute, and `tenant` has had fewer than `most`.
    pub(crate) fn admits(&self, tenant: &str, key: String, most: usize) -> bool {
        let mut all = lock(&self.0);
        let lately = all.entry(tenant.to_owned()).or_default();
        lately.retain(|_, at| at.elapsed() < MINUTE);
        let has_room = lately.len() < most && !lately.contains_key(&key);
        lately.extend(has_room.then(|| (key, Instant::now())));
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_tenant_gets_its_number_in_each_minute_and_none_twice() {
        let lately = PerMinute::default();
        let admitted =
            |tenant| (0..300).filter(|it| lately.admits(tenant, (it / 2).to_string(), 100)).count();
        assert_eq!([admitted("a"), admitted("a"), admitted("b")], [100, 0, 100]);
        tokio::time::advance(MINUTE).await;
        assert_eq!(admitted("a"), 100);
    }
}
