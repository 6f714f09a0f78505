//! What a role's calls are given: variables, state and limits.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::PathBuf;

use toml::Spanned;

use super::{Resolver, read_input};
use crate::config::file::RoleTable;
use crate::config::paths::Expander;
use crate::config::values::Scalar;
use crate::config::{IsolatedEnv, Level, Pattern, Place, SandboxLimits, env_file};
use crate::model::names::RoleName;
use crate::model::{Network, Variables};
use crate::sys::os::variable_name;

impl Resolver<'_, '_> {
    pub(super) fn own_environment(&mut self, name: &RoleName, table: &RoleTable) -> IsolatedEnv {
        let state = table.state.clone().unwrap_or_else(|| name.into());
        let mut variables = self.passed(table.pass_env.as_deref().unwrap_or_default());
        let env_file =
            table.env_file.as_ref().and_then(|file| self.read_env_file(file, &mut variables));
        self.set_variables(table.env.as_ref(), &mut variables);
        if let Some(level) = &table.level
            && *level.get_ref() == Level::Everything
            && self.has_tenants
        {
            self.report.add(level.span(), format!("the role {name} has `level = \"everything\"`, which would reach every tenant; use \"read-write\""));
        }
        let usual_network = if self.has_tenants { Network::Closed } else { Network::Open };
        IsolatedEnv {
            variables,
            pass_env: table.pass_env.clone().unwrap_or_default(),
            env_file,
            path: self.places(table.path.as_deref()),
            state_dir: self
                .data_dir
                .join("tenants")
                .join(self.paths.tenant.as_str())
                .join(state.as_str()),
            limits: SandboxLimits {
                level: table.level.as_ref().map(|level| *level.get_ref()).unwrap_or_default(),
                read: self.places(table.read.as_deref()),
                write: self.places(table.write.as_deref()),
                network: table.network.clone().map_or(usual_network, |network| network.0),
                memory: table.memory.map(|size| size.0),
            },
        }
    }

    fn places(&mut self, texts: Option<&[Spanned<String>]>) -> Vec<Place> {
        texts.into_iter().flatten().filter_map(|text| self.expand(text, Expander::place)).collect()
    }

    pub(super) fn set_variables(
        &mut self,
        env: Option<&BTreeMap<Spanned<String>, Scalar>>,
        variables: &mut Variables,
    ) {
        for (name, value) in env.into_iter().flatten() {
            let text = name.get_ref();
            if text.is_empty() || text.contains(['=', '\0']) || value.0.contains('\0') {
                self.report
                    .add(name.span(), format!("`env`: {text:?} cannot be set as a variable"));
            }
            variables.set(text, &value.0);
        }
    }

    /// Nothing hands out the caller's own token.
    pub(super) fn passed(&self, patterns: &[Pattern]) -> Variables {
        let passed = |name: &str| match name {
            "RAPPMCP_TOKEN" => false,
            _ if self.guarded.iter().any(|it| variable_name(it) == name) => {
                patterns.iter().any(|it| it.as_str() == name)
            }
            _ => patterns.iter().any(|pattern| pattern.matches(name)),
        };
        let mut variables = Variables::default();
        variables
            .extend(self.passable.iter().filter(|(name, _)| name.to_str().is_some_and(passed)));
        variables
    }

    pub(super) fn read_env_file(
        &mut self,
        text: &Spanned<String>,
        into: &mut Variables,
    ) -> Option<PathBuf> {
        let path = self.expand(text, Expander::fixed)?;
        let read = || read_input(&path, &mut self.inputs, || env_file::read(&path, self.patience));
        let content = &*self.env_files.entry(path.clone()).or_insert_with(read);
        content.hash(&mut self.fingerprint);
        match content {
            Ok(variables) => into.extend(variables.iter()),
            Err(why) => self.report.add(text.span(), why),
        }
        Some(path)
    }
}
