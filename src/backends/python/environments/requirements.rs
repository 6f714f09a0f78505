//! What a file needs installed: its folder's `dependencies`, and those of its PEP 723 header.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;

use crate::config::Folder;
use crate::model::check_requirement;

const START: &str = "# /// script";
const END: &str = "# ///";

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Requirements {
    pub(super) dependencies: BTreeSet<String>,
    pub(super) requires_python: Option<String>,
}

impl Requirements {
    pub(crate) fn of_folder(folder: &Folder) -> Option<Self> {
        Self::default().with(&folder.dependencies)
    }

    /// `None` if the file needs nothing. Fails for a header that cannot be understood.
    pub(crate) fn of_file(folder: &Folder, source: &str) -> Result<Option<Self>, String> {
        let header: Self = toml::from_str(&header(source)).map_err(|it| it.message().to_owned())?;
        header.dependencies.iter().try_for_each(|it| check_requirement(it))?;
        Ok(header.with(&folder.dependencies))
    }

    fn with(self, more: &[String]) -> Option<Self> {
        let all = self.dependencies.iter().chain(more).map(|it| it.trim().to_owned());
        Some(Self { dependencies: all.collect(), ..self }).filter(|it| !it.dependencies.is_empty())
    }

    /// Goes by the first two parts of each version. `None` for a clause that it cannot read.
    pub(super) fn allows_python(&self, version: (u32, u32)) -> Option<bool> {
        let clauses = self.requires_python.iter().flat_map(|it| it.split(','));
        let allows = |clause: &str| {
            let (operator, wanted) = clause.split_at(clause.find(|it: char| it.is_ascii_digit())?);
            let parts: Vec<u32> =
                wanted.trim().split('.').map_while(|it| it.parse().ok()).collect();
            let (major, minor) = (*parts.first()?, parts.get(1).copied());
            let order = version.cmp(&(major, minor.unwrap_or(0)));
            let is_same = version.0 == major && minor.is_none_or(|it| it == version.1);
            let names_patch = parts.len() > 2;
            Some(match operator.trim() {
                ">=" | ">" => order.is_ge(),
                "<=" => order.is_le(),
                "<" => order.is_lt() || is_same && parts.get(2).is_some_and(|&it| it > 0),
                "==" => is_same,
                "!=" => !is_same || names_patch,
                "~=" => is_same || version.0 == major && order.is_ge() && !names_patch,
                _ => return None,
            })
        };
        clauses.map(allows).try_fold(true, |all, one| Some(all & one?))
    }
}

/// Its name in the lock.
impl fmt::Display for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let python = self.requires_python.iter().map(|it| format!("Python {it}"));
        f.write_str(
            &self.dependencies.iter().cloned().chain(python).collect::<Vec<_>>().join(" + "),
        )
    }
}

/// As TOML. A block that is never closed is no header.
fn header(source: &str) -> String {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = source.split(['\r', '\n']).map(str::trim_end);
    let after = lines.skip_while(|&line| line != START).skip(1);
    let comments: Vec<_> = after.take_while(|line| line.starts_with('#')).collect();
    let end = comments.iter().rposition(|&line| line == END).unwrap_or(0);
    comments[..end]
        .iter()
        .map(|line| line.strip_prefix("# ").unwrap_or(&line[1..]))
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_clause_lets_in_the_versions_that_it_names() {
        let cases = [
            (">=3.11", [false, true, true]),
            (">= 3.10, <3.12", [true, true, false]),
            ("==3.11.*", [false, true, false]),
            ("!=3.11", [true, false, true]),
            ("~=3.11", [false, true, true]),
            ("~=3.11.2", [false, true, false]),
            ("<3.11.4", [true, true, false]),
            (">=3", [true, true, true]),
        ];
        let allows = |clauses: &str, minor| {
            let requires_python = Some(clauses.to_owned());
            Requirements { requires_python, ..Requirements::default() }.allows_python((3, minor))
        };
        for (clauses, expected) in cases {
            assert_eq!(
                [10, 11, 12].map(|minor| allows(clauses, minor)),
                expected.map(Some),
                "{clauses}"
            );
        }
        assert_eq!(allows("newest", 12), None);
    }
}
