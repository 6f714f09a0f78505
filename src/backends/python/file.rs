//! Loads one Python file, to learn its tools.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;

use super::cache::{ScanCache, Seen};
use super::environments::{Environments, Placement};
use super::folder::helpers_beside;
use super::imports;
use super::scanned::{Facts, Scanned, describe};
use crate::backends::{Cause, Diagnostic, Loaded};
use crate::config::Folder;
use crate::executor::{Executor, Packages, PythonFile, ScanReport, WorkerError};
use crate::model::Secrets;
use crate::model::network::Traffic;
use crate::sandbox::ProcessSpec;
use crate::sys::digest::text_sha256;
use crate::sys::files;
use crate::sys::input::Input;
use crate::sys::lane::Lane;
use crate::sys::os;

pub(super) const MAX_SIZE: ByteSize = ByteSize::mib(8);
/// For a failure of the gateway's own, which says nothing of the file.
pub(crate) const RETRY_SOON: Duration = Duration::from_secs(1);
/// A scan may have timed out only because the machine was busy.
const RETRY_SLOW_FILE: Duration = Duration::from_secs(60);

/// One file, for one role.
#[derive(Clone)]
pub(crate) struct Scan {
    pub(crate) folder: Arc<Folder>,
    pub(crate) path: PathBuf,
    pub(crate) spec: Arc<ProcessSpec>,
    pub(crate) secrets: Secrets,
    pub(crate) environments: Environments,
    pub(crate) cache: Option<Arc<ScanCache>>,
}

/// A file as it was read for its scan.
struct Source {
    input: Input,
    file: PythonFile,
    placement: Placement,
    /// What decides its environment.
    records: Vec<Input>,
    digest: String,
    read_at: SystemTime,
}

impl Scan {
    /// What an earlier gateway found, if all that it is known to rest on is unchanged. Blocks.
    pub(crate) fn cached(&self) -> Option<Loaded> {
        let (mut scanned, digest) =
            self.cache.as_ref()?.read(&self.folder, &self.path, &self.spec)?;
        scanned.facts.findings.mask(&self.secrets);
        Some(Loaded { cached_as: Some(digest), ..scanned.into_tools(&self.folder, &self.spec) })
    }

    pub(crate) async fn run(&self, executor: &Executor, timeout: Duration) -> Loaded {
        let (lane, scan) = (Lane::of(self.spec.tenant.as_str()), self.clone());
        let source = match lane.run_in_background(move || scan.read()).await {
            Ok(source) => source,
            Err(unreadable) => return *unreadable,
        };
        let (traffic, secrets, scan) = (Traffic::default(), &self.secrets, self.clone());
        let report = executor.scan(&source.file, &self.spec, timeout, secrets, &traffic).await;
        let refusal = traffic.note(true).map(|note| secrets.mask(&note).replace('\n', " "));
        let parse = move || match report.and_then(|it| it.parse(&scan.secrets)) {
            Ok(report) => scan.tools(source, report),
            Err(failure) => scan.failed(source, &failure),
        };
        let mut loaded = lane.run_in_background(parse).await;
        match (refusal, loaded.diagnostics.first_mut()) {
            (Some(refusal), Some(skip)) => skip.reason += &format!(". {refusal}"),
            (Some(refusal), None) => tracing::warn!("while a file was loaded: {refusal}"),
            (None, _) => {}
        }
        loaded
    }

    fn tools(&self, source: Source, report: ScanReport) -> Loaded {
        let Source { input, file, placement, records, digest, read_at } = source;
        let ScanReport { findings, packages, depends_on, data, variables, is_local, bytecode } =
            report;
        let stamped = |paths: Vec<_>| paths.into_iter().map(|it| Input::read_since(it, read_at));
        let learned = packages.and_then(|learned| learned.stamped(read_at));
        let scanned = Scanned {
            facts: Facts {
                source: input,
                source_sha256: digest,
                imports: file.imports.to_vec(),
                placement,
                depends_on: stamped(depends_on).chain(records).collect(),
                findings,
            },
            packages: learned.and_then(|learned| Packages::of(&self.spec.tenant, learned)),
            bytecode: bytecode.into(),
        };
        let cached_as = self.cache.as_ref().and_then(|cache| {
            let seen = Seen { data: stamped(data?).collect(), variables, is_local };
            cache.write(&self.folder, &self.spec, &scanned, seen)
        });
        Loaded { cached_as, ..scanned.into_tools(&self.folder, &self.spec) }
    }

    fn failed(&self, source: Source, failure: &WorkerError) -> Loaded {
        self.cache.iter().for_each(|cache| cache.forget(&self.folder, &self.path));
        let (retry_after, fix) = match failure {
            WorkerError::TimedOut { .. } => {
                (Some(RETRY_SLOW_FILE), "; move slow work into perform(), or raise --scan-timeout")
            }
            WorkerError::Exited(_) | WorkerError::Garbled(_) | WorkerError::OverLimit(_) => {
                (None, "")
            }
            WorkerError::NotStarted(_) | WorkerError::NoPython(_) | WorkerError::Lost => {
                (Some(RETRY_SOON), "")
            }
        };
        let mut loaded = Loaded { retry_after, ..Loaded::from(source.input) };
        loaded.inputs.extend(source.records);
        // The scan could not say what it imported, and the fault may be in any of it.
        loaded.inputs.extend(helpers_beside(&self.path).into_iter().map(Input::now));
        let reason = format!("loading it {failure}{fix}");
        loaded.skipping(Diagnostic::new(Cause::BadFile, &self.path, reason))
    }

    fn read(&self) -> Result<Source, Box<Loaded>> {
        let Self { folder, path, .. } = self;
        let input = Input::now(path);
        let bytes = files::read_at_most(path, MAX_SIZE).map_err(|error| {
            let retry_after = os::is_out_of_descriptors(&error).then_some(RETRY_SOON);
            let why = Diagnostic::new(Cause::BadFile, path, format!("cannot be read: {error}"));
            Loaded { retry_after, ..Loaded::from(input.clone()) }.skipping(why)
        })?;
        let text = String::from_utf8_lossy(&bytes);
        let (placement, records) = self.environments.place(folder, &text);
        let placement = placement.map_err(|why| {
            let inputs = [input.clone()].into_iter().chain(records.clone()).collect();
            Loaded { inputs, ..Loaded::default() }.skipping(Diagnostic::new(
                Cause::MissingPackage,
                path,
                why,
            ))
        })?;
        let mut imports = imports::of(&text);
        imports.extend(folder.locked.as_ref().map(|_| imports::LOCKED.to_owned()));
        imports.extend(folder.reuse.then(|| imports::KEPT.to_owned()));
        let (file, digest) = (describe(folder, &input, &imports, &placement), text_sha256(&bytes));
        Ok(Source { input, file, placement, records, digest, read_at: SystemTime::now() })
    }
}
