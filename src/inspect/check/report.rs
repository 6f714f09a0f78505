//! What was found, each thing once, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::finding::{Finding, Severity, from_here};
use super::machine::Machine;
use crate::config::{Config, Problems};
use crate::model::TenantRole;
use crate::sandbox::ResolvedRole;
use crate::sys::text::{counted, some_of};

/// The text names this many roles for one problem. The JSON names them all.
const MAX_NAMED_ROLES: usize = 6;

#[derive(Default)]
pub(crate) struct Report {
    config: Option<PathBuf>,
    roles: Vec<String>,
    /// `None` when the config did not load.
    machine: Option<Machine>,
    /// With the roles that have each.
    findings: BTreeMap<Finding, BTreeSet<String>>,
}

impl Report {
    pub(super) fn new(config: &Config, tenant_roles: &[TenantRole], machine: Machine) -> Self {
        Self {
            config: config.path.as_deref().map(from_here),
            roles: tenant_roles.iter().map(|tenant_role| config.name_of(tenant_role)).collect(),
            machine: Some(machine),
            findings: BTreeMap::new(),
        }
    }

    pub(crate) fn of_unusable(Problems(problems): Problems) -> Self {
        let config = problems.iter().find_map(|problem| problem.path.as_deref()).map(from_here);
        let mut report = Self { config, ..Self::default() };
        for problem in problems {
            let finding = Finding::error("config", problem.message);
            let finding = finding.at(problem.path.as_deref(), problem.line);
            report.add(Finding { snippet: problem.snippet, ..finding });
        }
        report
    }

    pub(super) fn add(&mut self, finding: Finding) {
        self.findings.entry(finding).or_default();
    }

    pub(super) fn add_for(&mut self, resolved: &ResolvedRole, finding: Finding) {
        self.add_for_role(&resolved.config, &resolved.tenant_role, finding);
    }

    pub(super) fn add_for_role(
        &mut self,
        config: &Config,
        tenant_role: &TenantRole,
        finding: Finding,
    ) {
        self.findings.entry(finding).or_default().insert(config.name_of(tenant_role));
    }

    pub(crate) fn passes(&self, strict: bool) -> bool {
        self.count(Severity::Error) == 0 && !(strict && self.count(Severity::Warning) > 0)
    }

    fn count(&self, severity: Severity) -> usize {
        self.findings.keys().filter(|finding| finding.severity == severity).count()
    }

    pub(crate) fn to_json(&self, strict: bool) -> Value {
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let problems = self.findings.iter().map(|(finding, roles)| {
            json!({
                "severity": finding.severity.as_str(),
                "kind": finding.kind,
                "file": shown(&finding.file),
                "line": finding.line,
                "message": finding.message,
                "roles": roles,
            })
        });
        json!({
            "ok": self.passes(strict),
            "config": shown(&self.config),
            "roles": self.roles,
            "errors": self.count(Severity::Error),
            "warnings": self.count(Severity::Warning),
            "problems": problems.collect::<Vec<_>>(),
            "machine": self.machine,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (finding, roles) in &self.findings {
            writeln!(f, "{finding}")?;
            if !roles.is_empty() {
                writeln!(f, "  in {}", some_of(roles.iter(), MAX_NAMED_ROLES))?;
            }
        }
        if !self.findings.is_empty() {
            writeln!(f)?;
        }
        let errors = counted(self.count(Severity::Error), "error");
        let Some(machine) = &self.machine else {
            return write!(f, "{errors}. Tools are checked once the config loads.");
        };
        let source = self.config.as_ref().map(|path| format!("of {}", path.display()));
        write!(
            f,
            "{machine}\nChecked {} {}: {errors}, {}.",
            counted(self.roles.len(), "role"),
            source.as_deref().unwrap_or("that rappmcp has with no config"),
            counted(self.count(Severity::Warning), "warning")
        )
    }
}
