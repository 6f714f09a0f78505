//! One role's role and tools at one moment.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::commands::Commands;
use super::library::Library;
use super::subjects::Subjects;
use crate::backends::builtin::definitions;
use crate::backends::upstream::Offers;
use crate::backends::{Cause, Diagnostic, Loaded, Origin, Parameter, Tool};
use crate::config::Config;
use crate::model::Offer;
use crate::model::names::ToolName;
use crate::sandbox::ResolvedRole;

/// Editors and git delete a file, or empty it, before they write its next version.
pub(super) const REAPPEAR_WITHIN: Duration = Duration::from_millis(500);

/// The tools are all that the role's sources offer; `policy` decides who sees which.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// `None` when a reload has removed the role.
    pub(crate) resolved: Option<ResolvedRole>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) stage: Stage,
    pub(crate) library: Library,
    pub(super) subjects: Subjects,
    /// Tools that have just gone, while files are still changing. A call to one waits.
    pub(super) unsettled: HashSet<ToolName>,
    pub(super) commands: Commands,
    /// What the folders gave.
    scanned: Arc<Loaded>,
    /// What the upstream servers gave.
    listed: Arc<Loaded>,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<ToolName, usize>,
    /// Which tool claimed each name, although it may be withheld.
    holders: HashMap<ToolName, Arc<Tool>>,
}

/// How far loading had come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    #[default]
    Scanning,
    /// The first scan is over or given up on, so the tools that are here can be called.
    Scanned,
    /// The servers too have had their time, so the list can go out.
    Settled,
    /// No scan was running, and no server was yet to be tried.
    Complete,
}

impl Snapshot {
    /// Adds the role's programs and built-in tools to what its folders, servers and AGENTS.md files gave.
    pub(super) fn assemble(
        resolved: Option<ResolvedRole>,
        [scanned, listed]: [Arc<Loaded>; 2],
        commands: Commands,
        stage: Stage,
    ) -> Self {
        let mut snapshot = Self {
            resolved: resolved.clone(),
            scanned: scanned.clone(),
            listed: listed.clone(),
            commands: commands.clone(),
            stage,
            ..Self::default()
        };
        let Some(resolved) = resolved else { return snapshot };
        snapshot.add(&scanned);
        commands.loaded().for_each(|loaded| snapshot.add(loaded));
        let has_orchestrator = resolved.tenant().server_url.is_some();
        let (role, version) = (&resolved.role, resolved.config.version);
        let workspace = |is_first: bool| {
            let specs =
                role.workspace.iter().filter(move |it| it.is_from_first_release() == is_first);
            let specs = specs.filter(|spec| has_orchestrator || !spec.needs_orchestrator());
            specs.map(|spec| definitions::workspace(spec, version))
        };
        let programs = role.programs.iter().map(|program| definitions::program(program.get_ref()));
        let chat = role.chat_url.as_deref().map(definitions::chat);
        programs.chain(workspace(true)).chain(chat).for_each(|tool| snapshot.offer(&tool));
        snapshot.add(&listed);
        // A server may have had one of these names first.
        if role.servers.is_empty() || stage >= Stage::Settled {
            workspace(false).for_each(|tool| snapshot.offer(&tool));
        }
        snapshot
    }

    /// For a role that the config does not have.
    pub(super) fn of_no_role() -> Self {
        Self { stage: Stage::Complete, ..Self::default() }
    }

    pub(super) fn with_commands(&self, commands: Commands) -> Self {
        let loaded = [self.scanned.clone(), self.listed.clone()];
        let (unsettled, subjects) =
            (self.unsettled.clone(), Subjects::of(self.subjects.servers.clone()));
        Self {
            unsettled,
            subjects,
            ..Self::assemble(self.resolved.clone(), loaded, commands, self.stage)
        }
    }

    /// These come after what everyone has, so that no subject's server takes one of those names.
    pub(super) fn with_offers(&self, offers: &[Offers], stage: Stage) -> Self {
        let mut listed = Loaded::clone(&self.listed);
        offers.iter().for_each(|offers| offers.add_to(&mut listed));
        let (loaded, unsettled) = ([self.scanned.clone(), listed.into()], self.unsettled.clone());
        Self {
            unsettled,
            ..Self::assemble(self.resolved.clone(), loaded, self.commands.clone(), stage)
        }
    }

    pub(super) fn is_under(&self, config: &Arc<Config>) -> bool {
        self.resolved.as_ref().is_some_and(|resolved| Arc::ptr_eq(&resolved.config, config))
    }

