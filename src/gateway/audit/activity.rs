//! A recent stretch of the trail as the console shows it: the newest lines, and a tally over time.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Event;
use super::entry::{Entry, Filter, Tally};
use super::reading::Reader;
use crate::sys::digest::sha256;
use crate::sys::lane::Lane;
use crate::sys::sync::lock;
use crate::sys::{os, time};

const MAX_ENTRIES: usize = 200;
/// A longer line is shown without its arguments.
const MAX_ENTRY_BYTES: usize = 8 << 10;
/// Queries whose place in the trail is kept, so that asking again reads only what is new.
const MAX_WINDOWS: usize = 16;
const MAX_STEPS: u64 = 60;
const STEP_SECONDS: [u64; 8] = [60, 300, 900, 1800, 3600, 10_800, 43_200, 86_400];
pub(crate) const LONGEST: Duration = Duration::from_secs(366 * 86_400);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Query {
    pub(crate) period: Duration,
    pub(crate) filter: Filter,
    /// These two narrow the lines, and not the tally.
    pub(crate) only_refused: bool,
    pub(crate) before: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// Tells the file from another replica's.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    trail: String,
    /// The newest comes first.
    entries: Vec<Value>,
    has_more: bool,
    step_seconds: u64,
    /// By the second at which each step begins.
    steps: Vec<(u64, Tally)>,
    damaged: u64,
}

#[derive(Default)]
pub(crate) struct Windows(Mutex<VecDeque<(Key, SharedWindow)>>);

/// With the tenants that may be seen. `None` is all, and the lines that have none.
type Key = (PathBuf, Option<Vec<String>>, Query);
type SharedWindow = Arc<Mutex<Option<Window>>>;

struct Window {
    reader: Reader,
    /// The oldest comes first, each with whether it is a refusal.
    lines: VecDeque<(String, bool)>,
    steps: BTreeMap<u64, Tally>,
}

impl Windows {
    pub(crate) async fn read(
        &self,
        path: &Path,
        tenants: Option<Vec<String>>,
        query: Query,
    ) -> io::Result<Activity> {
        let owner = tenants.iter().flatten().next().map_or("", String::as_str);
        let (lane, key) = (Lane::of(&format!("{owner}'s trail")), (path.into(), tenants, query));
        let window = {
            let mut all = lock(&self.0);
            let known = all.iter().position(|(its, _)| *its == key).and_then(|at| all.remove(at));
            let window = known.map(|(_, window)| window).unwrap_or_default();
            all.push_front((key.clone(), window.clone()));
            all.truncate(MAX_WINDOWS);
            window
        };
        lane.run(move || catch_up(&mut lock(&window), &key)).await?
    }
}

fn catch_up(window: &mut Option<Window>, (path, tenants, query): &Key) -> io::Result<Activity> {
    let period = query.period.min(LONGEST).as_secs();
    let fitting = STEP_SECONDS.into_iter().find(|step| period / step <= MAX_STEPS);
    let step = fitting.unwrap_or(7 * 86_400);
    let first = time::unix_seconds(SystemTime::now()).saturating_sub(period);
    let since = time::written(UNIX_EPOCH + Duration::from_secs(first));
    window.take_if(|it| it.reader.is_rotated());
    let Window { reader, lines, steps } = match window {
        Some(window) => window,
        None => match Reader::open(path) {
            Ok(reader) => {
                window.insert(Window { reader, lines: VecDeque::new(), steps: BTreeMap::new() })
            }
            Err(why) if why.kind() == io::ErrorKind::NotFound => {
                return Ok(Activity { step_seconds: step, ..Activity::default() });
            }
            Err(why) => return Err(why),
        },
    };
    let is_seen = |entry: &Entry<'_>| {
        tenants.as_ref().is_none_or(|all| all.iter().any(|it| it == entry.tenant))
    };
    let _ = reader.read(&since, |entry, line| {
        if entry.event != Event::Start && is_seen(entry) && query.filter.takes(entry) {
            if let Some(at) =
                humantime::parse_rfc3339(entry.time).ok().filter(|_| entry.is_last_of_call())
            {
                steps.entry(time::unix_seconds(at) / step * step).or_default().count(entry);
            }
            let is_early = query.before.as_deref().is_none_or(|before| entry.time < before);
            if is_early && (!query.only_refused || entry.is_refusal()) {
                lines.drain(..lines.len().saturating_sub(MAX_ENTRIES));
                lines.push_back((shortened(line), entry.is_refusal()));
            }
        }
        ControlFlow::Continue(())
    })?;
    let last = first + period + step;
    steps.retain(|&begins, _| begins + step > first && begins <= last);
    let entry = |(line, is_refusal): &(String, bool)| {
        let mut entry: Value = serde_json::from_str(line).ok()?;
        entry.as_object_mut()?.insert("refusal".to_owned(), (*is_refusal).into());
        (*entry["time"].as_str()? >= *since).then_some(entry)
    };
    let mut start = Vec::new();
    os::open_without_waiting(path)?.take(256).read_to_end(&mut start)?;
    Ok(Activity {
        trail: sha256(start),
        entries: lines.iter().rev().filter_map(entry).collect(),
        has_more: false,
        step_seconds: step,
        steps: steps.iter().map(|(&begins, &tally)| (begins, tally)).collect(),
        damaged: reader.damaged,
    })
}

impl Activity {
    /// Replicas on one machine may share a file, which counts once.
    pub(crate) fn merged(mut parts: Vec<Self>) -> Self {
        parts.sort_by(|one, other| one.trail.cmp(&other.trail));
        parts.dedup_by(|one, other| one.trail == other.trail);
        let (mut all, mut steps) = (Self::default(), BTreeMap::<_, Tally>::new());
        for part in parts {
            all.entries.extend(part.entries);
            (all.step_seconds, all.damaged) = (part.step_seconds, all.damaged + part.damaged);
            part.steps
                .iter()
                .for_each(|(begins, tally)| steps.entry(*begins).or_default().add(tally));
        }
        all.entries.sort_by(|one, other| other["time"].as_str().cmp(&one["time"].as_str()));
        all.has_more = all.entries.len() > MAX_ENTRIES;
        all.entries.truncate(MAX_ENTRIES);
        Self { steps: steps.into_iter().collect(), ..all }
    }
}

fn shortened(line: &str) -> String {
    if line.len() <= MAX_ENTRY_BYTES {
        return line.to_owned();
    }
    let Ok(mut fields) =
        serde_json::from_str::<BTreeMap<String, &serde_json::value::RawValue>>(line)
    else {
        return String::new();
    };
    fields.retain(|_, value| value.get().len() <= MAX_ENTRY_BYTES);
    serde_json::to_string(&fields).unwrap_or_default()
}
