use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use regex::{Captures, Regex};

use super::{Expander, Place};
use crate::sys::properties::{seeded, text_of};

#[rustfmt::skip]
const PIECES: &[&str] =
    &["{tenant}", "{project_root}", "{worktree}", "{project_{tenant}}", "{", "}", "{\"a\": 1}", "/", "a"];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_argument_is_expanded_in_one_pass_and_keeps_other_braces(
        text in text_of(PIECES, 8),
        tenant in select(&["acme", "root"][..]),
        root in text_of(PIECES, 3),
    ) {
        let text = format!("-{text}");
        let name = tenant.parse().unwrap();
        let expander = Expander { base: Path::new("/"), project_root: root.as_ref(), tenant: &name, probe: None };
        let placeholder = Regex::new(r"\{(tenant|project_root|worktree)\}").unwrap();
        let expected = placeholder.replace_all(&text, |found: &Captures<'_>| match &found[1] {
            "tenant" => tenant,
            "project_root" => root.as_str(),
            _ => "TREE",
        });
        prop_assert_eq!(expander.argument(&text).join("TREE"), expected);
    }

    #[test]
    fn only_a_path_that_begins_with_the_worktree_depends_on_it(text in text_of(PIECES, 4)) {
        let (root, tenant) = (std::env::temp_dir(), "acme".parse().unwrap());
        let expander = Expander { base: &root, project_root: &root, tenant: &tenant, probe: None };
        let (begins, uses) = (text.starts_with("{worktree}"), text.matches("{worktree}").count());
        match expander.place(&text) {
            Ok(Place::InWorktree(_)) => prop_assert!(begins && uses == 1),
            Ok(Place::Fixed(path)) => prop_assert!(uses == 0 && path.has_root()),
            Err(_) => prop_assert!(text.contains(|it: char| it == '{' || it.is_control()) || text.trim().is_empty(), "{}", text),
        }
    }
}
