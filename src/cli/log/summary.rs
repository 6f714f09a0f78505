//! The calls of each role and tool, counted.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cli::screen::{BAD, CAUTION, Screen, lasting, role_name};
use crate::cli::table::{Cell, Table};
use crate::gateway::audit::entry::{Entry, Tally};
use crate::sys::text::{escape_hidden, one_plain_line};

/// A caller can ask for any name. Past this many, new ones are counted together.
const MAX_TOOLS: usize = 10_000;
/// No tool has a longer name, but a caller may ask for one.
const WIDEST_TOOL: usize = 64;
const OTHERS: &str = "(others)";

/// By tenant, role and tool, with line breaks between them.
#[derive(Default)]
pub(super) struct Summary {
    tallies: BTreeMap<String, Tally>,
    key: String,
}

impl Summary {
    pub(super) fn count(&mut self, entry: &Entry<'_>) {
        let tool = entry.method.filter(|_| entry.tool.is_empty()).unwrap_or(&entry.tool);
        self.key.clear();
        self.key.extend([entry.tenant, "\n", entry.role, "\n", tool]);
        if let Some(tally) = self.tallies.get_mut(&self.key) {
            return tally.count(entry);
        }
        let key =
            if self.tallies.len() < MAX_TOOLS { self.key.clone() } else { format!("\n\n{OTHERS}") };
        self.tallies.entry(key).or_default().count(entry);
    }

    pub(super) fn as_json(&self) -> String {
        let row = |([tenant, role, tool], tally): ([&str; 3], &Tally)| {
            let Tally { calls, refused, failed, slowest_ms, .. } = *tally;
            json!({
                "tenant": tenant, "role": role, "tool": tool, "calls": calls, "refused": refused,
                "failed": failed, "mean_ms": mean(tally), "slowest_ms": slowest_ms,
            })
        };
        escape_hidden(&format!("{:#}", Value::from_iter(self.rows().map(row)))).into()
    }

    pub(super) fn as_table(&self, screen: Screen) -> String {
        if self.tallies.is_empty() {
            return "No call in the audit trail matches.".to_owned();
        }
        let mut all = Tally::default();
        self.tallies.values().for_each(|tally| all.add(tally));
        let mut table =
            Table::new(["ROLE", "TOOL", "CALLS", "REFUSED", "FAILED", "MEAN", "SLOWEST"]);
        for ([tenant, role, tool], tally) in self.rows().chain([(["", "all", ""], &all)]) {
            let count = |count: u64, style| {
                Cell::new(&count.to_string(), if count > 0 { style } else { Default::default() })
            };
            let took =
                |it: Option<u64>| Cell::plain(&it.map_or("-".to_owned(), |it| lasting(it.max(1))));
            table.add([
                Cell::plain(&role_name(tenant, role)),
                Cell::plain(&one_plain_line(tool)).clipped(WIDEST_TOOL),
                Cell::plain(&tally.calls.to_string()),
                count(tally.refused, BAD),
                count(tally.failed, CAUTION),
                took(mean(tally)),
                took(mean(tally).and(Some(tally.slowest_ms))),
            ]);
        }
        table.whole(screen)
    }

    fn rows(&self) -> impl Iterator<Item = ([&str; 3], &Tally)> {
        self.tallies.iter().map(|(key, tally)| {
            let mut names = key.splitn(3, '\n');
            (std::array::from_fn(|_| names.next().unwrap_or_default()), tally)
        })
    }
}

fn mean(tally: &Tally) -> Option<u64> {
    tally.total_ms.checked_div(tally.ran)
}
