//! Keeps where a role's settings are written, for problems that show only later.

use toml::Spanned;

use super::Resolver;
use crate::config::file::RoleTable;
use crate::config::{Place, RoleSpans, Span};

pub(super) fn of<T>(setting: Option<&Spanned<T>>) -> Span {
    setting.map(Spanned::span).unwrap_or_default()
}

impl Resolver<'_, '_> {
    pub(super) fn role_spans(&self, span: Span, table: &RoleTable) -> RoleSpans {
        let folders = || table.folders.iter().flatten();
        let commands = table.commands.iter().flatten();
        let pythons = folders().filter_map(|folder| {
            let text = folder.get_ref().0.python.as_ref()?;
            Some(Spanned::new(text.span(), self.paths.program(text.get_ref()).ok()?))
        });
        RoleSpans {
            table: span,
            level: of(table.level.as_ref()),
            approvers: of(table.approvers.as_ref()),
            folders: self.spanned_places(folders(), |folder| &folder.0.path),
            commands: self.spanned_places(commands, |file| &file.0.path),
            read: self.spanned_places(table.read.iter().chain(&table.path).flatten(), |it| it),
            write: self.spanned_places(table.write.iter().flatten(), |it| it),
            hide: of(table.hide.iter().chain(table.inherited_hide.iter().flatten()).next()),
            pythons: pythons.chain([self.python.clone()]).collect(),
        }
    }

    /// Leaves out a path that does not expand, which is reported with its setting.
    fn spanned_places<'e, T: 'e>(
        &self,
        entries: impl Iterator<Item = &'e Spanned<T>>,
        path: fn(&T) -> &String,
    ) -> Vec<Spanned<Place>> {
        let place = |entry: &Spanned<T>| {
            Some(Spanned::new(entry.span(), self.paths.place(path(entry.get_ref())).ok()?))
        };
        entries.filter_map(place).collect()
    }
}
