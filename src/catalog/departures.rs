//! Tools whose files have just stopped offering them, and which may be back in a moment.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use super::snapshot::REAPPEAR_WITHIN;
use crate::model::names::ToolName;

pub(super) struct Departures {
    /// With when each went.
    gone: HashMap<ToolName, Instant>,
    last_change: Instant,
    /// However long the files keep changing.
    patience: Duration,
}

impl Departures {
    pub(super) fn new(patience: Duration) -> Self {
        Self { gone: HashMap::new(), last_change: Instant::now(), patience }
    }

    pub(super) fn note_change(&mut self) {
        self.last_change = Instant::now();
    }

    pub(super) fn add(&mut self, name: &ToolName) {
        self.gone.entry(name.clone()).or_insert_with(Instant::now);
        self.note_change();
    }

    /// Those that are worth waiting for.
    pub(super) fn unsettled(
        &mut self,
        is_back: impl Fn(&ToolName) -> bool,
        is_scanning: bool,
    ) -> HashSet<ToolName> {
        let is_changing = is_scanning || self.last_change.elapsed() < REAPPEAR_WITHIN;
        self.gone
            .retain(|name, since| is_changing && since.elapsed() < self.patience && !is_back(name));
        self.gone.keys().cloned().collect()
    }

    /// When to ask again, if nothing happens before.
    pub(super) fn due(&self, is_scanning: bool) -> Option<Instant> {
        let given_up = *self.gone.values().min()? + self.patience;
        Some(if is_scanning { given_up } else { given_up.min(self.last_change + REAPPEAR_WITHIN) })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(10);

    fn one_gone() -> Departures {
        let mut departures = Departures::new(PATIENCE);
        departures.add(&"Tool".parse().unwrap());
        departures
    }

    #[tokio::test(start_paused = true)]
    async fn a_tool_is_awaited_until_it_is_back_or_the_files_are_quiet() {
        assert!(one_gone().unsettled(|_| true, false).is_empty());
        let mut departures = one_gone();
        advance(REAPPEAR_WITHIN / 2).await;
        departures.note_change();
        advance(REAPPEAR_WITHIN / 2).await;
        assert_eq!(departures.unsettled(|_| false, false).len(), 1);
        tokio::time::sleep_until(departures.due(false).unwrap()).await;
        assert!(departures.unsettled(|_| false, false).is_empty());
        assert_eq!(departures.due(false), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_scan_that_hangs_is_awaited_only_so_long() {
        let mut departures = one_gone();
        advance(PATIENCE / 2).await;
        assert_eq!(departures.unsettled(|_| false, true).len(), 1);
        assert_eq!(departures.due(true), Some(Instant::now() + PATIENCE / 2));
        advance(PATIENCE / 2).await;
        assert!(departures.unsettled(|_| false, true).is_empty());
    }
}
