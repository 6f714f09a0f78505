//! From a merged role table to a [`Role`].

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use toml::Spanned;

use super::Resolver;
use crate::config::file::{FolderTable, RoleTable};
use crate::config::paths::Expander;
use crate::config::values::{PathOr, Size};
use crate::config::{Environment, Folder, Pattern, Role, env_file};
use crate::executor::{Python, Variables};
use crate::files::Input;
use crate::names::{RoleName, is_name_character};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_MAX_OUTPUT: usize = 1 << 20;
const DROP_IN_MAX_OUTPUT: usize = 16 << 20;
/// An answer is held in memory whole.
const LARGEST_MAX_OUTPUT: ByteSize = ByteSize::gib(1);

impl Resolver<'_, '_> {
    pub(super) fn role(&mut self, name: &RoleName, table: RoleTable) -> Role {
        let cap = self.options.timeout.unwrap_or(Duration::MAX);
        let variables = self.variables(&table);
        let listed = table.folders.iter().flatten().filter_map(|folder| self.folder(folder));
        let mut folders: Vec<Folder> = listed.collect();
        folders.extend(self.named_folder());
        let timeouts = table.timeouts.into_iter().flatten();
        let mut timeouts: Vec<_> =
            timeouts.map(|(tools, limit)| (tools, limit.0.min(cap))).collect();
        timeouts.sort_by_key(|(tools, limit)| (Reverse(tools.as_str().len()), *limit));
        let path = table.path.iter().flatten().filter_map(|dir| self.expand(dir, Expander::place));
        let path = path.collect();
        let state = table.state.unwrap_or_else(|| name.into());
        let tenant_dir = self.data_dir.join("tenants").join(self.paths.tenant.as_str());
        Role {
            folders,
            tools: table.tools,
            deny: table.deny,
            bind: table.bind.unwrap_or_default(),
            validate: table.validate.unwrap_or(true),
            timeout: table.timeout.map_or(DEFAULT_TIMEOUT, |limit| limit.0).min(cap),
            timeouts,
            max_output: table.max_output.map_or(DEFAULT_MAX_OUTPUT, |size| self.max_output(&size)),
            environment: Environment::Own {
                variables,
                path,
                state_dir: tenant_dir.join(state.as_str()),
            },
            background: table.background.unwrap_or(false),
        }
    }

    pub(super) fn drop_in_role(&self) -> Role {
        Role {
            folders: self.named_folder().into_iter().collect(),
            tools: None,
            deny: Vec::new(),
            bind: BTreeMap::new(),
            validate: false,
            timeout: self.options.timeout.unwrap_or(DEFAULT_TIMEOUT),
            timeouts: Vec::new(),
            max_output: DROP_IN_MAX_OUTPUT,
            environment: Environment::Inherited { data_dir: self.data_dir.clone() },
            background: true,
        }
    }

    /// The PATH of the command line.
    fn named_folder(&self) -> Option<Folder> {
        Some(Folder {
            path: self.options.path.clone()?,
            recursive: self.options.recursive,
            prefix: String::new(),
            python: Python { program: self.python.clone(), preload: Vec::new() },
        })
    }

    fn folder(&mut self, entry: &Spanned<PathOr<FolderTable>>) -> Option<Folder> {
        let PathOr(table) = entry.get_ref();
        let check = || {
            let path = self.paths.fixed(&table.path)?;
            // Not every tenant need have a folder of its own.
            if !path.exists() && !table.path.contains("{tenant}") {
                let path = path.display();
                return Err(format!(
                    "the folder {path} does not exist; create it, or correct the path, which is \
                     relative to this file"
                ));
            }
            if !table.prefix.chars().all(is_name_character) {
                return Err("`prefix` may hold only ASCII letters, digits, `_` and `-`".to_owned());
            }
            let program = match &table.python {
                Some(python) => self.paths.program(python)?,
                None => self.python.clone(),
            };
            let python = Python { program, preload: table.preload.clone() };
            Ok(Folder { path, recursive: table.recursive, prefix: table.prefix.clone(), python })
        };
        check().map_err(|why| self.report.add(entry.span(), why)).ok()
    }

    fn max_output(&mut self, size: &Spanned<Size>) -> usize {
        let Size(bytes) = *size.get_ref();
        if bytes > LARGEST_MAX_OUTPUT.as_u64() {
            self.report
                .add(size.span(), format!("`max_output` can be {LARGEST_MAX_OUTPUT} at most"));
        }
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }

    fn variables(&mut self, table: &RoleTable) -> Variables {
        let mut variables = Variables::default();
        let patterns = table.pass_env.as_deref().unwrap_or_default();
        let passed = |name: &str| patterns.iter().any(|pattern| passes(pattern, name));
        variables.extend(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passed)));
        if let Some(text) = &table.env_file
            && let Some(path) = self.expand(text, Expander::fixed)
        {
            self.inputs.push(Input::now(&path));
            match env_file::read(&path) {
                Ok(from_file) => variables.extend(from_file.iter()),
                Err(why) => self.report.add(text.span(), why),
            }
        }
        for (name, value) in table.env.iter().flatten() {
            let text = name.get_ref();
            if text.is_empty() || text.contains(['=', '\0']) || value.0.contains('\0') {
                self.report
                    .add(name.span(), format!("`env`: {text:?} cannot be set as a variable"));
            }
            variables.set(text, &value.0);
        }
        variables
    }
}

/// No wildcard hands out the orchestrator's token, and nothing hands out the caller's.
fn passes(pattern: &Pattern, name: &str) -> bool {
    match name {
        "RAPPMCP_TOKEN" => false,
        "SA_AUTH_TOKEN" => pattern.as_str() == name,
        _ => pattern.matches(name),
    }
}
