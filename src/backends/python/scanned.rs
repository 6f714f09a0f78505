//! What a scan has found in one file, and the tools that come of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::environments::Placement;
use super::folder::{is_agent_file, is_tools_module};
use crate::backends::schema::shape;
use crate::backends::{Action, Cause, Diagnostic, Loaded, Tool};
use crate::config::Folder;
use crate::executor::{Declared, Findings, Lease, Packages, Program, PythonFile, SkipCause};
use crate::model::{Effect, ToolDefinition};
use crate::sandbox::ProcessSpec;
use crate::sys::digest::written_sha256;
use crate::sys::input::Input;
use crate::sys::sync::PerKey;

// Each role that serves a file scans it, and again after a reload. Copies of these would be most of
// the small blocks that keep the heap's pages from being given back.
static SCHEMAS: PerKey<Map<String, Value>> = PerKey::new();
static IMPORTS: PerKey<Vec<String>> = PerKey::new();

pub(super) struct Scanned {
    pub(super) facts: Facts,
    pub(super) packages: Option<Arc<Packages>>,
    pub(super) bytecode: Arc<[u8]>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub(super) source: Input,
    pub(super) source_sha256: String,
    pub(super) imports: Vec<String>,
    pub(super) placement: Placement,
    pub(super) depends_on: Vec<Input>,
    pub(super) findings: Findings,
}

/// How the worker is to load the file.
pub(super) fn describe(
    folder: &Folder,
    source: &Input,
    imports: &[String],
    placement: &Placement,
) -> PythonFile {
    let (path, named_directly) = (&source.path, source.path == folder.path);
    PythonFile {
        locked: folder.locked.clone(),
        path: path.clone(),
        root: folder.root().to_owned(),
        classes: named_directly || is_agent_file(path),
        table: named_directly || is_tools_module(path),
        reuse: folder.reuse,
        is_unsynced: placement.is_unsynced,
        python: placement.python.clone(),
        imports: IMPORTS.get(&imports.join(" "), || imports.to_vec()),
    }
}

impl Scanned {
    pub(super) fn into_tools(self, folder: &Folder, spec: &Arc<ProcessSpec>) -> Loaded {
        let Self { facts, packages, bytecode } = self;
        let Facts { source, source_sha256, imports, placement, depends_on, findings } = facts;
        let file = Arc::new(describe(folder, &source, &imports, &placement));
        let path = file.path.as_path();
        let bad_file = |reason: String| Diagnostic::new(Cause::BadFile, path, reason);
        let mut loaded = Loaded { packages: packages.clone(), ..Loaded::from(source.clone()) };
        loaded.inputs.extend(depends_on);
        let lease = Arc::downgrade(loaded.lease.insert(Arc::new(Lease)));
        loaded.diagnostics.extend(findings.skipped.into_iter().map(|skipped| {
            let cause = match skipped.fault {
                Some(SkipCause::MissingPackage) => Cause::MissingPackage,
                Some(SkipCause::Lock) => Cause::Lock,
                Some(SkipCause::NoTable) => Cause::NoTable,
                None => Cause::BadFile,
            };
            let fix = match (cause, placement.is_unsynced, &placement.python.environment) {
                (Cause::MissingPackage, true, _) => "; run `rappmcp sync`",
                (Cause::MissingPackage, _, Some(_)) => "; add it to its `dependencies`, and run `rappmcp sync`",
                (Cause::MissingPackage, ..) => "; install it there, or name another `python`, or list it in the folder's `dependencies` and run `rappmcp sync`",
                _ => "",
            };
            Diagnostic::new(cause, path, skipped.reason + fix).on_line(skipped.line)
        }));
        let slowness = findings.slowness.map(|it| bad_file(it.reason).on_line(it.line).to_string());
        for declared in findings.tools {
            let definition = match definition(&declared, &folder.prefix) {
                Ok(definition) => definition,
                Err(why) => {
                    loaded.diagnostics.push(bad_file(format!("{}: {why}", declared.entry)));
                    continue;
                }
            };
            let program = Program {
                file: file.clone(),
                bytecode: bytecode.clone(),
                entry: declared.entry,
                packages: packages.clone(),
                scanned_under: spec.clone(),
                lease: lease.clone(),
            };
            let (action, source) = (Action::Python(program), Some(source.clone()));
            let mut tool = Tool::new(definition, action, source, source_sha256.clone());
            (tool.instructions, tool.requires_env, tool.slowness) =
                (declared.context, findings.requires_env.clone(), slowness.clone());
            loaded.tools.push(tool.into());
        }
        if file.classes && loaded.tools.is_empty() && loaded.diagnostics.is_empty() {
            let nor_table = if file.table { ", and no TOOLS table" } else { "" };
            let reason = format!("defines no public class with a perform() method{nor_table}");
            loaded.diagnostics.push(bad_file(reason));
        }
        loaded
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
    let name = format!("{prefix}{name}").parse().map_err(|error| format!("{error}"))?;
    let schema = shape::checked(&declared.parameters)?;
    Ok(ToolDefinition {
        name,
        description,
        schema: SCHEMAS.get(&written_sha256(&schema), || schema),
        effect: declared.read_only.then_some(Effect::ReadOnly),
        extras: None,
    })
}
