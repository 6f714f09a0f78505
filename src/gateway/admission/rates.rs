//! Rate limits, as the time at which each bucket will be full again.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::Busy;
use crate::config::Rate;
use crate::model::names::TenantName;
use crate::model::{Subject, TenantRole};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Bucket {
    Tenant(TenantName),
    Subject(TenantRole, Subject),
}

impl Bucket {
    pub(super) fn over(&self, rate: Rate, wait: Duration) -> Busy {
        let whose = if matches!(self, Self::Tenant(_)) { "tenant" } else { "role" };
        Busy::OverRate { whose, rate, wait }
    }
}

/// A full bucket needs no entry, so this holds only those used within their period.
#[derive(Default)]
pub(super) struct Rates(HashMap<Bucket, Instant>);

impl Rates {
    /// Takes one call from every bucket, or from none.
    pub(super) fn spend(&mut self, buckets: &[(Bucket, Rate)], now: Instant) -> Result<(), Busy> {
        let mut after = Vec::new();
        for (bucket, rate) in buckets {
            let stored = self.0.get_mut(bucket).map_or(now, |at| {
                // A reload may have shortened the period.
                *at = (*at).clamp(now, now + rate.period);
                *at
            });
            let full_at = stored + rate.cost();
            let wait = full_at.duration_since(now + rate.period);
            if !wait.is_zero() {
                return Err(bucket.over(*rate, wait));
            }
            after.push((bucket.clone(), full_at));
        }
        if self.0.len() + after.len() > self.0.capacity() {
            self.0.retain(|_, full_at| *full_at > now);
        }
        self.0.extend(after);
        Ok(())
    }

    pub(super) fn refund(&mut self, buckets: &[(Bucket, Rate)]) {
        for (bucket, rate) in buckets {
            if let Some(full_at) = self.0.get_mut(bucket) {
                *full_at = full_at.checked_sub(rate.cost()).unwrap_or(*full_at);
            }
        }
    }
}
