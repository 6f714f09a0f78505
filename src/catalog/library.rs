//! The prompts, resources and instructions that a role's servers offer.

use std::collections::HashMap;
use std::sync::Arc;

use crate::backends::Tool;
use crate::backends::upstream::Resources;
use crate::model::names::ToolName;

#[derive(Default)]
pub(crate) struct Library {
    pub(crate) prompts: Vec<Arc<Tool>>,
    pub(crate) resources: Vec<Arc<Resources>>,
    /// One for each server with resources or instructions, which are its description.
    pub(crate) readers: Vec<Arc<Tool>>,
    /// Which prompt claimed each name, and its place unless it is withheld.
    by_name: HashMap<ToolName, Option<usize>>,
}

impl Library {
    pub(crate) fn prompt(&self, name: &str) -> Option<&Arc<Tool>> {
        Some(&self.prompts[(*self.by_name.get(name)?)?])
    }

    pub(crate) fn reader_of(&self, uri: &str) -> Option<&Arc<Tool>> {
        Resources::holder(&self.resources, uri).map(|it| &it.reader)
    }

    /// Says whether the name was free. `served` is `None` for one that is withheld.
    pub(super) fn add_prompt(&mut self, name: &ToolName, served: Option<Arc<Tool>>) -> bool {
        let is_free = !self.by_name.contains_key(name);
        if is_free {
            self.by_name.insert(name.clone(), served.as_ref().map(|_| self.prompts.len()));
            self.prompts.extend(served);
        }
        is_free
    }
}