    pub(crate) fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).map(|&index| &self.tools[index])
    }

    /// What a request for a tool's or a prompt's name, or for a URI, would run.
    pub(crate) fn find(&self, offer: Offer, name: &str) -> Option<&Arc<Tool>> {
        match offer {
            Offer::Tool => self.tool(name),
            Offer::Prompt => self.library.prompt(name),
            Offer::Resource => self.library.reader_of(name),
        }
    }

    /// All that a lock covers.
    pub(crate) fn everything(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.iter().chain(&self.library.prompts).chain(&self.library.readers)
    }

    fn add(&mut self, loaded: &Loaded) {
        self.diagnostics.extend_from_slice(&loaded.diagnostics);
        loaded.tools.iter().for_each(|tool| self.offer(tool));
        for prompt in &loaded.prompts {
            let served = self.as_served(prompt).map_err(|why| self.withhold(prompt, why)).ok();
            if !self.library.add_prompt(&prompt.definition.name, served) {
                let why = format!("its name is taken; give {} a `prefix`", prompt.origin());
                self.withhold(prompt, (Cause::NameTaken, why));
            }
        }
        for (reader, resources) in &loaded.readers {
            if self.as_served(reader).map_err(|why| self.withhold(reader, why)).is_ok() {
                self.library.readers.push(reader.clone());
                self.library.resources.extend(resources.clone());
            }
        }
    }

    fn withhold(&mut self, tool: &Tool, (cause, why): (Cause, String)) {
        let path = tool.source.as_ref().map(|source| source.path.clone());
        let path = path.or_else(|| self.resolved.as_ref()?.config.path.clone()).unwrap_or_default();
        let (tool, why) = match tool.offer() {
            Offer::Tool => (Some(tool.definition.name.clone()), why),
            Offer::Prompt => (None, format!("the prompt `{}`: {why}", tool.name())),
            Offer::Resource => {
                (None, format!("the instructions and resources of {}: {why}", tool.origin()))
            }
        };
        self.diagnostics.push(Diagnostic { tool, ..Diagnostic::new(cause, path, why) });
    }

    /// The first to offer a name keeps it, even when withheld: no other must slip into its place.
    fn offer(&mut self, tool: &Arc<Tool>) {
        let outcome = match self.holders.entry(tool.definition.name.clone()) {
            Entry::Vacant(free) => {
                free.insert(tool.clone());
                self.as_served(tool)
            }
            Entry::Occupied(taken) => {
                let holder = match (taken.get().origin(), tool.origin()) {
                    // A file may replace a built-in tool, and may be reached through two folders.
                    (_, Origin::BuiltIn) => return,
                    (holder @ Origin::File(_), loser) if holder == loser => return,
                    (holder, loser) if holder == loser => format!("another tool of {holder}"),
                    (holder, loser @ Origin::Server(_)) => {
                        format!("{holder}; give {loser} a `prefix`")
                    }
                    (holder, _) => format!("{holder}; rename one, or give a folder a `prefix`"),
                };
                Err((Cause::NameTaken, format!("its name is taken by {holder}")))
            }
        };
        match outcome {
            Ok(tool) => {
                self.by_name.insert(tool.definition.name.clone(), self.tools.len());
                self.tools.push(tool);
            }
            Err(why) => self.withhold(tool, why),
        }
    }

    fn as_served(&self, tool: &Arc<Tool>) -> Result<Arc<Tool>, (Cause, String)> {
        let in_role = self.resolved.as_ref().filter(|resolved| resolved.role.isolated().is_some());
        let Some(ResolvedRole { config, role, .. }) = in_role else { return Ok(tool.clone()) };
        let is_reviewed = |tool: &&Arc<Tool>| {
            let found = config.lock.as_ref().and_then(|lock| Some((lock, tool.fingerprint()?)));
            found.is_none_or(|(lock, found)| lock.has_tool(&tool.name_in_lock(), &found))
        };
        let Some(tool) =
            Some(tool).filter(is_reviewed).or_else(|| tool.without_marks().filter(is_reviewed))
        else {
            let why = "its definition or its source differs from rappmcp.lock; review it, then run \
                       `rappmcp lock`";
            return Err((Cause::Lock, why.to_owned()));
        };
        // A withheld file is not scanned, so it cannot claim the name of a tool that it replaces.
        let may_be_replaced =
            tool.origin() == Origin::BuiltIn && !self.scanned.diagnostics.is_empty();
        let mut locked = role.folders.iter().filter_map(|folder| folder.locked.as_deref());
        if may_be_replaced
            && let Some(lock) = &config.lock
            && locked.any(|files| lock.has_name_in(tool.name(), files))
        {
            let why = "rappmcp.lock lists a replacement for this built-in tool, which may be among \
                       the skipped files";
            return Err((Cause::Lock, why.to_owned()));
        }
        let served = tool.for_role(&role.bind).map_err(|why| (Cause::Schema, why))?;

        match served.hidden_parameters.iter().find(|it| role.bind[&it.name].holds_auth_token()) {
            Some(Parameter { name, .. }) if tool.is_remote() => {
                let why = format!(
                    "`bind` would send {{auth_token}} to a URL as `{name}`; serve it from a role \
                     that does not bind that"
                );
                Err((Cause::Schema, why))
            }
            _ => Ok(served),
        }
    }
}
