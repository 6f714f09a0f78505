//! From a merged role table to a [`Role`].

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use toml::Spanned;

use super::Resolver;
use crate::agentsmd;
use crate::config::file::{CommandsTable, FolderTable, RoleTable};
use crate::config::values::{PathOr, Size};
use crate::config::{
    CommandsFile, Environment, Expect, Folder, Operate, Place, Quota, Role, RoleSpans, Span,
    Version,
};
use crate::model::WORKSPACE_TOOLS;
use crate::model::check_requirement;
use crate::model::names::{RoleName, is_name_character, suggest};
use crate::model::{Python, WorkspaceTool};
use crate::sys::ambient;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_MAX_OUTPUT: usize = 1 << 20;
const DROP_IN_MAX_OUTPUT: usize = 16 << 20;
/// An answer is held in memory whole.
const LARGEST_MAX_OUTPUT: ByteSize = ByteSize::gib(1);

impl Resolver<'_, '_> {
    pub(super) fn role(&mut self, name: &RoleName, span: Span, table: RoleTable) -> Role {
        let spans = self.role_spans(span, &table);
        let cap = self.options.timeout.unwrap_or(Duration::MAX);
        let own = self.own_environment(name, &table);
        let workspace = table.workspace.iter().flatten().chain(&table.add_workspace);
        let workspace = workspace.filter_map(|name| self.workspace_tool(name)).collect();
        let listed = table.folders.iter().flatten().filter_map(|folder| self.folder(folder));
        let mut folders: Vec<Folder> = listed.collect();
        folders.extend(self.named_folder());
        for folder in &mut folders {
            folder.locked = self.lock.as_ref().map(|lock| lock.folder(folder.root()).into());
            folder.pins = self.pins.clone();
        }
        let listed = table.commands.iter().flatten().filter_map(|file| self.commands_file(file));
        let mut commands: Vec<_> = listed.collect();
        commands.extend(self.named_commands());
        let timeouts = table.timeouts.into_iter().flatten();
        let mut timeouts: Vec<_> =
            timeouts.map(|(tools, limit)| (tools, limit.0.min(cap))).collect();
        timeouts.sort_by_key(|(tools, limit)| (Reverse(tools.get_ref().as_str().len()), *limit));
        let approvers = table.approvers.into_iter().flat_map(Spanned::into_inner);
        Role {
            folders,
            commands,
            programs: self.programs_named(table.programs.as_deref().unwrap_or_default()),
            workspace,
            chat_url: self.options.chat_url.clone().or(table.chat_url.map(|url| url.1)),
            servers: self.servers_named(table.servers.as_deref().unwrap_or_default()),
            tools: table.tools,
            read_only_tools: table.read_only_tools.filter(|it| *it.get_ref()).map(|it| it.span()),
            prompts: table.prompts.unwrap_or_default(),
            resources: table.resources.unwrap_or_default(),
            deny: table.deny,
            approve: table.approve,
            approvers: approvers.map(Spanned::into_inner).collect(),
            operate: table.operate.unwrap_or_default(),
            rules: table.rules,
            expect: table.expect.unwrap_or_default(),
            bind: table.bind.unwrap_or_default(),
            validate: table.validate.unwrap_or(true),
            timeout: table.timeout.map_or(DEFAULT_TIMEOUT, |limit| limit.0).min(cap),
            timeouts,
            max_output: table.max_output.map_or(DEFAULT_MAX_OUTPUT, |size| self.max_output(&size)),
            environment: Environment::Isolated(own.into()),
            background: table.background.unwrap_or(false),
            quota: Quota::new(table.concurrency, table.rate),
            delegates: table.delegates.into_iter().flatten().map(Spanned::into_inner).collect(),
            spans,
        }
    }

    pub(super) fn drop_in_role(&self) -> Role {
        Role {
            folders: self.named_folder().into_iter().collect(),
            commands: self.named_commands().into_iter().collect(),
            programs: Vec::new(),
            workspace: Vec::new(),
            chat_url: self
                .options
                .chat_url
                .clone()
                .or_else(|| ambient::variable("RAPPMCP_BRAINSTEM_URL")),
            servers: Vec::new(),
            tools: None,
            read_only_tools: None,
            prompts: Vec::new(),
            resources: Vec::new(),
            deny: Vec::new(),
            approve: Vec::new(),
            approvers: Vec::new(),
            operate: Operate::None,
            rules: Vec::new(),
            expect: Expect::default(),
            bind: BTreeMap::new(),
            validate: false,
            timeout: self.options.timeout.unwrap_or(DEFAULT_TIMEOUT),
            timeouts: Vec::new(),
            max_output: DROP_IN_MAX_OUTPUT,
            environment: Environment::Inherited { data_dir: self.data_dir.clone() },
            background: true,
            quota: Quota::default(),
            delegates: Vec::new(),
            spans: RoleSpans::default(),
        }
    }

