//! Bounds the memory that one tenant's large messages take up together, once they are parsed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytesize::ByteSize;

use crate::model::names::TenantName;
use crate::sys::json::{MAX_VALUES, Size, has_more_values};
use crate::sys::sync::lock;

const PER_TENANT: ByteSize = ByteSize::mib(512);
/// A full queue of these fits the budget, so they are not counted, and a cancellation always passes.
const SMALL: ByteSize = ByteSize::kib(512);
/// As measured: a call's text is held several times over, and each JSON value costs far more.
const BYTES_PER_BYTE: usize = 8;
const BYTES_PER_VALUE: usize = 256;

#[derive(Debug, thiserror::Error)]
pub(super) enum OverBudget {
    #[error(
        "this tenant's large messages in progress would take over {PER_TENANT} of memory, the limit; \
         send fewer at once"
    )]
    Together,
    #[error("the message holds more than the limit of {MAX_VALUES} JSON values; send less at once")]
    Alone,
}

#[derive(Clone, Default)]
pub(super) struct Budgets(Arc<Mutex<HashMap<TenantName, u64>>>);

/// Gives its bytes back when dropped.
pub(super) struct Share {
    budgets: Budgets,
    tenant: TenantName,
    bytes: u64,
}

impl Budgets {
    /// A tenant's only large message is always let in, unless it holds too many values.
    pub(super) fn take(
        &self,
        tenant: &TenantName,
        message: &[u8],
    ) -> Result<Option<Share>, OverBudget> {
        // Punctuation within strings counts too, which errs on the safe side.
        let size = Size::at_most(message);
        if has_more_values(message, MAX_VALUES) {
            return Err(OverBudget::Alone);
        }
        let bytes = (size.bytes * BYTES_PER_BYTE + size.values * BYTES_PER_VALUE) as u64;
        if bytes <= SMALL.as_u64() {
            return Ok(None);
        }
        let mut all = lock(&self.0);
        let held = all.entry(tenant.clone()).or_default();
        if *held > 0 && *held + bytes > PER_TENANT.as_u64() {
            return Err(OverBudget::Together);
        }
        *held += bytes;
        Ok(Some(Share { budgets: self.clone(), tenant: tenant.clone(), bytes }))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut all = lock(&self.budgets.0);
        all.entry(self.tenant.clone()).and_modify(|held| *held -= self.bytes);
        all.retain(|_, held| *held > 0);
    }
}
