//! Small helpers for what threads share.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// A panic costs the one request that caused it. Poisoning would make it cost all that follow.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value for each key, such as a tenant or a digest, which lasts for as long as someone holds it.
pub(crate) struct PerKey<T>(Mutex<BTreeMap<String, Weak<T>>>);

impl<T> PerKey<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn get(&self, key: &str, make: impl FnOnce() -> T) -> Arc<T> {
        let Ok(value) = self.try_get::<Infallible>(key, || Ok(make()));
        value
    }

    pub(crate) fn try_get<E>(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let mut all = lock(&self.0);
        if let Some(value) = all.get(key).and_then(Weak::upgrade) {
            return Ok(value);
        }
        // Seldom enough that thousands of keys do not take quadratic time.
        if all.len().is_power_of_two() {
            all.retain(|_, value| value.strong_count() > 0);
        }
        let value = Arc::new(make()?);
        all.insert(key.to_owned(), Arc::downgrade(&value));
        Ok(value)
    }
}
