//! The programs that a call to a command, a program or `run_command` starts.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::backends::{Action, Tool};
use crate::config::ProgramTool;
use crate::model::Kind;
use crate::model::words::Filling;

/// A copy of the public type, which keeps serde out of the public API.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) argv: Vec<String>,
    pub(crate) cwd: String,
    pub(crate) env: Vec<(String, String)>,
}

pub(crate) fn are_run_by(tool: &Tool) -> bool {
    match tool.action {
        Action::Command { .. } | Action::Program(_) => true,
        Action::Workspace(spec) => spec.kind == Kind::Shell,
        Action::Python(_) | Action::Chat { .. } | Action::Server { .. } => false,
    }
}

/// For a tool that [runs any](are_run_by). Fails with what is wrong with `arguments`.
pub(crate) fn of(
    tool: &Tool,
    mut arguments: Map<String, Value>,
    worktree: &Path,
) -> Result<Vec<Step>, String> {
    let declared = tool.declared_arguments();
    arguments.retain(|name, _| declared.contains_key(name));
    let mut filling = Filling { declared, values: arguments };
    let argv = match &tool.action {
        Action::Command { steps, .. } => {
            let filled = steps.iter().map(|step| {
                let (cwd, env) = (step.cwd.clone(), step.env.clone());
                Ok(Step { argv: filling.fill(&step.argv)?, cwd, env })
            });
            return filled.collect();
        }
        Action::Program(program) => {
            let worktree = worktree.to_string_lossy().into();
            filling.values.insert(ProgramTool::WORKTREE.to_owned(), worktree);
            [vec![program.program.to_string_lossy().into()], filling.fill(&program.words)?].concat()
        }
        _ => {
            let command = filling.values.get("command").and_then(Value::as_str);
            command
                .filter(|it| !it.trim().is_empty())
                .ok_or("`command` must be text, and not empty")?;
            filling.fill(&["sh", "-c", "{command}"].map(String::from))?
        }
    };
    Ok(vec![Step { argv, ..Step::default() }])
}
