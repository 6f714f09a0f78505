//! Shares the slots between tenants: a free one goes to the tenant that has the fewest.

use std::collections::{BTreeMap, HashMap};

use tokio::sync::oneshot;

use super::Quotas;
use crate::model::TenantRole;
use crate::model::names::{RoleName, TenantName};

/// A tenant with no `concurrency` of its own holds at most this many for each slot that is free.
/// So one takes three quarters, the next as much of the rest, and a newcomer finds a slot.
const HELD_PER_FREE_SLOT: usize = 3;

#[derive(Default)]
pub(super) struct Queue {
    /// Only those with a call that runs or waits.
    tenants: HashMap<TenantName, TenantQueue>,
    running: usize,
    /// Numbers tickets and turns alike.
    clock: u64,
}

#[derive(Default)]
struct TenantQueue {
    running: HashMap<RoleName, usize>,
    /// By ticket, and so in order of arrival.
    waiting: BTreeMap<u64, Waiter>,
    last_turn: u64,
}

struct Waiter {
    role: RoleName,
    limits: Quotas,
    turn: oneshot::Sender<()>,
}

impl Queue {
    /// A ticket, and the signal that its turn has come.
    pub(super) fn join(
        &mut self,
        tenant_role: &TenantRole,
        limits: Quotas,
    ) -> (u64, oneshot::Receiver<()>) {
        self.clock += 1;
        let (ticket, (turn, signal)) = (self.clock, oneshot::channel());
        let waiter = Waiter { role: tenant_role.role.clone(), limits, turn };
        self.tenants.entry(tenant_role.tenant.clone()).or_default().waiting.insert(ticket, waiter);
        while self.start_next().is_some() {}
        (ticket, signal)
    }

    /// Whether `ticket` was waiting or running.
    pub(super) fn leave(&mut self, tenant_role: &TenantRole, ticket: u64) {
        let Some(lane) = self.tenants.get_mut(&tenant_role.tenant) else { return };
        if lane.waiting.remove(&ticket).is_none() {
            lane.running.entry(tenant_role.role.clone()).and_modify(|running| *running -= 1);
            self.running -= 1;
        }
        if lane.waiting.is_empty() && lane.total() == 0 {
            self.tenants.remove(&tenant_role.tenant);
        }
        while self.start_next().is_some() {}
    }

    pub(super) fn waiting(&self, tenant: &TenantName) -> usize {
        self.tenants.get(tenant).map_or(0, |lane| lane.waiting.len())
    }

    pub(super) fn load(&self) -> (usize, usize) {
        (self.running, self.tenants.values().map(|lane| lane.waiting.len()).sum())
    }

    fn start_next(&mut self) -> Option<()> {
        let ready = self
            .tenants
            .values_mut()
            .filter_map(|lane| Some((lane.first_ready(self.running)?, lane)));
        let (ticket, lane) =
            ready.min_by_key(|(ticket, lane)| (lane.total(), lane.last_turn, *ticket))?;
        let waiter = lane.waiting.remove(&ticket)?;
        *lane.running.entry(waiter.role).or_default() += 1;
        self.running += 1;
        self.clock += 1;
        lane.last_turn = self.clock;
        // A waiter that has just given up is about to leave, which frees the slot.
        let _ = waiter.turn.send(());
        Some(())
    }
}

impl TenantQueue {
    fn total(&self) -> usize {
        self.running.values().sum()
    }

    /// A call whose role is at its limit does not hold up the tenant's other roles.
    fn first_ready(&self, running_in_all: usize) -> Option<u64> {
        let below = |running, limit: Option<usize>| limit.is_none_or(|limit| running < limit);
        let total = self.total();
        let has_room = |limits: &Quotas| {
            let free = limits.concurrency.saturating_sub(running_in_all);
            let fair_share = limits.is_shared.then_some(HELD_PER_FREE_SLOT * free);
            free > 0 && below(total, limits.tenant.concurrency.or(fair_share))
        };
        let mut candidates = self.waiting.iter().take_while(|(_, waiter)| has_room(&waiter.limits));
        let in_role = |role| self.running.get(role).copied().unwrap_or(0);
        candidates
            .find(|(_, it)| below(in_role(&it.role), it.limits.role.concurrency))
            .map(|(&ticket, _)| ticket)
    }
}
