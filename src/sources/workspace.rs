//! The built-in file, git and orchestrator tools.

use std::sync::Arc;

use super::{Action, Definition, Tool};
use crate::files::sha256;
use crate::workspace::Spec;

pub(crate) fn tool(spec: &'static Spec) -> Arc<Tool> {
    let definition = Definition {
        name: spec.name.parse().expect("a built-in tool has a valid name"),
        description: spec.description.to_owned(),
        schema: spec.schema().into(),
        effect: Some(spec.effect),
    };
    Arc::new(Tool::new(
        definition,
        None,
        Action::Workspace(spec),
        None,
        sha256(concat!("rappmcp ", env!("CARGO_PKG_VERSION"))),
    ))
}
