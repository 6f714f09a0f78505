//! What a role's calls are given: variables, state and limits.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::PathBuf;

use toml::Spanned;

use super::outside::{Gathered, is_variable};
use super::{Resolver, read_input};
use crate::config::file::{OutsideTable, RoleTable, TextOr};
use crate::config::paths::Expander;
use crate::config::{IsolatedEnv, Level, Pattern, Place, SandboxLimits, env_file};
use crate::model::call_variables::CALLER_TOKEN;
use crate::model::names::RoleName;
use crate::model::{HideLists, TreeLimits, Variables};
use crate::sys::ambient;
use crate::sys::os::variable_name;

impl Resolver<'_, '_> {
    pub(super) fn own_environment(&mut self, name: &RoleName, table: &RoleTable) -> IsolatedEnv {
        let state = table.state.clone().unwrap_or_else(|| name.into());
        let mut variables = self.passed(table.pass_env.as_deref().unwrap_or_default());
        let env_file =
            table.env_file.as_ref().and_then(|file| self.read_env_file(file, &mut variables));
        let mut gathered = Gathered::default();
        self.set_variables(table.env.as_ref(), &mut variables, &mut gathered);
        for server in table.servers.iter().flatten() {
            gathered.add(self.servers_values.get(server.get_ref()).cloned().unwrap_or_default());
        }
        let secrets = self.secrets(name, table, &mut variables, &mut gathered);
        let outside = self.settle(gathered, table, &variables);
        outside.secrets.withhold_keys(&mut variables);
        if let Some(level) = &table.level
            && *level.get_ref() == Level::Everything
            && self.has_tenants
        {
            self.report.add(level.span(), format!("the role {name} has `level = \"everything\"`, which would reach every tenant; use \"read-write\""));
        }
        IsolatedEnv {
            variables,
            pass_env: table.pass_env.clone().unwrap_or_default(),
            env_file,
            path: self.places(table.path.as_deref()),
            state_dir: self.state_dir.join(self.paths.tenant.as_str()).join(state.as_str()),
            state_per_subject: table.state_per_subject.unwrap_or(false),
            limits: SandboxLimits {
                level: table.level.as_ref().map(|level| *level.get_ref()).unwrap_or_default(),
                read: self.places(table.read.as_deref()),
                write: self.places(table.write.as_deref()),
                hide: self.hide(table),
                network: self.network(name, table, secrets),
                memory: table.memory.map(|size| size.0),
                tree: TreeLimits {
                    processes: table.processes.map(Into::into),
                    memory: table.total_memory.map(|size| size.0),
                },
            },
            outside,
        }
    }

    fn hide(&mut self, table: &RoleTable) -> HideLists {
        let (mut lists, home) = (HideLists::default(), ambient::home());
        let familiar = [self.paths.base, self.paths.project_root, &home];
        for list in table.inherited_hide.iter().chain([&table.hide]).filter(|it| !it.is_empty()) {
            for pattern in list {
                if let Err(why) = HideLists::check(pattern.get_ref(), &familiar) {
                    self.report.add(pattern.span(), format!("`hide`: {why}"));
                }
            }
            let idle = format!(
                "`hide`: {:?} does nothing, since `!` takes back only from the patterns before it \
                 in the same list; move it there",
                list[0].get_ref()
            );
            let idle = Spanned::new(list[0].span(), idle);
            if list[0].get_ref().starts_with('!') && !self.warnings.contains(&idle) {
                self.warnings.push(idle);
            }
            lists.0.push(list.iter().map(|pattern| pattern.get_ref().clone()).collect());
        }
        lists
    }

    fn places(&mut self, texts: Option<&[Spanned<String>]>) -> Vec<Place> {
        let place = |text: &Spanned<String>| {
            let place = self.expand(text, Expander::place)?;
            let remark = mistaken_for_a_pattern(text.get_ref(), &place);
            let remark = remark.map(|it| Spanned::new(text.span(), it));
            let remark = remark.filter(|it| !self.remarks.contains(it));
            self.remarks.extend(remark);
            Some(place)
        };
        texts.into_iter().flatten().filter_map(place).collect()
    }

    pub(super) fn set_variables(
        &mut self,
        env: Option<&BTreeMap<Spanned<String>, TextOr<OutsideTable>>>,
        variables: &mut Variables,
        gathered: &mut Gathered,
    ) {
        for (name, value) in env.into_iter().flatten() {
            let value = self.text_or_outside(name, value, gathered);
            let text = name.get_ref();
            if !is_variable(text) || value.as_ref().is_some_and(|it| it.contains('\0')) {
                self.report
                    .add(name.span(), format!("`env`: {text:?} cannot be set as a variable"));
            }
            match value {
                Some(value) => variables.set(text, value),
                None => variables.remove(text),
            }
        }
    }

    /// Nothing hands out the caller's own token.
    pub(super) fn passed(&self, patterns: &[Pattern]) -> Variables {
        let passed = |name: &str| match name {
            CALLER_TOKEN => false,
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

/// People write `read` and `write` as they would a .gitignore.
fn mistaken_for_a_pattern(text: &str, place: &Place) -> Option<String> {
    let advice = match text.strip_prefix('!') {
        _ if matches!(place, Place::Fixed(path) if path.exists()) => return None,
        Some(rest) => {
            format!("`!` takes nothing away; to keep a file from the role, write hide = [{rest:?}]")
        }
        None if text.contains(['*', '?']) => {
            "a grant is no pattern; name the file, or its folder".to_owned()
        }
        None => return None,
    };
    Some(format!("{text:?} is taken for a path of that very name, since {advice}"))
}
