//! Who may see and call what. Pure: no I/O, no clock, no MCP.

mod arguments;
mod bind;
mod denial;
mod filter;
mod name;
mod reading;
mod rules;

use std::time::Duration;

use serde_json::{Map, Value};
use toml::Spanned;

pub(crate) use self::denial::Denial;
pub(crate) use self::filter::{
    lets_effect_through, lets_through, prompts, resources, templates, view, visible,
};
pub(crate) use self::name::Name;
use crate::backends::builtin::steps;
use crate::backends::{Action, Tool};
use crate::catalog::Snapshot;
use crate::config::Pattern;
use crate::identity::Caller;
use crate::model::{Kind, Method, Offer};
use crate::sandbox::ResolvedRole;

pub(crate) enum Decision<'a> {
    Run(Permit<'a>),
    Ask(Unapproved<'a>),
}

/// A call that is allowed once a person has confirmed it.
pub(crate) struct Unapproved<'a> {
    permit: Permit<'a>,
    /// The pattern in `approve` that asks for that.
    pub(crate) because: &'a Spanned<Pattern>,
}

impl<'a> Unapproved<'a> {
    pub(crate) fn resolved(&self) -> &ResolvedRole {
        self.permit.resolved
    }

    pub(crate) fn tool(&self) -> &Tool {
        self.permit.tool
    }

    pub(crate) fn name(&self) -> &str {
        self.permit.name
    }

    pub(crate) fn arguments(&self) -> &Value {
        &self.permit.arguments
    }

    pub(crate) fn into_arguments(self) -> Map<String, Value> {
        into_object(self.permit.arguments)
    }

    /// Only for the places that have checked the person's answer.
    pub(crate) fn approved(self) -> Permit<'a> {
        Permit { is_approved: true, ..self.permit }
    }
}

/// Proof that one call may run. Only [`decide`] makes one.
pub(crate) struct Permit<'a> {
    resolved: &'a ResolvedRole,
    tool: &'a Tool,
    method: &'a Method,
    /// The tool's or the prompt's, or a URI.
    name: &'a str,
    /// As the caller gave them, in the reading that fits the tool.
    arguments: Value,
    /// The names among them that the tool takes no notice of.
    ignored: Vec<String>,
    /// As the role binds them. These may be secret.
    bound: Map<String, Value>,
    deadline: Duration,
    is_approved: bool,
}

impl<'a> Permit<'a> {
    pub(crate) fn resolved(&self) -> &ResolvedRole {
        self.resolved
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

    pub(crate) fn ignored(&self) -> &[String] {
        &self.ignored
    }

    /// The caller's arguments with the bound ones.
    pub(crate) fn all_arguments(&self) -> Map<String, Value> {
        let mut all = into_object(self.arguments.clone());
        all.extend(self.bound.clone());
        all
    }

    /// Whether a resource that a server gives along with this one could be read as it is.
    pub(crate) fn covers(&self, caller: &Caller, uri: &str) -> bool {
        let role = &self.resolved.role;
        Name::of(Offer::Resource, uri).is_ok_and(|name| {
            lets_through(caller, role, Offer::Resource, uri).is_ok()
                && rules::check(caller, role, &name, &self.arguments, &self.bound).is_ok()
                && (self.is_approved || name.first_in(&role.approve).is_none())
        })
    }

    /// Decides again, for a call that waited while the config or the files changed.
    pub(crate) fn renew(
        self,
        caller: &Caller,
        snapshot: &'a Snapshot,
    ) -> Result<Permit<'a>, Denial> {
        match decide(caller, snapshot, self.method, self.name, into_object(self.arguments))? {
            Decision::Run(permit) => Ok(permit),
            Decision::Ask(again)
                if self.is_approved
                    && again.tool().source_sha256 == self.tool.source_sha256
                    && again.resolved().role.approvers == self.resolved.role.approvers
                    && again.permit.bound == self.bound =>
            {
                Ok(again.approved())
            }
            Decision::Ask(_) => Err(Denial::ApprovalOutdated),
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        let asked = self.asked_seconds().and_then(|it| Duration::try_from_secs_f64(it).ok());
        asked.map_or(self.deadline, |asked| asked.min(self.deadline))
    }

    /// Only `run_command` lets its caller shorten the deadline.
    fn asked_seconds(&self) -> Option<f64> {
        let is_shell = matches!(self.tool.action, Action::Workspace(it) if it.kind == Kind::Shell);
        self.bound.get("timeout").or(self.arguments.get("timeout")).filter(|_| is_shell)?.as_f64()
    }

    /// Refuses now, before anyone is asked to approve it, a command that cannot be put together.
    fn check_command(&self) -> Result<(), String> {
        if self.asked_seconds().is_some_and(|seconds| seconds <= 0.0) {
            return Err("`timeout` must be above 0 seconds".to_owned());
        }
        match steps::are_run_by(self.tool) {
            true => steps::of(self.tool, self.all_arguments(), "/".as_ref()).map(drop),
            false => Ok(()),
        }
    }
}

pub(crate) fn decide<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
    method: &'a Method,
    name: &'a str,
    mut arguments: Map<String, Value>,
) -> Result<Decision<'a>, Denial> {
    let (resolved, tool) = visible(caller, snapshot, method.offer(), name)?;
    let (role, matched) = (&resolved.role, Name::of(method.offer(), name)?);
    let mut templates = snapshot.library.resources.iter().flat_map(|it| &it.templates);
    match method {
        Method::Complete(Offer::Prompt, argument) if role.bind.contains_key(argument) => {
            return Err(Denial::BadArguments("the role sets that argument".to_owned()));
        }
        // Only a server's own template says where its values lead.
        Method::Complete(Offer::Resource, _) if templates.all(|it| it.uri_template != name) => {
            return Err(Denial::Absent);
        }
        _ => {}
    }
    // Even where the tool does not declare it, since most agents accept any keyword.
    arguments.retain(|name, _| !role.bind.contains_key(name));
    let ignored = arguments::refuse_unknown(tool, &resolved.config, &arguments)?;
    let mut arguments = Value::Object(arguments);
    // These come with half-typed arguments, or while nobody is there to approve them.
    let is_incidental = matches!(method, Method::Complete(..) | Method::Subscribe);
    if role.validate && !is_incidental {
        arguments::validate(tool, &mut arguments)?;
    }
    arguments::complete(tool, &mut arguments);
    let bound = bind::bound_arguments(caller, resolved, tool)?;
    if !tool.signs_in() {
        rules::check(caller, role, &matched, &arguments, &bound)?;
    }
    let deadline = role.timeout_where(|pattern| matched.may_match(pattern));
    let permit = Permit {
        resolved,
        tool,
        method,
        name,
        arguments,
        ignored,
        bound,
        deadline,
        is_approved: false,
    };
    permit.check_command().map_err(Denial::BadArguments)?;
    Ok(match matched.first_in(&role.approve).filter(|_| !is_incidental) {
        Some(because) => Decision::Ask(Unapproved { permit, because }),
        None => Decision::Run(permit),
    })
}

pub(crate) fn first_match<'a>(
    patterns: &'a [Spanned<Pattern>],
    name: &str,
) -> Option<&'a Spanned<Pattern>> {
    patterns.iter().find(|pattern| pattern.get_ref().matches(name))
}

fn into_object(arguments: Value) -> Map<String, Value> {
    match arguments {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}
