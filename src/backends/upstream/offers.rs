//! Turns a server's listing into what a role is offered, and only when that has changed.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::definitions::{self, Defined, Target};
use super::listing::Listing;
use super::{Resources, Upstream, sign_in};
use crate::backends::{Action, Cause, Diagnostic, Loaded, Tool};
use crate::config::Server;
use crate::model::ToolDefinition;
use crate::model::names::suggest;
use crate::sys::text::start_of;

/// A server can send any name at all.
const MAX_QUOTED_NAME: usize = 128;

type Made = Vec<Result<Arc<Tool>, (Cause, String)>>;

#[derive(Clone)]
pub(crate) struct Offers {
    pub(crate) upstream: Arc<Upstream>,
    /// Where the config defines the server, with no reason yet.
    pub(crate) place: Diagnostic,
    /// What the rest was made from.
    pub(crate) listing: Listing,
    tools: Made,
    prompts: Made,
    reader: Option<Arc<Tool>>,
    resources: Option<Arc<Resources>>,
}

impl Offers {
    pub(crate) fn none(upstream: Arc<Upstream>, place: Diagnostic) -> Self {
        let (listing, tools, prompts, reader, resources) = Default::default();
        Self { upstream, place, listing, tools, prompts, reader, resources }
    }

    pub(crate) fn is_from(&self, listing: &Listing) -> bool {
        let known = &self.listing;
        Arc::ptr_eq(&known.tools, &listing.tools)
            && Arc::ptr_eq(&known.library, &listing.library)
            && (&known.error, known.tried) == (&listing.error, listing.tried)
    }

    /// May take long.
    pub(crate) fn update(&mut self, listing: Listing) {
        let (server, library) = (self.upstream.server(), &listing.library);
        let has_new_tools = !Arc::ptr_eq(&listing.tools, &self.listing.tools);
        if has_new_tools {
            self.tools = self.make("tool", &listing.tools, definitions::tool);
            self.tools.extend(
                stale_renamings(server, &listing.tools).map(|why| Err((Cause::Server, why))),
            );
        }
        if has_new_tools || !Arc::ptr_eq(library, &self.listing.library) {
            self.prompts = self.make("prompt", &library.prompts, definitions::prompt);
            let has_reader = library.has_resources || library.instructions.is_some();
            self.reader = has_reader.then(|| self.reader(library.instructions.clone())).flatten();
            let reader = self.reader.clone().filter(|_| library.has_resources);
            self.resources =
                reader.map(|reader| Resources::new(reader, library, &listing.tools).into());
        }
        self.listing = listing;
    }

    pub(crate) fn add_to(&self, loaded: &mut Loaded) {
        let server = self.upstream.server();
        let sign_in = self.upstream.own_url().and_then(|_| sign_in::definition(server));
        loaded.tools.extend(sign_in.map(|definition| self.tool(definition, Target::SignIn).into()));
        loaded.tools.extend(self.tools.iter().flatten().cloned());
        loaded.prompts.extend(self.prompts.iter().flatten().cloned());
        loaded.readers.extend(self.reader.clone().map(|reader| (reader, self.resources.clone())));
        let unusable = self.tools.iter().chain(&self.prompts).filter_map(|it| it.clone().err());
        // Each subject signs in for itself, so that is no fault of the config.
        let is_routine = self.listing.is_signed_out && server.signs_in_subjects();
        let cause = if is_routine { Cause::Unrelayed } else { Cause::Server };
        let problems = self.listing.library.problems.iter().chain(&self.listing.error);
        let problems = problems.map(|it| (cause, format!("the server `{}` {it}", server.name)));
        let place = |(cause, reason)| Diagnostic { cause, reason, ..self.place.clone() };
        loaded.diagnostics.extend(unusable.chain(problems).map(place));
    }

    fn make(
        &self,
        kind: &str,
        list: &[Value],
        define: fn(&Server, &Value, &HashSet<&str>) -> Defined,
    ) -> Made {
        let (server, names) = (self.upstream.server(), names(list).collect());
        let make = |listed: &Value| {
            let (definition, target) = define(server, listed, &names).map_err(|why| {
                let name = listed["name"].as_str().unwrap_or_default();
                let name = start_of(name, MAX_QUOTED_NAME);
                let is_fault = kind == "tool" && !definitions::is_only_a_task(listed);
                let cause = if is_fault { Cause::Server } else { Cause::Unrelayed };
                (cause, format!("the {kind} {name:?} of the server `{}`: {why}", server.name))
            })?;
            Ok(self.tool(definition, target).into())
        };
        list.iter().map(make).collect()
    }

    /// The instructions are its description, and so the lock covers them.
    fn reader(&self, instructions: Option<String>) -> Option<Arc<Tool>> {
        let definition = ToolDefinition {
            name: self.upstream.server().name.as_str().parse().ok()?,
            description: instructions.unwrap_or_default(),
            schema: Map::new().into(),
            effect: None,
            extras: None,
        };
        Some(self.tool(definition, Target::Resources).into())
    }

    fn tool(&self, definition: ToolDefinition, target: Target) -> Tool {
        let action = Action::Server { upstream: self.upstream.clone(), target };
        Tool::new(definition, action, None, self.upstream.server().sha256.clone())
    }
}

fn names(list: &[Value]) -> impl Iterator<Item = &str> {
    list.iter().filter_map(|item| item["name"].as_str())
}

fn stale_renamings<'a>(
    server: &'a Server,
    tools: &'a [Value],
) -> impl Iterator<Item = String> + 'a {
    let stale = server
        .renamed
        .keys()
        .filter(|name| !tools.is_empty() && names(tools).all(|it| it != *name));
    stale.map(|name| {
        format!(
            "the server `{}` has no tool {name:?} for its `tools`; {}",
            server.name,
            suggest(name, names(tools))
        )
    })
}
