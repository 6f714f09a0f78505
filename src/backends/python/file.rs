//! The tools of one Python file.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use serde_json::Value;

use super::folder::{helpers_beside, is_agent_file, is_tools_module};
use super::imports;
use crate::backends::schema::shape;
use crate::backends::{Action, Cause, Diagnostic, Loaded, Tool};
use crate::config::Folder;
use crate::executor::{
    Declared, Executor, Program, PythonFile, ScanReport, SkipCause, WorkerError,
};
use crate::model::network::Traffic;
use crate::model::{Effect, Secrets, ToolDefinition};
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

/// A file as it was read for its scan.
struct Source {
    input: Input,
    file: Arc<PythonFile>,
    digest: String,
    read_at: SystemTime,
}

pub(crate) async fn load(
    executor: &Executor,
    spec: &Arc<ProcessSpec>,
    folder: &Arc<Folder>,
    path: &Path,
    timeout: Duration,
    secrets: &Secrets,
) -> Loaded {
    let (lane, prefix) = (Lane::of(spec.tenant.as_str()), folder.prefix.clone());
    let (folder, path) = (folder.clone(), path.to_owned());
    let source = match lane.run_in_background(move || read(&folder, &path)).await {
        Ok(source) => source,
        Err(unreadable) => return unreadable,
    };
    let (traffic, secrets) = (Traffic::default(), secrets.clone());
    let report = executor.scan(&source.file, spec, timeout, &secrets, &traffic).await;
    let refusal = traffic.note(true).map(|note| secrets.mask(&note).replace('\n', " "));
    let parsed = move || tools(source, report.and_then(|it| it.parse(&secrets)), &prefix);
    let mut loaded = lane.run_in_background(parsed).await;
    match (refusal, loaded.diagnostics.first_mut()) {
        (Some(refusal), Some(skip)) => skip.reason += &format!(". {refusal}"),
        (Some(refusal), None) => tracing::warn!("while a file was loaded: {refusal}"),
        (None, _) => {}
    }
    loaded
}

fn read(folder: &Folder, path: &Path) -> Result<Source, Loaded> {
    let input = Input::now(path);
    match files::read_at_most(path, MAX_SIZE) {
        Ok(text) => Ok(Source {
            input,
            file: Arc::new(describe(folder, path, &text)),
            digest: text_sha256(&text),
            read_at: SystemTime::now(),
        }),
        Err(error) => {
            let retry_after = os::is_out_of_descriptors(&error).then_some(RETRY_SOON);
            let why = Diagnostic::new(Cause::BadFile, path, format!("cannot be read: {error}"));
            Err(Loaded { retry_after, ..Loaded::from(input) }.skipping(why))
        }
    }
}

fn tools(source: Source, report: Result<ScanReport, WorkerError>, prefix: &str) -> Loaded {
    let Source { input: source, file, digest, read_at } = source;
    let path = file.path.as_path();
    let bad_file = |reason: String| Diagnostic::new(Cause::BadFile, path, reason);
    let mut loaded = Loaded::from(source.clone());
    let report = match report {
        Ok(report) => report,
        Err(failure) => {
            let fix;
            (loaded.retry_after, fix) = match failure {
                WorkerError::TimedOut { .. } => (
                    Some(RETRY_SLOW_FILE),
                    "; move slow work into perform(), or raise --scan-timeout",
                ),
                WorkerError::Exited(_) | WorkerError::Garbled(_) | WorkerError::OverLimit(_) => {
                    (None, "")
                }
                WorkerError::NotStarted(_) | WorkerError::NoPython(_) | WorkerError::Lost => {
                    (Some(RETRY_SOON), "")
                }
            };
            // The scan could not say what it imported, and the fault may be in any of it.
            loaded.inputs.extend(helpers_beside(path).into_iter().map(Input::now));
            return loaded.skipping(bad_file(format!("loading it {failure}{fix}")));
        }
    };

    loaded
        .inputs
        .extend(report.depends_on.into_iter().map(|path| Input::read_since(path, read_at)));
    loaded.diagnostics.extend(report.skipped.into_iter().map(|skipped| {
        let cause = match skipped.fault {
            Some(SkipCause::MissingPackage) => Cause::MissingPackage,
            Some(SkipCause::Lock) => Cause::Lock,
            Some(SkipCause::NoTable) => Cause::NoTable,
            None => Cause::BadFile,
        };
        Diagnostic::new(cause, path, skipped.reason).on_line(skipped.line)
    }));
    let bytecode: Arc<[u8]> = report.bytecode.into();
    for declared in report.tools {
        match definition(&declared, prefix) {
            Ok(definition) => {
                let program = Program {
                    file: file.clone(),
                    bytecode: bytecode.clone(),
                    entry: declared.entry,
                };
                let mut tool = Tool::new(
                    definition,
                    Action::Python(program),
                    Some(source.clone()),
                    digest.clone(),
                );
                (tool.instructions, tool.requires_env) =
                    (declared.context, report.requires_env.clone());
                loaded.tools.push(tool.into());
            }
            Err(why) => loaded.diagnostics.push(bad_file(format!("{}: {why}", declared.entry))),
        }
    }
    if file.classes && loaded.tools.is_empty() && loaded.diagnostics.is_empty() {
        let nor_table = if file.table { ", and no TOOLS table" } else { "" };
        let reason = format!("defines no public class with a perform() method{nor_table}");
        loaded.diagnostics.push(bad_file(reason));
    }
    loaded
}

fn describe(folder: &Folder, path: &Path, source: &[u8]) -> PythonFile {
    let named_directly = path == folder.path;
    let mut imports = imports::of(&String::from_utf8_lossy(source));
    imports.extend(folder.locked.as_ref().map(|_| imports::LOCKED.to_owned()));
    PythonFile {
        locked: folder.locked.clone(),
        path: path.to_owned(),
        root: folder.root().to_owned(),
        classes: named_directly || is_agent_file(path),
        table: named_directly || is_tools_module(path),
        python: folder.python.clone(),
        imports,
    }
}

fn definition(declared: &Declared, prefix: &str) -> Result<ToolDefinition, String> {
    let name = declared.name.as_str().filter(|name| !name.is_empty());
    let name = name.ok_or("its name must be text, and not empty")?;
    let description = match &declared.description {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        _ => return Err("its description must be text".to_owned()),
    };
    Ok(ToolDefinition {
        name: format!("{prefix}{name}").parse().map_err(|error| format!("{error}"))?,
        description,
        schema: Arc::new(shape::checked(&declared.parameters)?),
        effect: declared.read_only.then_some(Effect::ReadOnly),
        extras: None,
    })
}
