//! The keys that outside issuers publish, fetched when they are needed and no more often.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jsonwebtoken::Header;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::AuthError;
use super::discovery::{discover, get};
use crate::config::KeySetPlace;
use crate::config::keys::VerifyingKey;
use crate::sys::sync::lock;

/// A retired key is refused after this at the latest, while its issuer can be reached.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// While it cannot, the last good keys serve this long.
const USABLE_FOR: Duration = Duration::from_secs(3600);
/// Anyone can send unknown key ids, and must not make us flood the issuer.
const REFETCH_GAP: Duration = Duration::from_secs(5);

type Keys = Arc<[VerifyingKey]>;

/// One entry for each issuer that a config has named.
#[derive(Default)]
pub(super) struct KeySets(Mutex<HashMap<KeySetPlace, Arc<KeySet>>>);

#[derive(Default)]
struct KeySet {
    last_good: Mutex<Option<(Keys, Instant)>>,
    /// Held while fetching, so that all who wait share one fetch.
    next_fetch: tokio::sync::Mutex<Option<Instant>>,
}

impl KeySets {
    pub(super) async fn keys_for(
        &self,
        place: &KeySetPlace,
        header: &Header,
    ) -> Result<Keys, AuthError> {
        let set = lock(&self.0).entry(place.clone()).or_default().clone();
        set.keys_for(header, fetch(place)).await
    }
}

impl KeySet {
    async fn keys_for(
        &self,
        header: &Header,
        fetch: impl Future<Output = Result<Keys, String>>,
    ) -> Result<Keys, AuthError> {
        let fitting =
            |age| self.younger_than(age).filter(|keys| keys.iter().any(|key| key.fits(header)));
        if let Some(keys) = fitting(FRESH_FOR) {
            return Ok(keys);
        }
        // A token that the old keys can settle does not queue behind a fetch.
        let mut next_fetch = match (self.next_fetch.try_lock(), fitting(USABLE_FOR)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => self.next_fetch.lock().await,
        };
        if fitting(FRESH_FOR).is_none()
            && next_fetch.is_none_or(|allowed| Instant::now() >= allowed)
        {
            // Set first too, since a caller that hangs up cancels the fetch.
            *next_fetch = Some(Instant::now() + REFETCH_GAP);
            let fetched = fetch.await;
            *next_fetch = Some(Instant::now() + REFETCH_GAP);
            match fetched {
                // The very first fetch does not count, so that a rotation just after it is seen.
                Ok(keys) if self.store(keys.clone()) => *next_fetch = None,
                Ok(_) => {}
                Err(why) => tracing::warn!("cannot fetch an issuer's keys: {why}"),
            }
        }
        self.younger_than(USABLE_FOR)
            .ok_or_else(|| AuthError::Unavailable("its issuer's keys cannot be fetched".to_owned()))
    }

    fn younger_than(&self, age: Duration) -> Option<Keys> {
        let last_good = lock(&self.last_good);
        last_good.as_ref().filter(|(_, at)| at.elapsed() < age).map(|(keys, _)| keys.clone())
    }

    /// Says whether these are the first.
    fn store(&self, keys: Keys) -> bool {
        lock(&self.last_good).replace((keys, Instant::now())).is_none()
    }
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<Value>,
}

async fn fetch(place: &KeySetPlace) -> Result<Keys, String> {
    let url = match place {
        KeySetPlace::At(url) => url.clone(),
        KeySetPlace::Discovered(issuer) => discover(issuer)
            .await?
            .jwks_uri
            .ok_or_else(|| format!("{issuer} names no `jwks_uri`; set `jwks_url`"))?,
    };
    // A kind of key that we do not know must not cost the others.
    let keys = get::<Published>(&url)
        .await?
        .keys
        .into_iter()
        .filter_map(|key| serde_json::from_value(key).ok());
    Ok(keys.filter_map(|key| VerifyingKey::from_jwk(&key)).collect())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use jsonwebtoken::Algorithm;
    use tokio::time::advance;

    use super::*;

    /// Whether there were keys to try, and whether the issuer was asked for them.
    async fn ask(set: &KeySet, algorithm: Algorithm, is_up: bool) -> (bool, bool) {
        let was_asked = Cell::new(false);
        let fetch = async {
            was_asked.set(true);
            let key = VerifyingKey::from_secret(&"k".repeat(32))?;
            if is_up { Ok([key].into()) } else { Err("down".to_owned()) }
        };
        (set.keys_for(&Header::new(algorithm), fetch).await.is_ok(), was_asked.get())
    }

    #[tokio::test(start_paused = true)]
    async fn keys_are_fresh_for_five_minutes_and_outlast_their_issuer_by_an_hour() {
        let set = KeySet::default();
        for (seconds, is_up, expected) in [
            (0, true, (true, true)),
            (299, true, (true, false)),
            (1, true, (true, true)),
            (3599, false, (true, true)),
            (1, false, (false, false)),
            (5, true, (true, true)),
        ] {
            advance(Duration::from_secs(seconds)).await;
            assert_eq!(ask(&set, Algorithm::HS256, is_up).await, expected, "after {seconds} s");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn unknown_keys_cause_one_fetch_in_five_seconds() {
        let set = KeySet::default();
        for (seconds, is_asked) in [(0, true), (0, true), (4, false), (1, true)] {
            advance(Duration::from_secs(seconds)).await;
            assert_eq!(ask(&set, Algorithm::RS256, true).await.1, is_asked, "after {seconds} s");
        }
    }
}
