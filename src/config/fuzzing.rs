//! The config's parser by itself. The loader would go on to read the files that a config names.

use super::problem::Report;
use super::{Problems, parse};
use crate::sys::fuzzing::Check;

impl Check {
    pub(crate) fn config_text(text: &str) -> Result<(), Problems> {
        let mut report = Report::new("rappmcp.toml".as_ref(), text);
        parse::parse(text, &mut report);
        report.finish(())
    }
}
