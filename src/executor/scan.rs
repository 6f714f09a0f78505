//! The job of loading a Python file to learn its tools.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::frame::Frame;
use super::packages::Learned;
use super::running::Job;
use super::{Executor, WorkerError, frame};
use crate::model::network::Traffic;
use crate::model::{Python, Secrets, call_variables};
use crate::sandbox::ProcessSpec;
use crate::sys::lane::busy_for;
use crate::sys::os::cores;
use crate::sys::sync::PerKey;

/// Room for the bytecode of the largest agent file, and its metadata.
const MAX_REPORT_BYTES: usize = 48 << 20;
/// A scan that takes longer is probably waiting, not computing, and lets another start.
const BUSY_FOR: Duration = Duration::from_millis(300);

#[derive(Debug, Serialize)]
pub(crate) struct PythonFile {
    pub(crate) path: PathBuf,
    /// The served folder that holds it.
    pub(crate) root: PathBuf,
    /// Whether to look in it for agent classes.
    pub(crate) classes: bool,
    /// Whether to look in it for a `TOOLS` table.
    pub(crate) table: bool,
    /// Under a lock, the digests of the only files in `root` that may be loaded.
    pub(crate) locked: Option<Arc<BTreeMap<String, String>>>,
    /// Whether its workers are kept.
    pub(crate) reuse: bool,
    /// Whether `sync` has yet to install what its header asks for.
    pub(crate) is_unsynced: bool,
    #[serde(skip)]
    pub(crate) python: Python,
    /// Modules that it seems to import. Workers load the standard ones ahead of time.
    #[serde(skip)]
    pub(crate) imports: Arc<Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ScanReport {
    pub(crate) findings: Findings,
    pub(crate) packages: Option<Learned<PathBuf>>,
    /// Other files and folders whose change calls for another scan.
    pub(crate) depends_on: Vec<PathBuf>,
    /// The files that it has read besides, but for the interpreter's. `None` for too many to watch.
    pub(crate) data: Option<Vec<PathBuf>>,
    /// Those that it has read. `*` stands for all.
    pub(crate) variables: Vec<String>,
    /// Whether its working directory has mattered.
    #[serde(default)]
    pub(crate) is_local: bool,
    #[serde(skip)]
    pub(crate) bytecode: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub(crate) tools: Vec<Declared>,
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) requires_env: Vec<String>,
    /// Why each call pays for an import.
    pub(crate) slowness: Option<Slowness>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Slowness {
    pub(crate) line: Option<usize>,
    pub(crate) reason: String,
}

/// A tool as its author declared it, not yet checked.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub(crate) entry: String,
    pub(crate) name: Value,
    pub(crate) description: Value,
    pub(crate) parameters: Value,
    pub(crate) read_only: bool,
    pub(crate) context: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Skipped {
    pub(crate) line: Option<usize>,
    pub(crate) reason: String,
    pub(crate) fault: Option<SkipCause>,
}

/// The reasons for a skip that editing the file would not mend.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SkipCause {
    MissingPackage,
    NoTable,
    Lock,
}

#[derive(Serialize)]
struct Request<'a> {
    scan: Order<'a>,
}

#[derive(Serialize)]
struct Order<'a> {
    #[serde(flatten)]
    file: &'a PythonFile,
    imports: &'a [String],
    call_variables: [&'static str; 6],
}

/// A scan's answer, which may be long to parse.
pub(crate) struct RawReport(Frame);

impl RawReport {
    pub(crate) fn parse(self, secrets: &Secrets) -> Result<ScanReport, WorkerError> {
        let (mut report, bytecode): (ScanReport, _) = self.0.decode()?;
        report.findings.mask(secrets);
        Ok(ScanReport { bytecode, ..report })
    }
}

impl Findings {
    /// A description or an error may quote the role's variables.
    pub(crate) fn mask(&mut self, secrets: &Secrets) {
        let redacted = secrets.redacted();
        for Declared { name, description, parameters, context, .. } in &mut self.tools {
            [name, description, parameters].into_iter().for_each(|it| redacted.mask_value(it));
            *context = context.as_deref().map(|text| redacted.mask(text));
        }
        self.skipped.iter_mut().for_each(|it| it.reason = secrets.mask(&it.reason));
        self.slowness.iter_mut().for_each(|it| it.reason = secrets.mask(&it.reason));
    }
}

/// Keeps the processor busy but not swamped, while a few hanging files hold up no others.
pub(super) struct Slots {
    busy: Semaphore,
    /// By tenant, so that many hanging files hold up only their own.
    alive: PerKey<Semaphore>,
}

impl Slots {
    pub(super) fn new() -> Self {
        Self { busy: Semaphore::new(2 * cores()), alive: PerKey::new() }
    }
}

impl Executor {
    pub(crate) async fn scan(
        &self,
        file: &PythonFile,
        spec: &Arc<ProcessSpec>,
        timeout: Duration,
        secrets: &Secrets,
        traffic: &Traffic,
    ) -> Result<RawReport, WorkerError> {
        let Slots { busy, alive } = &self.scan_slots;
        let alive = alive.get(spec.tenant.as_str(), || Semaphore::new(8 * cores().max(2)));
        let _alive = alive.acquire().await;
        let busy = busy.acquire().await;
        let report = async {
            let request = |_| {
                let (imports, call_variables) = (&file.imports, call_variables::ALL);
                frame::encode(&Request { scan: Order { file, imports, call_variables } }, &[])
            };
            let job = Job {
                label: &file.path.to_string_lossy(),
                spec,
                python: Some(&file.python),
                imports: &file.imports,
                packages: None,
                owner: None,
                request: &request,
                timeout,
                secrets,
                traffic,
            };
            let mut running = self.start(&job).await?;
            let report = running.receive(MAX_REPORT_BYTES).await?;
            running.answered().await;
            Ok(RawReport(report))
        };
        busy_for(BUSY_FOR, busy, report).await
    }
}
