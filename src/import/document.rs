//! A config with imported servers added, and all else as it was written.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::server::Server;
use crate::config::is_stock_role;
use crate::model::names::RoleName;

/// Bounds a chain of `extends` that is a circle.
const MAX_ANCESTORS: usize = 32;
const HOSTS_COMMENT: &str = "  # add the hosts that its servers call";

#[derive(Clone)]
pub(crate) struct Document {
    toml: DocumentMut,
    role: String,
    is_new_role: bool,
    ends_lines_with_return: bool,
    /// What a role that was there before lacks, and is not given unasked.
    registries: BTreeSet<&'static str>,
}

impl Document {
    /// `text` is `None` where there is no config yet.
    pub(crate) fn new(text: Option<&str>, role: Option<&RoleName>) -> anyhow::Result<Self> {
        let mut toml: DocumentMut = text
            .unwrap_or("version = 2\n")
            .parse()
            .ok()
            .context("it is not TOML; run `rappmcp check`")?;
        let default = toml.get("default_role").and_then(Item::as_str);
        let role = role.map(RoleName::as_str).or(default).unwrap_or("reviewer").to_owned();
        if text.is_none() {
            toml["default_role"] = value(&role);
        }
        section(&mut toml, "servers")?;
        let roles = section(&mut toml, "roles")?;
        let is_new_role = !roles.contains_key(&role);
        if is_new_role {
            roles.insert(&role, new_role(&role).into());
        }
        ensure!(
            roles.get(&role).is_some_and(Item::is_table_like),
            "its role {role} is not a table"
        );
        let ends_lines_with_return = text.is_some_and(|text| text.contains("\r\n"));
        Ok(Self { toml, role, is_new_role, ends_lines_with_return, registries: BTreeSet::new() })
    }

    pub(crate) fn role(&self) -> &str {
        &self.role
    }

    /// Fails with the reason if the config has another server of this name.
    pub(crate) fn add(&mut self, name: &str, server: &Server) -> Result<(), String> {
        let parsed = |table: &Table| {
            DocumentMut::from(table.clone()).to_string().parse::<toml::Table>().ok()
        };
        match self.toml["servers"].get(name) {
            None => self.toml["servers"][name] = server.table.clone().into(),
            Some(Item::Table(known)) if parsed(known) == parsed(&server.table) => {}
            Some(_) => {
                return Err("the config has another server of that name; rename one".to_owned());
            }
        }
        if server.is_set_aside {
            return Ok(());
        }
        if self.table().get("servers").is_none() {
            let inherited = self.inherited("servers");
            self.table().insert("servers", value(inherited));
        }
        self.extend("servers", [name]);
        self.extend("deny", server.denied_tools.iter().map(String::as_str));
        if !self.is_new_role {
            self.registries.extend(&server.registries);
            return Ok(());
        }
        self.extend("network", server.registries.iter().copied());
        if let Some((seconds, prefix)) = server.timeout_seconds.zip(server.table["prefix"].as_str())
        {
            self.table().entry("timeouts").or_insert(value(InlineTable::new()))
                [format!("{prefix}*")] = value(seconds);
        }
        Ok(())
    }

    /// What a role that was there before needs beside its servers.
    pub(crate) fn remarks(&mut self) -> Vec<String> {
        let has_list = self.table().get("network").is_some_and(|it| it.as_bool() != Some(true))
            || !self.inherited("network").is_empty();
        let hosts = self.inherited("network");
        let lacking = self
            .registries
            .iter()
            .filter(|&&host| has_list && hosts.iter().all(|it| it.as_str() != Some(host)));
        let lacking = Array::from_iter(lacking.copied());
        let remarks = [
            (!lacking.is_empty()).then(|| format!("add {lacking} to its `network`")),
            (!self.inherited("tools").is_empty()).then(|| "its `tools` hides the servers' tools until you name them there".to_owned()),
            (self.inherited("prompts").is_empty() && self.inherited("resources").is_empty())
                .then(|| "it has no prompts, resources or Apps until you give it `prompts` and `resources`, as in [\"*\"]".to_owned()),
        ];
        remarks.into_iter().flatten().collect()
    }

    pub(crate) fn text(&self) -> String {
        let text = self.toml.to_string();
        if self.ends_lines_with_return {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        }
    }

    fn table(&mut self) -> &mut dyn TableLike {
        self.toml["roles"][&self.role].as_table_like_mut().expect("`new` has checked it")
    }

    fn extend<'a>(&mut self, key: &str, items: impl IntoIterator<Item = &'a str>) {
        for item in items {
            let list = self.table().entry(key).or_insert(value(Array::new())).as_array_mut();
            list.filter(|list| list.iter().all(|it| it.as_str() != Some(item)))
                .into_iter()
                .for_each(|list| list.push(item));
        }
    }

    /// The role's own list, or else its nearest ancestor's.
    fn inherited(&self, key: &str) -> Array {
        let roles = &self.toml["roles"];
        let line = std::iter::successors(roles.get(&self.role), |role| {
            roles.get(role.get("extends")?.as_str()?)
        });
        let list = line.take(MAX_ANCESTORS).find_map(|role| role.get(key)?.as_array());
        list.into_iter().flatten().filter_map(|it| it.as_str()).collect()
    }
}

fn section<'a>(toml: &'a mut DocumentMut, name: &str) -> anyhow::Result<&'a mut Table> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let section = toml.entry(name).or_insert(implicit.into());
    section
        .as_table_mut()
        .with_context(|| format!("its `{name}` is on one line; write it as [{name}.NAME] tables"))
}

fn new_role(name: &str) -> Table {
    let mut role = Table::new();
    if is_stock_role(name) {
        role["extends"] = value(format!("stock:{name}"));
    }
    if name == "reviewer" {
        role["timeout"] = value("2m");
    }
    role["servers"] = value(Array::new());
    role["prompts"] = value(Array::from_iter(["*"]));
    role["resources"] = value(Array::from_iter(["*"]));
    role["network"] =
        toml_edit::Value::from(Array::from_iter(["self"])).decorated(" ", HOSTS_COMMENT).into();
    role
}
