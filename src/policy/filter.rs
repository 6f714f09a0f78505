//! The one filter, which listing and calling both go through.

use std::sync::Arc;

use rmcp::model::{Resource, ResourceTemplate};

use super::name::Name;
use super::{Denial, first_match};
use crate::backends::Tool;
use crate::backends::upstream::Resources;
use crate::catalog::Snapshot;
use crate::config::Role;
use crate::identity::Caller;
use crate::model::{Effect, Offer};
use crate::sandbox::ResolvedRole;

/// The tools that a caller can see, in a stable order.
pub(crate) fn view<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Arc<Tool>> {
    snapshot
        .tools()
        .iter()
        .filter(|tool| visible(caller, snapshot, Offer::Tool, tool.name()).is_ok())
}

pub(crate) fn prompts<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Arc<Tool>> {
    let all = snapshot.library.prompts.iter();
    all.filter(|prompt| visible(caller, snapshot, Offer::Prompt, prompt.name()).is_ok())
}

pub(crate) fn resources<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Resource> {
    snapshot.library.resources.iter().flat_map(move |server| {
        server.listed.iter().filter(move |it| is_served_by(server, caller, snapshot, &it.uri))
    })
}

pub(crate) fn templates<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a ResourceTemplate> {
    snapshot.library.resources.iter().flat_map(move |server| {
        server
            .templates
            .iter()
            .filter(move |it| is_served_by(server, caller, snapshot, &it.uri_template))
    })
}

/// Of two servers that list one URI, only the one that would be asked for it shows.
fn is_served_by(server: &Resources, caller: &Caller, snapshot: &Snapshot, uri: &str) -> bool {
    visible(caller, snapshot, Offer::Resource, uri)
        .is_ok_and(|(_, it)| std::ptr::eq(it, &*server.reader))
}

pub(crate) fn visible<'a>(
    caller: &Caller,
    snapshot: &'a Snapshot,
    offer: Offer,
    name: &str,
) -> Result<(&'a ResolvedRole, &'a Tool), Denial> {
    let (resolved, tool) =
        snapshot.resolved.as_ref().zip(snapshot.find(offer, name)).ok_or(Denial::Absent)?;
    let role = &resolved.role;
    // Without it, the tools that the role does name could never be had.
    if tool.signs_in() {
        refuse_denied(role, &Name::of(offer, name)?)?;
    } else {
        lets_through(caller, role, offer, name)?;
        if offer == Offer::Tool {
            lets_effect_through(role, tool.definition.effect)?;
        }
    }
    Ok((resolved, tool))
}

/// Whether the caller would see one of this name, if a source offered it.
pub(crate) fn lets_through(
    caller: &Caller,
    role: &Role,
    offer: Offer,
    text: &str,
) -> Result<(), Denial> {
    let name = Name::of(offer, text)?;
    refuse_denied(role, &name)?;
    let is_named = match (offer, &name.uri) {
        (_, Some(uri)) => role.resources.iter().any(|pattern| uri.is_surely_in(pattern)),
        (Offer::Prompt, _) => first_match(&role.prompts, text).is_some(),
        _ => match role.tools.as_ref().filter(|it| first_match(it.get_ref(), text).is_none()) {
            Some(tools) => return Err(Denial::NotListed(tools.span())),
            None => true,
        },
    };
    if !is_named {
        return Err(Denial::NotNamed(offer));
    }
    if !caller.tool_limits.iter().all(|patterns| patterns.iter().any(|it| name.surely_matches(it)))
    {
        return Err(Denial::OutsideToken);
    }
    Ok(())
}

pub(crate) fn lets_effect_through(role: &Role, effect: Option<Effect>) -> Result<(), Denial> {
    let asked_at = role.read_only_tools.clone().filter(|_| effect != Some(Effect::ReadOnly));
    asked_at.map_or(Ok(()), |span| Err(Denial::NotReadOnly(span)))
}

fn refuse_denied(role: &Role, name: &Name<'_>) -> Result<(), Denial> {
    name.first_in(&role.deny).map_or(Ok(()), |pattern| Err(Denial::Denied(pattern.clone())))
}