    /// The PATH of the command line.
    fn named_folder(&self) -> Option<Folder> {
        Some(Folder {
            path: self.options.path.clone().filter(|_| self.options.named_markdown().is_none())?,
            locked: None,
            per_tenant: false,
            recursive: self.options.recursive,
            prefix: String::new(),
            python: Python::new(self.python.get_ref().clone(), Vec::new()),
            reuse: false,
            dependencies: Vec::new(),
            pins: None,
        })
    }

    fn folder(&mut self, entry: &Spanned<PathOr<FolderTable>>) -> Option<Folder> {
        let PathOr(table) = entry.get_ref();
        let check = || {
            let path = self.paths.fixed(&table.path)?;
            // Not every tenant need have a folder of its own.
            let per_tenant = table.path.contains("{tenant}");
            if !path.exists() && !per_tenant {
                let path = path.display();
                return Err(format!(
                    "the folder {path} does not exist; create it, or correct the path, which is \
                     relative to this file"
                ));
            }
            check_prefix(&table.prefix)?;
            let program = match &table.python {
                Some(python) => self.paths.program(python.get_ref())?,
                None => self.python.get_ref().clone(),
            };
            table.dependencies.iter().try_for_each(|it| check_requirement(it))?;
            let python = Python::new(program, table.preload.clone());
            Ok(Folder {
                path,
                per_tenant,
                recursive: table.recursive,
                prefix: table.prefix.clone(),
                locked: None,
                python,
                reuse: table.reuse,
                dependencies: table.dependencies.clone(),
                pins: None,
            })
        };
        check().map_err(|why| self.report.add(entry.span(), why)).ok()
    }

    fn named_commands(&self) -> Option<Arc<CommandsFile>> {
        let mut file = CommandsFile::at(self.options.named_markdown()?);
        file.options.launchers_only = self.version == Version::One;
        Some(file.into())
    }

    fn commands_file(
        &mut self,
        entry: &Spanned<PathOr<CommandsTable>>,
    ) -> Option<Arc<CommandsFile>> {
        let CommandsTable { path, prefix, strict, arguments, launchers, include, exclude } =
            entry.get_ref().0.clone();
        let check = || {
            check_prefix(&prefix)?;
            match self.paths.place(&path)? {
                Place::Fixed(file) if !file.is_file() && !path.contains("{tenant}") => {
                    Err(format!(
                        "the file {} does not exist; correct the path, which is relative to this file",
                        file.display()
                    ))
                }
                place => Ok(place),
            }
        };
        let place = check().map_err(|why| self.report.add(entry.span(), why)).ok()?;
        Some(Arc::new(CommandsFile {
            place,
            prefix,
            options: agentsmd::Options {
                strict,
                launchers,
                include,
                exclude,
                launchers_only: self.version == Version::One,
                arguments,
            },
        }))
    }

    fn max_output(&mut self, size: &Spanned<Size>) -> usize {
        let Size(bytes) = *size.get_ref();
        if bytes > LARGEST_MAX_OUTPUT.as_u64() {
            self.report
                .add(size.span(), format!("`max_output` can be {LARGEST_MAX_OUTPUT} at most"));
        }
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }

    fn workspace_tool(&mut self, name: &Spanned<String>) -> Option<&'static WorkspaceTool> {
        let spec = WORKSPACE_TOOLS.iter().find(|spec| spec.name == name.get_ref());
        if spec.is_none() {
            let hint = suggest(name.get_ref(), WORKSPACE_TOOLS.iter().map(|spec| spec.name));
            self.report.add(
                name.span(),
                format!("`workspace`: there is no built-in tool `{name}`; {hint}"),
            );
        }
        spec
    }
}

pub(super) fn check_prefix(prefix: &str) -> Result<(), &'static str> {
    let is_valid = prefix.chars().all(is_name_character);
    is_valid.then_some(()).ok_or("`prefix` may hold only ASCII letters, digits, `_` and `-`")
}
