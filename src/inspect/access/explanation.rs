//! The verdict on one call, with its grounds. It holds no argument's value and no variable's.

use std::ops::Range;

use serde::Serialize;
use serde_json::{Map, Value};

use super::limits::CallLimits;
use crate::backends::Action;
use crate::catalog::Snapshot;
use crate::config::{Operate, Pattern};
use crate::identity::Caller;
use crate::model::names::{RoleName, TenantName, suggest};
use crate::model::{Method, Offer};
use crate::policy::{self, Decision, Denial, Name};
use crate::sandbox::ResolvedRole;

#[derive(Serialize)]
pub(crate) struct Explanation {
    pub(crate) tool: String,
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
    pub(crate) allowed: bool,
    /// Whether `tools/list` has it.
    pub(crate) visible: bool,
    pub(crate) arguments_judged: bool,
    pub(crate) config: Option<String>,
    pub(crate) because: Ground,
    pub(crate) source: Option<String>,
    pub(crate) approval: Option<Ground>,
    /// Who gives it. With none, the caller's own client is asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) approvers: Vec<RoleName>,
    #[serde(skip_serializing_if = "Operate::is_none")]
    pub(crate) operate: Operate,
    pub(crate) rules: Vec<Ground>,
    /// The names of the arguments that the role sets.
    pub(crate) bound: Vec<String>,
    pub(crate) limits: Option<CallLimits>,
}

/// Something that the config says, and its line there.
#[derive(Serialize)]
pub(crate) struct Ground {
    pub(crate) text: String,
    pub(crate) line: Option<usize>,
}

impl Ground {
    fn new(resolved: &ResolvedRole, text: impl ToString, span: Option<Range<usize>>) -> Self {
        Self { text: text.to_string(), line: span.and_then(|span| resolved.config.line(&span)) }
    }
}

impl Explanation {
    /// With no `arguments`, judges only whether the tool can be seen.
    pub(crate) fn of(
        caller: &Caller,
        resolved: &ResolvedRole,
        snapshot: &Snapshot,
        written: &str,
        arguments: Option<Map<String, Value>>,
    ) -> Self {
        let (method, name) = meant(snapshot, written);
        let (offer, role) = (method.offer(), &resolved.role);
        let matched = Name::of(offer, name).ok();
        let applies = |pattern: &Pattern| matched.as_ref().is_some_and(|it| it.may_match(pattern));
        let seen = policy::visible(caller, snapshot, offer, name).map(|(_, tool)| tool);
        let tool = seen.as_ref().ok().copied();
        // A resource has no arguments but its URI.
        let arguments = arguments.or((offer == Offer::Resource).then(Map::new));
        let arguments_judged = arguments.is_some();
        let verdict = match arguments {
            Some(arguments) => {
                policy::decide(caller, snapshot, &method, name, arguments).map(|it| match it {
                    Decision::Run(_) => None,
                    Decision::Ask(call) => Some(call.because),
                })
            }
            None => seen.map(|_| policy::first_match(&role.approve, name)),
        };
        let because = match &verdict {
            Ok(_) => why_listed(resolved, offer, name),
            Err(Denial::Absent) if offer != Offer::Tool => {
                let text = format!(
                    "no server of the role offers it, or the role has no `{}s`",
                    offer.as_str()
                );
                Ground::new(resolved, text, None)
            }
            Err(absent @ Denial::Absent) => {
                let hint = suggest(name, policy::view(caller, snapshot).map(|tool| tool.name()));
                Ground::new(resolved, format!("{absent}; {hint}"), None)
            }
            Err(denial) => Ground::new(resolved, denial, denial.span()),
        };
        let approval = verdict.as_ref().ok().copied().flatten().map(|pattern| {
            let text = format!("it matches `{}` in `approve`", pattern.get_ref().as_str());
            Ground::new(resolved, text, Some(pattern.span()))
        });
        let rules = role.rules.iter().filter(|rule| tool.is_some() && applies(rule.tool.get_ref()));
        let bound = tool.into_iter().flat_map(|tool| &tool.hidden_parameters);
        Self {
            tool: written.to_owned(),
            tenant: caller.tenant_role.tenant.clone(),
            role: caller.tenant_role.role.clone(),
            allowed: verdict.is_ok(),
            visible: tool.is_some(),
            arguments_judged,
            config: resolved.config.path.as_ref().map(|path| path.display().to_string()),
            because,
            source: snapshot.find(offer, name).map(|tool| match (&tool.source, &tool.action) {
                (Some(file), Action::Command { line, .. }) => {
                    format!("{}:{line}", file.path.display())
                }
                (Some(file), _) => file.path.display().to_string(),
                (None, Action::Server { .. } | Action::Program(_)) => tool.origin().to_string(),
                (None, _) => "built in".to_owned(),
            }),
            approvers: approval.iter().flat_map(|_| role.approvers.clone()).collect(),
            approval,
            operate: role.operate,
            rules: rules
                .map(|it| Ground::new(resolved, &it.require, Some(it.require.span())))
                .collect(),
            bound: bound.map(|parameter| parameter.name.clone()).collect(),
            limits: tool
                .filter(|_| verdict.is_ok())
                .map(|tool| CallLimits::of(caller, resolved, tool, role.timeout_where(applies))),
        }
    }
}

/// No tool's name has a colon, and every URI has one.
fn meant<'a>(snapshot: &Snapshot, written: &'a str) -> (Method, &'a str) {
    let is_only_prompt =
        snapshot.tool(written).is_none() && snapshot.find(Offer::Prompt, written).is_some();
    match written.split_once(':') {
        Some(("prompt", name)) if !name.contains('/') => (Method::GetPrompt, name),
        Some(_) => (Method::ReadResource, written),
        None if is_only_prompt => (Method::GetPrompt, written),
        None => (Method::CallTool, written),
    }
}

fn why_listed(resolved: &ResolvedRole, offer: Offer, name: &str) -> Ground {
    if offer != Offer::Tool {
        return Ground::new(resolved, format!("the role's `{}s` names it", offer.as_str()), None);
    }
    match resolved.role.tools.as_ref().and_then(|tools| policy::first_match(tools.get_ref(), name))
    {
        Some(pattern) => {
            let text = format!("it matches `{}` in `tools`", pattern.get_ref().as_str());
            Ground::new(resolved, text, Some(pattern.span()))
        }
        None => {
            Ground::new(resolved, "a source of the role offers it, and no filter hides it", None)
        }
    }
}
