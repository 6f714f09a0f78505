//! Who approves, and where they are told.

use toml::Spanned;

use super::Resolver;
use super::outside::Gathered;
use crate::config::file::{ConfigFile, OutsideTable, TextOr};
use crate::config::{WebUrl, Webhook};
use crate::sys::ambient;

impl Resolver<'_, '_> {
    pub(super) fn check_approvers(&mut self, file: &ConfigFile) {
        let heirs = file.roles.values().map(Spanned::get_ref).filter(|it| it.extends.is_some());
        let overrides = file.tenants.values().flat_map(|tenant| tenant.overrides.values());
        let lists = heirs.chain(overrides).flat_map(|table| &table.approvers);
        let why = "an empty `approvers` changes nothing, since those that a role inherits cannot \
                   be taken away; remove it";
        let empty = lists.filter(|list| list.get_ref().is_empty());
        self.warnings.extend(empty.map(|list| Spanned::new(list.span(), why.to_owned())));
    }

    /// The current tenant's own variable comes before the gateway's. No message quotes the URL.
    pub(super) fn webhook(&mut self, file: &ConfigFile) -> Option<Webhook> {
        let setting = file.approvals.webhook.as_ref()?;
        let (name, mut gathered) =
            (Spanned::new(setting.span(), "webhook".to_owned()), Gathered::default());
        let own = self.text_or_outside(&name, setting.get_ref(), &mut gathered);
        if let Some(problem) = gathered.problems.first() {
            self.report.add(problem.span(), problem);
            return None;
        }
        let url = match (own, setting.get_ref()) {
            (None, TextOr::Table(OutsideTable { from: Some(variable), prefix, .. })) => {
                let shared = ambient::variable(variable).map(|value| format!("{prefix}{value}"));
                let why = format!(
                    "`webhook`: {variable} is not set, so approvers are not told of a call; set it \
                     where the gateway runs"
                );
                let warning = Spanned::new(setting.span(), why);
                if shared.is_none() && !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
                shared
            }
            (own, _) => own,
        };
        let url = url?.trim().parse().map_err(|why| format!("`webhook`: {why}"));
        let WebUrl(_, url) = url.map_err(|why| self.report.add(setting.span(), why)).ok()?;
        let path = setting.get_ref().table().and_then(|table| table.file.as_ref());
        Some(Webhook { url: url.into(), file: path.and_then(|it| self.paths.fixed(it).ok()) })
    }
}
