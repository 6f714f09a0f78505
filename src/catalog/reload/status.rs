//! Tells the operator what a reload has left behind: in the log once, and in the metrics throughout.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::hold_back::HeldBack;
use crate::config::Problems;
use crate::model::names::{RoleName, TenantName};
use crate::sys::sync::lock;
use crate::sys::text::printable;

const KEEPING: &str = "keeping the last good config";

#[derive(Clone, Default)]
pub(crate) struct ReloadStatus {
    /// Whether the config on disk is not the one in use.
    pub(crate) is_stale: bool,
    pub(crate) held_back: BTreeSet<TenantName>,
    pub(crate) applied: u64,
    /// Retries that find the same problems do not count.
    pub(crate) refused: u64,
}

pub(super) struct Reporter {
    shown: Arc<Mutex<ReloadStatus>>,
    is_stale: bool,
    held_back: HeldBack,
    /// The problems of the last attempt.
    logged: BTreeSet<String>,
}

impl Reporter {
    pub(super) fn new(shown: Arc<Mutex<ReloadStatus>>) -> Self {
        Self { shown, is_stale: false, held_back: HeldBack::new(), logged: BTreeSet::new() }
    }

    pub(super) fn is_behind(&self) -> bool {
        self.is_stale || !self.held_back.is_empty()
    }

    pub(super) fn forget_logged(&mut self) {
        self.logged.clear();
    }

    pub(super) fn show_status(&self) {
        let mut shown = lock(&self.shown);
        (shown.is_stale, shown.held_back) =
            (self.is_stale, self.held_back.keys().cloned().collect());
    }

    pub(super) fn report_writer(&mut self, role: &RoleName, has_changed: bool) {
        self.is_stale |= has_changed;
        self.show_status();
        self.log_problems(&Problems::one(format!(
            "the role {role} can write the config, so it is not reloaded; check it, then restart"
        )));
    }

    /// `held_back` is `None` when nothing loaded, which leaves every tenant as it was.
    pub(super) fn report(&mut self, refused: &Problems, held_back: Option<HeldBack>, is_new: bool) {
        let was_stale = std::mem::replace(&mut self.is_stale, !refused.0.is_empty());
        let were_held = held_back.map(|now| std::mem::replace(&mut self.held_back, now));
        self.show_status();
        self.log_problems(refused);
        lock(&self.shown).applied += u64::from(is_new);
        if !self.is_stale && (is_new || was_stale) {
            tracing::info!("reloaded the config");
        } else if is_new {
            tracing::info!("reloaded the env files and keys of the last good config");
        }
        let were_held = were_held.iter().flat_map(HeldBack::keys);
        for tenant in were_held.filter(|tenant| !self.held_back.contains_key(*tenant)) {
            tracing::info!(%tenant, "the tenant {tenant} is no longer held back");
        }
    }

    pub(super) fn report_stuck(&self, waited: Duration) {
        lock(&self.shown).is_stale = true;
        tracing::error!(
            "{KEEPING}: a reload has taken over {} s, so another is tried; look for a file system \
             or an interpreter that does not answer",
            waited.as_secs()
        );
    }

    pub(super) fn report_ended(&self, error: &impl Display) {
        lock(&self.shown).is_stale = true;
        tracing::error!("{KEEPING} until a restart, since reloading failed: {error}");
    }

    fn log_problems(&mut self, refused: &Problems) {
        let before = std::mem::take(&mut self.logged);
        let mut news = |line: String| {
            let line = printable(&line);
            (self.logged.insert(line.clone()) && !before.contains(&line)).then_some(line)
        };
        for line in refused.0.iter().filter_map(|problem| news(format!("{KEEPING}: {problem}"))) {
            tracing::error!("{line}");
        }
        for (tenant, hold) in &self.held_back {
            let fate = if hold.is_served { &format!("{KEEPING} of") } else { "not serving" };
            let lines =
                hold.problems.0.iter().map(|it| format!("{fate} the tenant {tenant}: {it}"));
            lines.filter_map(&mut news).for_each(|line| tracing::error!(%tenant, "{line}"));
        }
        lock(&self.shown).refused += u64::from(!self.logged.is_subset(&before));
    }
}
