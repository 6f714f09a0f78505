//! Who may see and call what. Pure: no I/O, no clock, no MCP.

mod arguments;
mod bind;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::catalog::{Snapshot, Terms};
use crate::config::{Pattern, Role};
use crate::identity::Caller;
use crate::sources::Tool;

/// Why a call does not run.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Denial {
    #[error("no source of the role offers it")]
    Absent,
    #[error("no pattern in `tools` matches it")]
    NotListed,
    #[error("it matches `{}` in `deny`", .0.as_str())]
    Denied(Pattern),
    #[error("the token's `tools` leaves it out")]
    OutsideToken,
    #[error("the arguments do not fit its input schema: {0}. Correct them and call again.")]
    BadArguments(String),
    #[error("its own input schema is invalid ({0}). Fix the tool, or set `validate = false`.")]
    BadSchema(String),
    #[error("the role binds its argument `{argument}` to {{{fact}}}, which this caller lacks. Set SA_{}.", fact.to_uppercase())]
    Unbound { argument: String, fact: String },
}

impl Denial {
    /// Whether the caller must not learn more than that there is no such tool.
    pub(crate) fn is_hidden(&self) -> bool {
        matches!(self, Self::Absent | Self::NotListed | Self::Denied(_) | Self::OutsideToken)
    }
}

/// Proof that one call may run. Only [`decide`] makes one.
pub(crate) struct Permit<'a> {
    terms: &'a Terms,
    tool: &'a Tool,
    /// As the caller gave them.
    arguments: Value,
    /// As the role binds them. These may be secret.
    bound: Map<String, Value>,
}

impl Permit<'_> {
    pub(crate) fn terms(&self) -> &Terms {
        self.terms
    }

    pub(crate) fn tool(&self) -> &Tool {
        self.tool
    }

    pub(crate) fn arguments(&self) -> &Value {
        &self.arguments
    }

    pub(crate) fn bound(&self) -> &Map<String, Value> {
        &self.bound
    }

    /// Decides again, for a call that waited while the config or the files changed.
    pub(crate) fn renew<'a>(
        self,
        caller: &Caller,
        snapshot: &'a Snapshot,
    ) -> Result<Permit<'a>, Denial> {
        let arguments = self.arguments.as_object().cloned().unwrap_or_default();
        decide(caller, snapshot, self.tool.name(), arguments)
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.terms.role.timeout_for(self.tool.name())
    }
}

/// The tools that a caller can see, in a stable order.
pub(crate) fn view<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Arc<Tool>> {
    snapshot.tools().iter().filter(|tool| visible(caller, snapshot, tool.name()).is_ok())
}

/// The one filter, which listing and calling both go through.
pub(crate) fn visible<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
    name: &str,
) -> Result<(&'a Terms, &'a Tool), Denial> {
    let (terms, tool) = snapshot.terms.as_ref().zip(snapshot.tool(name)).ok_or(Denial::Absent)?;
    let Role { tools, deny, .. } = &*terms.role;
    if let Some(pattern) = deny.iter().find(|pattern| pattern.matches(name)) {
        return Err(Denial::Denied(pattern.clone()));
    }
    let lists_it = |patterns: &Vec<Pattern>| patterns.iter().any(|pattern| pattern.matches(name));
    if !tools.as_ref().is_none_or(lists_it) {
        return Err(Denial::NotListed);
    }
    if !caller.tool_limits.iter().all(lists_it) {
        return Err(Denial::OutsideToken);
    }
    Ok((terms, tool))
}

pub(crate) fn decide<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
    name: &str,
    mut arguments: Map<String, Value>,
) -> Result<Permit<'a>, Denial> {
    let (terms, tool) = visible(caller, snapshot, name)?;
    // Even where the tool does not declare it, since most agents accept any keyword.
    arguments.retain(|name, _| !terms.role.bind.contains_key(name));
    let arguments = Value::Object(arguments);
    if terms.role.validate {
        arguments::validate(tool, &arguments)?;
    }
    let bound = bind::bound_arguments(caller, terms, tool)?;
    Ok(Permit { terms, tool, arguments, bound })
}
