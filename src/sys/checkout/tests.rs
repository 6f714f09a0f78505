use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use tempfile::TempDir;

use super::Checkout;
use crate::sys::properties::{edited, seeded, text_of};

const PIECES: &[&str] = &["..", "/", ".", "other", "main", "gitdir: ", " ", "\n", "\0"];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn pointer_files_lead_to_the_store_that_agrees_or_to_none(
        name in "[a-zé#][a-zé# ]{0,5}[a-z]",
        (start, ending) in select(&[("", ""), ("", "\n"), ("\u{feff}", "\r\n")][..]),
        is_relative: bool,
        (damaged, at, removed, insert) in (0..3_usize, any::<Index>(), 0..5_usize, text_of(PIECES, 3)),
    ) {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (top, store) = (root.join("trees").join(&name), root.join("main").join(".git"));
        let own = store.join("worktrees").join(&name);
        let foreign = root.join("other").join(".git").join("worktrees").join(&name);
        for folder in [&top, &own, &foreign] {
            fs::create_dir_all(folder).unwrap();
        }
        let to_own = match is_relative {
            true => format!("../../main/.git/worktrees/{name}"),
            false => own.display().to_string(),
        };
        let pointers = [
            (top.join(".git"), format!("gitdir: {to_own}")),
            (own.join("commondir"), "../..".to_owned()),
            (own.join("gitdir"), top.join(".git").display().to_string()),
        ];
        for (file, text) in &pointers {
            fs::write(file, format!("{start}{text}{ending}")).unwrap();
        }
        let genuine = Checkout { top: top.clone(), own, store };
        prop_assert_eq!(Checkout::containing(&top), Some(genuine.clone()));

        let (file, text) = &pointers[damaged];
        fs::write(file, edited(text, at, removed, &insert)).unwrap();
        prop_assert!(Checkout::containing(&top).is_none_or(|found| found == genuine));

        fs::write(foreign.join("commondir"), "../..").unwrap();
        fs::write(foreign.join("gitdir"), root.display().to_string()).unwrap();
        fs::write(top.join(".git"), format!("gitdir: {}", foreign.display())).unwrap();
        prop_assert_eq!(Checkout::containing(&top), None);
    }
}
